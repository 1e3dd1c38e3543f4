"""The client for Kore.ai's current platform: read by export, write by import."""
