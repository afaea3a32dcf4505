"""Stage 4: the words that several rules share. Nothing here decides or calculates."""
