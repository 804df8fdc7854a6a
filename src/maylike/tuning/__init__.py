"""A time-boxed search for the settings that suit one log."""
