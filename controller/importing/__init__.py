"""Makes manifests from an API's spec, and from the tool definitions that a team already has."""
