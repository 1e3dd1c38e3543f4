"""Local runs: the only place that runs a user's code, or renders a tool's request."""
