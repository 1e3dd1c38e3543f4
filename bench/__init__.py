"""Measurements of whole processes against the sandbox on loopback. Nothing here is a test."""
