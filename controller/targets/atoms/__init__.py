"""The client for Smallest.ai Atoms, written from the vendor's published contract."""
