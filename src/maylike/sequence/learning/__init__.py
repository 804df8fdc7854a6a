"""Trains the networks. Every module here imports PyTorch."""
