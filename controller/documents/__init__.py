"""Reads, validates, writes and edits YAML and JSON, with the line of every value. It knows nothing of tools."""
