"""What may be written down or shown. Start at `policy`, which has a rule for each kind of text."""
