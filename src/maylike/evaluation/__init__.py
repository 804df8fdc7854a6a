"""Measuring a model on the later part of its own log."""
