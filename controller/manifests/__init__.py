"""Text to model and back, with the position of every fault. Files arrive through a `SourceTree`."""
