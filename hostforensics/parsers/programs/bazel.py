"""Bazel, whose client notices that its server has gone, but not why."""

from hostforensics.parsers.printout import Printout

PRINTOUTS = [
    Printout(
        "bazel-server-gone",
        "bazel",
        "killed",
        ["Server terminated abruptly (error code"],
        "Bazel's server was killed or crashed.",
        "If memory ran out, lower --jobs, and cap the server with --host_jvm_args=-Xmx. A crash"
        " leaves its message in the jvm.out that Bazel names.",
    ),
]
