"""Live events, logged cards and shared documents: in SQLite or PostgreSQL."""
