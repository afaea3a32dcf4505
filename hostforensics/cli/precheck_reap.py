"""`hostforensics precheck` and `hostforensics reap`."""

import math
import sys

from click import BadParameter, FloatRange, command, option

from hostforensics.cli import common

_job = option("--job", metavar="NAME", help="Match the token of `collect --job NAME`.")
_job_dir = option(
    "--job-dir",
    multiple=True,
    metavar="GLOB",
    help="Match an executable, directory or HOME under here. Can be repeated.",
)
_pid_file = option("--pid-file", metavar="FILE", help="Match the processes that this file names.")
_state = option("--state", metavar="FILE", help="Write what was seen and done here, as JSON.")
_dry_run = option("--dry-run", is_flag=True, help="Print each decision, and signal nothing.")
_grace = option(
    "--grace",
    type=common.duration,
    default="5s",
    metavar="DURATION",
    help="Time between SIGTERM and SIGKILL. Default: 5s.",
)


@command()
@_job
@_job_dir
@_pid_file
@_state
@_dry_run
@_grace
@option("--require-gpu", is_flag=True, help="Fail if there is no GPU.")
@option("--no-gpu", is_flag=True, help="Do not check the GPUs.")
@option(
    "--gpu", multiple=True, metavar="INDEX|UUID", help="Check only these devices. Can be repeated."
)
@option(
    "--allow-gpu-process",
    multiple=True,
    metavar="NAME",
    help="A daemon that may use a GPU. Can be repeated.",
)
@option(
    "--quiet-window",
    type=common.duration,
    default="10s",
    metavar="DURATION",
    help="How long the host must have been quiet. Default: 10s.",
)
@option(
    "--quiet-timeout",
    type=common.duration_or_zero,
    default="10m",
    metavar="DURATION",
    help="How long to wait for that. Default: 10m.",
)
@option(
    "--max-runnable",
    type=FloatRange(0, 10**9),
    metavar="N",
    help="The most runnable tasks, on average. Default: a quarter of the CPUs.",
)
@option(
    "--min-available",
    type=common.size,
    metavar="SIZE",
    help="Also wait for this much memory, such as 8G.",
)
def precheck(
    job: str | None,
    job_dir: tuple[str, ...],
    pid_file: str | None,
    state: str | None,
    dry_run: bool,
    grace: float,
    require_gpu: bool,
    no_gpu: bool,
    gpu: tuple[str, ...],
    allow_gpu_process: tuple[str, ...],
    quiet_window: float,
    quiet_timeout: float,
    max_runnable: float | None,
    min_available: int | None,
) -> None:
    """Before a job: stop what earlier runs leaked, check the GPUs, and wait for a quiet host.

    Exit status 1 means that the host is not fit to run the job.
    """
    from hostforensics.gate import commands, gpu_check, sweep

    if no_gpu and (require_gpu or gpu):
        raise BadParameter("--no-gpu cannot go with --require-gpu or --gpu")
    if max_runnable is not None and math.isnan(max_runnable):
        raise BadParameter("it is not a number", param_hint="--max-runnable")
    devices = [name for each in gpu for name in each.split(",") if name]
    wanted = None if no_gpu else gpu_check.Wanted(devices, list(allow_gpu_process), require_gpu)
    quiet = commands.QuietLimits(quiet_window, quiet_timeout, max_runnable, min_available)
    passed = commands.precheck(
        sweep.Job(job, list(job_dir), pid_file, dry_run, grace), wanted, quiet, state
    )
    sys.exit(0 if passed else 1)


@command()
@_job
@_job_dir
@_pid_file
@_state
@_dry_run
@_grace
def reap(
    job: str | None,
    job_dir: tuple[str, ...],
    pid_file: str | None,
    state: str | None,
    dry_run: bool,
    grace: float,
) -> None:
    """After a job, always: stop all that is left of it.

    It never signals a process that has a terminal or another uid, nor a run that is still alive.
    Exit status 1 means that something remains.
    """
    from hostforensics.gate import commands, sweep

    if not (job or job_dir or pid_file):
        raise BadParameter("say whose processes: give --job, --job-dir or --pid-file")
    sys.exit(
        0 if commands.reap(sweep.Job(job, list(job_dir), pid_file, dry_run, grace), state) else 1
    )
