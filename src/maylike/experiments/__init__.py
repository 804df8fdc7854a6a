"""Experiments on simulated visitors."""
