"""Where a project's files come from: a directory, a Git commit, or the history of both."""
