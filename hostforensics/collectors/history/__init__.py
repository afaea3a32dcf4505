"""What a plain `collect` reads of the time before it. All of it can block, and runs in a helper."""
