"""Dask, whose nanny restarts a worker by its own count of that worker's memory."""

from hostforensics.parsers.printout import Printout

PRINTOUTS = [
    Printout(
        "dask-budget",
        "dask",
        "heap",
        [("% memory budget", r"exceeded \d{1,3}% memory budget\. Restarting")],
        "Dask restarted a worker that came near its own cap.",
        "Raise the workers' memory_limit, which by default is the machine's RAM divided among them;"
        " or use fewer workers, or smaller partitions.",
    ),
]
