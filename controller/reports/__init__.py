"""Renders masked results as text, JSON or Markdown. These functions return strings, and never see a credential."""
