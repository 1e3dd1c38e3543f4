"""The command line: a file per command. Only this package prints, exits, or knows the sandbox."""
