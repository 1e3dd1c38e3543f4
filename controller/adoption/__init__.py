"""From what a platform holds to manifests: the work of `toolsync pull`. Nothing here prints."""
