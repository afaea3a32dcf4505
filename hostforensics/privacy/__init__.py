"""What may be written down. `rules` decides it, and calls on `pseudonyms` for `--private`."""
