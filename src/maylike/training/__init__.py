"""From a log to a model."""
