"""What each program prints about memory, one file a program. `registry` finds them by itself.

A file lists the lines that it writes to a system log in `MESSAGES`.
"""
