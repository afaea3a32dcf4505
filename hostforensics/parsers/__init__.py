"""Bytes or text in, records out. One file per format, and no I/O."""
