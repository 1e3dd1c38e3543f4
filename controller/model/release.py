"""Which release of toolsync this is."""

__version__ = "0.2.0"
