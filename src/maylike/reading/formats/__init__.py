"""Logs as other tools write them, mapped onto the columns that the validator knows."""
