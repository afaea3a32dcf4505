"""Jupyter, which notices that a notebook's process has gone, but not why."""

from hostforensics.parsers.printout import Printout

PRINTOUTS = [
    Printout(
        "jupyter-kernel-died",
        "jupyter",
        "killed",
        [
            ("appears to have died", r"The kernel (?:for [^\n]{1,300} )?appears to have died"),
            "DeadKernelError: Kernel died",
        ],
        "The process that ran a Jupyter notebook was killed or crashed.",
        "If memory ran out, shut down the other notebooks, and load less data at once. A crash"
        " leaves its message in the log of the Jupyter server.",
    ),
]
