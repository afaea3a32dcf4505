"""Acting on a shortage while there is time: the warnings, and `--stop-below`."""
