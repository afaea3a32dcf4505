"""Recording in, Report out. One file per question."""
