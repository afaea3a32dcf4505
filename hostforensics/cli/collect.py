"""`hostforensics collect`."""

import os
import re
import sys
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from hostforensics.cli import common, shortage_options
from hostforensics.cli.common import duration as in_seconds
from hostforensics.cli.common import parsed, pattern, size
from hostforensics.recorder.options import Options, hand_over
from hostforensics.util.units import KIB, MIB

EXAMPLES = common.examples(
    {
        "collect": "Where is this host's memory? As root it sees more.",
        "collect --read-output -- make test": "Which limit does this job run into?",
        "collect --fail-above 2G -- make -j4": "Size a job, and hold it to a budget.",
        "collect --why -- python3 app.py": "Which line of this job takes the memory?",
        "collect --tests -o new.zip -- pytest -v": "Measure each test, for `compare`.",
        "collect --keep 24h -o /var/lib/hostforensics": "Leave a bundle for each incident.",
    }
)
_PLAIN_POLLS = 3
_TERMINATION_LOG = "/dev/termination-log"
_SHORTEST_INTERVAL = 0.001
_SMALLEST_BUNDLE_BYTES, _SMALLEST_FOLDER_BYTES = 32 * KIB, MIB
# No bundle takes more than this part of a flight recorder's folder.
_BUNDLES_IN_FOLDER = 8
_OUTPUT, _TIME, _JOB = common.OUTPUT, "When to poll, and for how long", "The job"
_CODE = "Which code took the memory"
_TESTS, _HOST, _GATE = "The job's output and its tests", "The host", "With precheck and reap"


def _flag(name: str, group: str, help: str) -> Any:
    return Option(name, help=help, show_default=False, rich_help_panel=group)


def _value(metavar: str, group: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False, rich_help_panel=group)


def _pid(text: str) -> int:
    try:
        return common.count(text)
    except BadParameter:
        from hostforensics.parsers.message import NAME_BYTES

        is_name = re.fullmatch(r"[^\W\d][\w.-]*", text)
        # pgrep matches the kernel's name for a process, which is cut.
        name = text[:NAME_BYTES] if is_name else "NAME"
        raise BadParameter(
            f"it takes one process's number, not {text!r}. For the oldest process of a name, give"
            f' --pid "$(pgrep -o {name})"'
        ) from None


def collect(
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND ...]", help="The job to run and record.")
    ] = None,
    *,
    output: Annotated[
        str | None,
        _value(
            "PATH",
            _OUTPUT,
            "FILE.zip, a folder for a dated bundle, or - for standard output. Default: the current"
            " folder.",
            "--output",
            "-o",
        ),
    ] = None,
    force: Annotated[bool, _flag("--force", _OUTPUT, "Replace an existing bundle.")] = False,
    max_size: Annotated[
        int,
        parsed(size, "SIZE", "10M", _OUTPUT, "Thin quiet stretches to keep a bundle under this."),
    ],
    textfile: Annotated[
        str | None, _value("FILE.prom", _OUTPUT, "Keep metrics for node_exporter in this file.")
    ] = None,
    termination_log: Annotated[
        str | None,
        _value(
            "FILE",
            _OUTPUT,
            f"Leave the command's verdict here. Default: {_TERMINATION_LOG}, as pid 1 only.",
        ),
    ] = None,
    interval: Annotated[
        float, parsed(in_seconds, "DURATION", "1s", _TIME, "Time between polls, such as 500ms.")
    ],
    count: Annotated[
        int | None, parsed(common.count, "N", None, _TIME, "Stop after exactly N polls.")
    ],
    duration: Annotated[
        float | None,
        parsed(in_seconds, "DURATION", None, _TIME, "Stop after this long, such as 10m."),
    ],
    detach: Annotated[
        bool, _flag("--detach", _TIME, "Record in the background until `finish`.")
    ] = False,
    keep: Annotated[
        float | None,
        parsed(
            in_seconds,
            "DURATION",
            None,
            _TIME,
            "Record for ever into the folder -o, keep this much, and seal each incident.",
        ),
    ],
    keep_size: Annotated[
        int, parsed(size, "SIZE", "200M", _TIME, "The most that --keep takes on the disk.")
    ],
    pid: Annotated[
        int | None,
        parsed(
            _pid,
            "PID",
            None,
            _JOB,
            "Take this running process and its descendants as the job, until it ends.",
        ),
    ],
    job_cgroup: Annotated[
        list[str] | None,
        _value("GLOB", _JOB, "Count the processes in these cgroups as the job. Can be repeated."),
    ] = None,
    fail_above: Annotated[
        int | None,
        parsed(
            size,
            "SIZE",
            None,
            _JOB,
            "Exit with status 1 if the job succeeds, but peaks above this or cannot be measured.",
        ),
    ],
    stop_below: Annotated[
        str | None,
        _value(
            "SIZE",
            _JOB,
            "End the command when the host has less than this left, such as 500M or 10% of RAM.",
        ),
    ] = None,
    why: Annotated[
        bool,
        _flag("--why", _CODE, "Name the code that allocated, in a Python, JVM or Node job."),
    ] = False,
    on_incident: Annotated[
        str | None,
        _value(
            "COMMAND",
            _CODE,
            "Run this when a process leaks or nears its limit, and after a kill. It gets"
            " $HOSTFORENSICS_PID and $HOSTFORENSICS_REASON.",
        ),
    ] = None,
    incident_timeout: Annotated[
        float, parsed(in_seconds, "DURATION", "2m", _CODE, "Kill that command after this long.")
    ],
    read_output: Annotated[
        bool,
        _flag(
            "--read-output",
            _TESTS,
            "Watch the command's output for messages about memory, and keep their figures.",
        ),
    ] = False,
    tests: Annotated[
        bool, _flag("--tests", _TESTS, "Follow the test runner's output, and measure each test.")
    ] = False,
    tests_log: Annotated[
        str | None,
        _value("FILE", _TESTS, "Like --tests, but follow this log in place of the output."),
    ] = None,
    test_start: Annotated[
        str | None,
        parsed(
            pattern,
            "REGEX",
            None,
            _TESTS,
            "For any other runner: the line that starts a test. Its first group is the name.",
        ),
    ],
    test_end: Annotated[
        str | None,
        parsed(
            pattern,
            "REGEX",
            None,
            _TESTS,
            "The line that ends one. It may have the groups `name` and `outcome`.",
        ),
    ],
    warn: Annotated[
        bool | None,
        _flag(
            "--warn/--no-warn",
            _HOST,
            "Say on standard error when memory runs out, and who holds it. Default: under CI.",
        ),
    ] = None,
    root: Annotated[
        str, _value("DIR", _HOST, "Where the host's /proc and /sys are mounted. Default: /.")
    ] = "/",
    no_gpu: Annotated[
        bool, _flag("--no-gpu", _HOST, "Leave GPUs alone, and never load NVML.")
    ] = False,
    vgpu_dir: Annotated[
        str | None,
        _value("DIR", _HOST, "HAMi's folder of containers, if it is not in the usual place."),
    ] = None,
    label: Annotated[
        str | None,
        _value(
            "NAME", common.PRIVACY, "The host's name in reports. Its real name is never recorded."
        ),
    ] = None,
    private: common.Private = False,
    job: Annotated[
        str | None,
        _value("NAME", _GATE, "Give the command a token, by which they find its processes."),
    ] = None,
    pid_file: Annotated[
        str | None, _value("FILE", _GATE, "Append the job's processes here.")
    ] = None,
    host_state: Annotated[
        str | None,
        _value(
            "FILE", _GATE, "Embed the --state of `precheck`, and measure the load around the job."
        ),
    ] = None,
) -> None:
    """Record this host into a zip that is safe to attach to a public issue.

    Alone, it takes three polls, reads the logs of the previous boot and
    sysstat's history, and prints the verdict. With a command, it records
    until that ends, and exits with the command's status.
    """
    asked = Options(
        command=command or [], output=output, force=force, max_size=max_size, textfile=textfile,
        termination_log=termination_log, interval=interval, count=count, duration=duration,
        detach=detach, keep=keep, keep_size=keep_size, pid=pid, job_cgroups=job_cgroup or [],
        fail_above=fail_above, read_output=read_output, tests=tests, tests_log=tests_log,
        test_start=test_start, test_end=test_end, root=root, gpu=not no_gpu, vgpu_dir=vgpu_dir,
        label=label, private=private, job=job, pid_file=pid_file, host_state=host_state,
        why=why, on_incident=on_incident, incident_timeout=incident_timeout,
    )  # fmt: skip
    _check_combinations(asked)
    _check_values(asked)
    asked.warn = shortage_options.warns(warn, asked)
    if stop_below is not None:
        asked.stop_below = shortage_options.threshold(stop_below, asked)
    if not any((asked.count, asked.command, asked.pid, asked.detach, asked.duration, asked.keep)):
        asked.count, asked.looks_back = _PLAIN_POLLS, True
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
    if asked.why and not (asked.command or asked.pid):
        raise BadParameter("--why needs a command or --pid")
    if asked.on_incident is not None and not asked.on_incident.strip():
        raise BadParameter("--on-incident needs a command to run")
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
