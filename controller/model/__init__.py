"""The types that every other package speaks in. No I/O and no decisions belong here."""
