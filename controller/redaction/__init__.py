"""One definition of a credential, for plans, logs, lint, `pull` and `test`."""
