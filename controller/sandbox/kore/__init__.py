"""The stand-in for Kore.ai: one project's import, export and tool deletion."""
