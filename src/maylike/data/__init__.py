"""Events, catalogue and requests: from a file or frame to arrays."""
