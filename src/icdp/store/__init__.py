"""The on-disk format, and choosing scenarios from it."""
