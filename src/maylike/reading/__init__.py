"""Files and frames, as people save them, into validated tables."""
