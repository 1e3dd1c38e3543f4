"""Checks an Atoms account against what toolsync assumes of it."""
