"""What the compiled code is built from: ragged lists, vector registers, threads."""
