"""Shards on Spark. Nothing here computes: it moves data and functions between processes."""
