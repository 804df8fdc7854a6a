"""Rules that operations staff write in TOML. Each is an expert of its own."""
