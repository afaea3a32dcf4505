"""`hostforensics collect`."""

import os
import sys
from typing import Any

from click import BadParameter, IntRange, argument, command, option

from hostforensics.cli import common, shortage_options
from hostforensics.recorder.options import Options, hand_over
from hostforensics.util.units import KIB, MIB

_PLAIN_POLLS = 3
_TERMINATION_LOG = "/dev/termination-log"
_SHORTEST_INTERVAL = 0.001
_SMALLEST_BUNDLE_BYTES, _SMALLEST_FOLDER_BYTES = 32 * KIB, MIB
# No bundle takes more than this part of a flight recorder's folder.
_BUNDLES_IN_FOLDER = 8


# Whatever follows the command's first word is the command's own, with or without `--`.
@command(context_settings={"allow_interspersed_args": False})
@argument("command", nargs=-1, metavar="[-- COMMAND ...]")
@option(
    "--output",
    "-o",
    metavar="FILE.zip|DIR|-",
    help="The bundle, a folder for a dated one, or standard output. Default: the current folder.",
)
@option("--force", is_flag=True, help="Replace an existing bundle.")
@option(
    "--label", metavar="NAME", help="The host's name in reports. Its real name is never recorded."
)
@option(
    "--interval",
    type=common.duration,
    default="1s",
    metavar="DURATION",
    help="Time between polls, such as 500ms. Default: 1s.",
)
@option("--count", type=IntRange(1), metavar="N", help="Stop after exactly N polls.")
@option(
    "--duration",
    type=common.duration,
    metavar="DURATION",
    help="Stop after this long, such as 10m.",
)
@option("--detach", is_flag=True, help="Record in the background until `finish`.")
@option(
    "--keep",
    type=common.duration,
    metavar="DURATION",
    help="Record for ever into the folder -o, keep this much, and seal each incident.",
)
@option(
    "--keep-size",
    type=common.size,
    default="200M",
    metavar="SIZE",
    help="The most that --keep takes on the disk. Default: 200M.",
)
@option("--textfile", metavar="FILE.prom", help="Keep metrics for node_exporter in this file.")
@common.private_option
@option(
    "--max-size",
    type=common.size,
    default="10M",
    metavar="SIZE",
    help="Thin the quiet stretches to keep a bundle under this. Default: 10M.",
)
@option(
    "--root",
    default="/",
    metavar="DIR",
    help="Where the host's /proc and /sys are mounted. Default: /.",
)
@option(
    "--job-cgroup",
    "job_cgroups",
    multiple=True,
    metavar="GLOB",
    help="Count the processes in these cgroups as the job. Can be repeated.",
)
@option(
    "--pid",
    type=IntRange(1),
    metavar="PID",
    help="Take this running process and its descendants as the job, until it ends.",
)
@option(
    "--fail-above",
    type=common.size,
    metavar="SIZE",
    help="Exit with status 1 if the job succeeds, but peaks above this.",
)
@option("--no-gpu", is_flag=True, help="Leave GPUs alone, and never load NVML.")
@option(
    "--warn/--no-warn",
    default=None,
    help="Say on standard error when memory is running out, and who holds it. Default: under CI.",
)
@option(
    "--stop-below",
    metavar="SIZE",
    help="End the command when the host has less than this left, such as 500M or 10% of RAM.",
)
@option(
    "--vgpu-dir",
    metavar="DIR",
    help="HAMi's folder of containers, if it is not in the usual place.",
)
@option(
    "--job",
    metavar="NAME",
    help="Give the command a token, by which `precheck` and `reap` find its processes.",
)
@option(
    "--pid-file", metavar="FILE", help="Append the job's processes here, for `precheck` and `reap`."
)
@option(
    "--host-state",
    metavar="FILE",
    help="Embed the --state of `precheck`, and measure the load around the job.",
)
@option(
    "--read-output",
    is_flag=True,
    help="Watch the command's output for messages about memory, and keep their figures.",
)
@option("--tests", is_flag=True, help="Follow the test runner's output, and measure each test.")
@option(
    "--tests-log", metavar="FILE", help="Like --tests, but follow this log in place of the output."
)
@option(
    "--test-start",
    type=common.pattern,
    metavar="REGEX",
    help="For any other runner: the line that starts a test. Its first group is the name.",
)
@option(
    "--test-end",
    type=common.pattern,
    metavar="REGEX",
    help="The line that ends one. It may have the groups `name` and `outcome`.",
)
@option(
    "--termination-log",
    metavar="FILE",
    help=f"Leave the command's verdict in this file. Default: {_TERMINATION_LOG}, as pid 1 only.",
)
def collect(no_gpu: bool, warn: bool | None, stop_below: str | None, **given: Any) -> None:
    """Record this host into a zip that is safe to attach to a public issue.

    Alone, it takes three polls and prints the verdict. With a command, it records until that
    ends, and exits with the command's status.
    """
    asked = Options(gpu=not no_gpu, **given)
    _check_combinations(asked)
    _check_values(asked)
    asked.warn = shortage_options.warns(warn, asked)
    if stop_below is not None:
        asked.stop_below = shortage_options.threshold(stop_below, asked)
    if not any((asked.count, asked.command, asked.pid, asked.detach, asked.duration, asked.keep)):
        asked.count = _PLAIN_POLLS
    if asked.keep:
        asked.max_size = min(asked.max_size, asked.keep_size // _BUNDLES_IN_FOLDER)
    asked.tests = bool(asked.tests or asked.tests_log or asked.test_start)
    asked.read_output |= asked.tests and not asked.tests_log
    if asked.command and os.getpid() == 1 and os.path.isfile(_TERMINATION_LOG):
        asked.termination_log = asked.termination_log or _TERMINATION_LOG
    hand_over(asked)


def _check_combinations(asked: Options) -> None:
    if asked.count is not None and asked.duration is not None:
        raise BadParameter("give --count or --duration, not both")
    if asked.detach and asked.command:
        raise BadParameter("--detach takes no command: run the job yourself, then `finish`")
    if (asked.tests or asked.test_start) and not (asked.command or asked.tests_log):
        raise BadParameter("--tests needs a command, or --tests-log")
    if asked.read_output and not asked.command:
        raise BadParameter("--read-output needs a command")
    if asked.pid and (asked.command or asked.keep or asked.root != "/"):
        raise BadParameter("--pid goes with no command, --keep or --root")
    if asked.fail_above is not None and (asked.detach or not (asked.command or asked.pid)):
        raise BadParameter("--fail-above needs a command or --pid, and no --detach")
    if bool(asked.test_start) != bool(asked.test_end):
        raise BadParameter("give both --test-start and --test-end")
    if asked.keep and (asked.command or not asked.output):
        raise BadParameter("--keep needs a folder, given with -o, and takes no command")
    if asked.termination_log and not asked.command:
        raise BadParameter("--termination-log needs a command")
    if asked.output == "-" and (asked.command or asked.detach or asked.keep):
        raise BadParameter("-o - goes with no command, --detach or --keep: give a file instead")


def _check_values(asked: Options) -> None:
    if asked.output == "-" and (sys.stdout is None or sys.stdout.isatty()):
        raise BadParameter(
            "standard output is closed or a terminal, which would corrupt the zip. Redirect it to"
            " a file, and give kubectl or docker no -t",
            param_hint="--output",
        )
    if asked.max_size < _SMALLEST_BUNDLE_BYTES:
        raise BadParameter("the smallest is 32K", param_hint="--max-size")
    if asked.keep_size < _SMALLEST_FOLDER_BYTES:
        raise BadParameter("the smallest is 1M", param_hint="--keep-size")
    if (
        (textfile := asked.textfile)
        and not asked.command
        and (os.path.isdir(textfile) or not os.access(os.path.dirname(textfile) or ".", os.W_OK))
    ):
        raise BadParameter(f"cannot write a file at {textfile}", param_hint="--textfile")
    if asked.interval < _SHORTEST_INTERVAL:
        raise BadParameter("the shortest is 1ms", param_hint="--interval")
    if not os.path.isdir(os.path.join(asked.root, "proc")):
        raise BadParameter(f"{asked.root} is not a folder with proc in it", param_hint="--root")
