"""Stand-ins for the platforms' HTTP APIs.

Nothing here imports the rest of toolsync, so that a client's mistake cannot be mirrored by the server that tests it.
"""
