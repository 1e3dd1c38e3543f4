"""`toolsync restore`: edits the manifests so that the next apply makes a backup live."""
