"""`toolsync pull`: merges what a platform holds into the manifests."""
