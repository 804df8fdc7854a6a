"""Validated tables as arrays: the catalogue, histories and requests."""
