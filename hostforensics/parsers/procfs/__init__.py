"""One pure parser for each file of /proc, named after it. A `pid_` file is under /proc/PID."""
