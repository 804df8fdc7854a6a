"""HTTP in, a library call, JSON out."""
