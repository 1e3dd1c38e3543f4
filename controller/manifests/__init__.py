"""Turns a project's files into the model, with the position of every error. Files come from a `SourceTree`."""
