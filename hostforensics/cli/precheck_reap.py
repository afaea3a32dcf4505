"""`hostforensics precheck` and `hostforensics reap`."""

from typing import Annotated

from typer import BadParameter, Exit, Option

from hostforensics.cli import common

_Job = Annotated[
    str | None, Option("--job", metavar="NAME", help="Match the token of `collect --job NAME`.")
]
_JobDir = Annotated[
    list[str] | None,
    Option(
        "--job-dir",
        metavar="GLOB",
        help="Match an executable, directory or HOME under here. Can be repeated.",
    ),
]
_PidFile = Annotated[
    str | None,
    Option("--pid-file", metavar="FILE", help="Match the processes that this file names."),
]
_State = Annotated[
    str | None,
    Option("--state", metavar="FILE", help="Write what was seen and done here, as JSON."),
]
_DryRun = Annotated[bool, Option("--dry-run", help="Print each decision, and signal nothing.")]
_Grace = Annotated[
    float,
    Option(
        "--grace",
        parser=common.duration,
        metavar="DURATION",
        help="Time between SIGTERM and SIGKILL.",
    ),
]


def precheck(
    job: _Job = None,
    job_dir: _JobDir = None,
    pid_file: _PidFile = None,
    state: _State = None,
    dry_run: _DryRun = False,
    grace: _Grace = 5,
    require_gpu: Annotated[bool, Option("--require-gpu", help="Fail if there is no GPU.")] = False,
    no_gpu: Annotated[bool, Option("--no-gpu", help="Do not check the GPUs.")] = False,
    gpu: Annotated[
        list[str] | None,
        Option(metavar="INDEX|UUID", help="Check only these devices. Can be repeated."),
    ] = None,
    allow_gpu_process: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A daemon that may use a GPU. Can be repeated."),
    ] = None,
    quiet_window: Annotated[
        float,
        Option(
            parser=common.duration,
            metavar="DURATION",
            help="How long the host must have been quiet.",
        ),
    ] = 10,
    quiet_timeout: Annotated[
        float,
        Option(
            parser=common.duration_or_zero, metavar="DURATION", help="How long to wait for that."
        ),
    ] = 600,
    max_runnable: Annotated[
        float | None,
        Option(
            min=0,
            max=1e9,
            metavar="N",
            help="The most runnable tasks, on average. Default: a quarter of the CPUs.",
        ),
    ] = None,
    min_available: Annotated[
        int | None,
        Option(
            parser=common.size, metavar="SIZE", help="Also wait for this much memory, such as 8G."
        ),
    ] = None,
) -> None:
    """Before a job: stop what earlier runs leaked, check the GPUs, and wait for a quiet host.

    Exit status 1 means that the host is not fit to run the job.
    """
    from hostforensics.gate import commands, gpu_check, sweep

    if no_gpu and (require_gpu or gpu):
        raise BadParameter("--no-gpu cannot go with --require-gpu or --gpu")
    devices = [name for each in gpu or [] for name in each.split(",") if name]
    wanted = None if no_gpu else gpu_check.Wanted(devices, allow_gpu_process or [], require_gpu)
    calm = commands.Calm(quiet_window, quiet_timeout, max_runnable, min_available)
    passed = commands.precheck(
        sweep.Job(job, job_dir or [], pid_file, dry_run, grace), wanted, calm, state
    )
    raise Exit(0 if passed else 1)


def reap(
    job: _Job = None,
    job_dir: _JobDir = None,
    pid_file: _PidFile = None,
    state: _State = None,
    dry_run: _DryRun = False,
    grace: _Grace = 5,
) -> None:
    """After a job, always: stop all that is left of it.

    It never signals a process that has a terminal or another uid, nor a run that is still alive.
    Exit status 1 means that something remains.
    """
    from hostforensics.gate import commands, sweep

    if not (job or job_dir or pid_file):
        raise BadParameter("say whose processes: give --job, --job-dir or --pid-file")
    raise Exit(
        0 if commands.reap(sweep.Job(job, job_dir or [], pid_file, dry_run, grace), state) else 1
    )
