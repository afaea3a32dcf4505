"""What each program prints about memory, one file a program. `registry` finds them by itself.

A file has any of three lists:

    MESSAGES    lines in a system log, which are assembled into kills and events (`message.py`)
    PRINTOUTS   what the program says when it runs out, and what that means (`printout.py`)
    TABLES      the output of a tool that shows memory at one moment (`printout.py`)
"""
