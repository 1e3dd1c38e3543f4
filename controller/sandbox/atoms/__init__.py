"""The stand-in for Smallest.ai Atoms: its tool library, its vault, and its agents with their branches."""
