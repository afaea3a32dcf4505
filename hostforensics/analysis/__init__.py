"""Recording in, Report out. `stages.py` shows the way from one to the other."""
