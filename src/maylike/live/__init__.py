"""The running recommender: its state, its experiments and its figures."""
