"""A public plan as text, JSON or Markdown. These functions return strings, and never see a real value."""
