"""Changes users' files in place. `pull`, `restore` and `import` all stand on its `Editor`. Nothing here prints."""
