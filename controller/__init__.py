"""toolsync keeps an agent platform's tool library equal to a directory in Git."""

__version__ = "0.1.0"
