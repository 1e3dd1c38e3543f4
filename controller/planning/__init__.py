"""Pure decisions: compare, match, own, guard, advise, redact. Nothing here reads a file, a clock or a socket."""
