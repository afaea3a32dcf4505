"""Stage 2: pools and what happened at them, with one adapter for each kind of source."""
