"""`hostforensics collect`."""

import os
from typing import Annotated

from typer import Argument, BadParameter, Option

from hostforensics.cli import common
from hostforensics.util.units import KIB, MIB

_PLAIN_POLLS = 3
_SHORTEST_INTERVAL = 0.001
_SMALLEST_BUNDLE_BYTES, _SMALLEST_FOLDER_BYTES = 32 * KIB, MIB
# No bundle takes more than this part of a flight recorder's folder.
_BUNDLES_IN_FOLDER = 8


def collect(
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND ...]", help="The job to run and record.", show_default=False),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE.zip|DIR",
            help="The bundle, or a folder for a dated one. Default: the current folder.",
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing bundle.")] = False,
    label: Annotated[
        str | None,
        Option(metavar="NAME", help="The host's name in reports. Its real name is never recorded."),
    ] = None,
    interval: Annotated[
        float,
        Option(
            parser=common.duration,
            metavar="DURATION",
            help="Time between polls, such as 500ms. Default: 1s.",
            show_default=False,
        ),
    ] = 1.0,
    count: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after exactly N polls.")
    ] = None,
    duration: Annotated[
        float | None,
        Option(
            "--duration",
            parser=common.duration,
            metavar="DURATION",
            help="Stop after this long, such as 10m.",
        ),
    ] = None,
    detach: Annotated[
        bool, Option("--detach", help="Record in the background until `finish`.")
    ] = False,
    keep: Annotated[
        float | None,
        Option(
            parser=common.duration,
            metavar="DURATION",
            help="Record for ever into the folder -o, keep this much, and seal each incident.",
        ),
    ] = None,
    keep_size: Annotated[
        int,
        Option(
            parser=common.size,
            metavar="SIZE",
            help="The most that --keep takes on the disk. Default: 200M.",
            show_default=False,
        ),
    ] = 200 * MIB,
    textfile: Annotated[
        str | None,
        Option(metavar="FILE.prom", help="Keep metrics for node_exporter in this file."),
    ] = None,
    private: common.PrivateOption = False,
    max_size: Annotated[
        int,
        Option(
            parser=common.size,
            metavar="SIZE",
            help="Thin the quiet stretches to keep a bundle under this. Default: 10M.",
            show_default=False,
        ),
    ] = 10 * MIB,
    root: Annotated[
        str, Option(metavar="DIR", help="Where the host's /proc and /sys are mounted.")
    ] = "/",
    job_cgroup: Annotated[
        list[str] | None,
        Option(
            metavar="GLOB", help="Count the processes in these cgroups as the job. Can be repeated."
        ),
    ] = None,
    pid: Annotated[
        int | None,
        Option(
            "--pid",
            min=1,
            metavar="PID",
            help="Take this running process and its descendants as the job, until it ends.",
        ),
    ] = None,
    fail_above: Annotated[
        int | None,
        Option(
            parser=common.size,
            metavar="SIZE",
            help="Exit with status 1 if the job succeeds, but peaks above this.",
        ),
    ] = None,
    no_gpu: Annotated[
        bool, Option("--no-gpu", help="Leave GPUs alone, and never load NVML.")
    ] = False,
    vgpu_dir: Annotated[
        str | None,
        Option(metavar="DIR", help="HAMi's folder of containers, if it is not in the usual place."),
    ] = None,
    job: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Give the command a token, by which `precheck` and `reap` find its processes.",
        ),
    ] = None,
    pid_file: Annotated[
        str | None,
        Option(metavar="FILE", help="Append the job's processes here, for `precheck` and `reap`."),
    ] = None,
    host_state: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Embed the --state of `precheck`, and measure the load around the job.",
        ),
    ] = None,
    read_output: Annotated[
        bool,
        Option(
            "--read-output",
            help="Watch the command's output for messages about memory, and keep their figures.",
        ),
    ] = False,
    tests: Annotated[
        bool, Option("--tests", help="Follow the test runner's output, and measure each test.")
    ] = False,
    tests_log: Annotated[
        str | None,
        Option(metavar="FILE", help="Like --tests, but follow this log in place of the output."),
    ] = None,
    test_start: Annotated[
        str | None,
        Option(
            parser=common.pattern,
            metavar="REGEX",
            help="For any other runner: the line that starts a test. Its first group is the name.",
        ),
    ] = None,
    test_end: Annotated[
        str | None,
        Option(
            parser=common.pattern,
            metavar="REGEX",
            help="The line that ends one. It may have the groups `name` and `outcome`.",
        ),
    ] = None,
) -> None:
    """Record this host into a zip that is safe to attach to a public issue.

    Alone, it takes three polls and prints the verdict. With a command, it records until that
    ends, and exits with the command's status.
    """
    from hostforensics.recorder.options import Options, hand_over

    if count is not None and duration is not None:
        raise BadParameter("give --count or --duration, not both")
    if detach and command:
        raise BadParameter("--detach takes no command: run the job yourself, then `finish`")
    if (tests or test_start) and not (command or tests_log):
        raise BadParameter("--tests needs a command, or --tests-log")
    if read_output and not command:
        raise BadParameter("--read-output needs a command")
    if pid and (command or keep or root != "/"):
        raise BadParameter("--pid goes with no command, --keep or --root")
    if fail_above is not None and (detach or not (command or pid)):
        raise BadParameter("--fail-above needs a command or --pid, and no --detach")
    if bool(test_start) != bool(test_end):
        raise BadParameter("give both --test-start and --test-end")
    if keep and (command or not output):
        raise BadParameter("--keep needs a folder, given with -o, and takes no command")
    if max_size < _SMALLEST_BUNDLE_BYTES:
        raise BadParameter("the smallest is 32K", param_hint="--max-size")
    if keep_size < _SMALLEST_FOLDER_BYTES:
        raise BadParameter("the smallest is 1M", param_hint="--keep-size")
    if (
        textfile
        and not command
        and (os.path.isdir(textfile) or not os.access(os.path.dirname(textfile) or ".", os.W_OK))
    ):
        raise BadParameter(f"cannot write a file at {textfile}", param_hint="--textfile")
    if interval < _SHORTEST_INTERVAL:
        raise BadParameter("the shortest is 1ms", param_hint="--interval")
    if not os.path.isdir(os.path.join(root, "proc")):
        raise BadParameter(f"{root} is not a folder with proc in it", param_hint="--root")
    if count is None and not (command or pid or detach or duration or keep):
        count = _PLAIN_POLLS
    hand_over(
        Options(
            output=output,
            force=force,
            label=label,
            interval=interval,
            count=count,
            duration=duration,
            root=root,
            private=private,
            max_size=min(max_size, keep_size // _BUNDLES_IN_FOLDER) if keep else max_size,
            detach=detach,
            keep=keep,
            keep_size=keep_size,
            textfile=textfile,
            gpu=not no_gpu,
            vgpu_dir=vgpu_dir,
            job_cgroups=job_cgroup or [],
            job=job,
            pid_file=pid_file,
            host_state=host_state,
            read_output=read_output or bool((tests or test_start) and not tests_log),
            tests=bool(tests or tests_log or test_start),
            tests_log=tests_log,
            test_start=test_start,
            test_end=test_end,
            pid=pid,
            fail_above=fail_above,
            command=command or [],
        )
    )
