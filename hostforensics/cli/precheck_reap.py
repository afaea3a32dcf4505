"""`hostforensics precheck` and `hostforensics reap`."""

from typing import Annotated

from typer import BadParameter, Exit, Option

from hostforensics.cli import common

PRECHECK_EXAMPLES = common.examples(
    {
        "precheck --job bench --dry-run": "Show what earlier runs of a job left, and stop nothing.",
        "precheck --require-gpu --min-available 16G": "Demand an idle GPU, and room.",
    }
)
REAP_EXAMPLES = common.examples(
    {"reap --job bench": "Stop what `collect --job bench -- COMMAND` left behind."}
)
_WHOSE, _STOPPING, _GPUS, _QUIET = "The job's processes", "Stopping them", "GPUs", "A quiet host"

_Job = Annotated[
    str | None,
    Option(metavar="NAME", help="Match the token of `collect --job NAME`.", rich_help_panel=_WHOSE),
]
_JobDirs = Annotated[
    list[str] | None,
    Option(
        metavar="GLOB",
        help="Match an executable, directory or HOME under here. Can be repeated.",
        rich_help_panel=_WHOSE,
    ),
]
_PidFile = Annotated[
    str | None,
    Option(
        metavar="FILE", help="Match the processes that this file names.", rich_help_panel=_WHOSE
    ),
]
_State = Annotated[
    str | None, Option(metavar="FILE", help="Write what was seen and done here, as JSON.")
]
_DryRun = Annotated[
    bool,
    Option("--dry-run", help="Print each decision, and signal nothing.", rich_help_panel=_STOPPING),
]
_Grace = Annotated[
    float,
    common.parsed(
        common.duration, "DURATION", "5s", _STOPPING, "Time between SIGTERM and SIGKILL."
    ),
]


def precheck(
    *,
    job: _Job = None,
    job_dir: _JobDirs = None,
    pid_file: _PidFile = None,
    state: _State = None,
    dry_run: _DryRun = False,
    grace: _Grace,
    require_gpu: Annotated[
        bool, Option("--require-gpu", help="Fail if there is no GPU.", rich_help_panel=_GPUS)
    ] = False,
    no_gpu: Annotated[
        bool, Option("--no-gpu", help="Do not check the GPUs.", rich_help_panel=_GPUS)
    ] = False,
    gpu: Annotated[
        list[str] | None,
        Option(
            metavar="INDEX|UUID",
            help="Check only these devices. Can be repeated.",
            rich_help_panel=_GPUS,
        ),
    ] = None,
    allow_gpu_process: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A daemon that may use a GPU. Can be repeated.",
            rich_help_panel=_GPUS,
        ),
    ] = None,
    quiet_window: Annotated[
        float,
        common.parsed(
            common.duration, "DURATION", "10s", _QUIET, "How long the host must have been quiet."
        ),
    ],
    quiet_timeout: Annotated[
        float,
        common.parsed(
            common.duration_or_zero, "DURATION", "10m", _QUIET, "How long to wait for that."
        ),
    ],
    max_runnable: Annotated[
        float | None,
        Option(
            metavar="N",
            help="The most runnable tasks, on average. Default: a quarter of the CPUs.",
            rich_help_panel=_QUIET,
        ),
    ] = None,
    min_available: Annotated[
        int | None,
        common.parsed(
            common.size, "SIZE", None, _QUIET, "Also wait for this much memory, such as 8G."
        ),
    ],
) -> None:
    """Before a job: stop what earlier runs leaked, check the GPUs, and wait for a quiet host.

    Exit status 1 means that the host is not fit to run the job.
    """
    from hostforensics.gate import commands, gpu_check, sweep

    if no_gpu and (require_gpu or gpu):
        raise BadParameter("--no-gpu cannot go with --require-gpu or --gpu")
    if max_runnable is not None and not 0 <= max_runnable <= 10**9:
        raise BadParameter("it is not a number of tasks", param_hint="--max-runnable")
    devices = [name for each in gpu or [] for name in each.split(",") if name]
    wanted = None if no_gpu else gpu_check.Wanted(devices, allow_gpu_process or [], require_gpu)
    quiet = commands.QuietLimits(quiet_window, quiet_timeout, max_runnable, min_available)
    passed = commands.precheck(
        sweep.Job(job, job_dir or [], pid_file, dry_run, grace), wanted, quiet, state
    )
    raise Exit(0 if passed else 1)


def reap(
    *,
    job: _Job = None,
    job_dir: _JobDirs = None,
    pid_file: _PidFile = None,
    state: _State = None,
    dry_run: _DryRun = False,
    grace: _Grace,
) -> None:
    """After a job, always: stop all that is left of it.

    It never signals a process that has a terminal or another uid, nor a run that
    is still alive. Exit status 1 means that something remains.
    """
    from hostforensics.gate import commands, sweep

    if not (job or job_dir or pid_file):
        raise BadParameter("say whose processes: give --job, --job-dir or --pid-file")
    raise Exit(
        0 if commands.reap(sweep.Job(job, job_dir or [], pid_file, dry_run, grace), state) else 1
    )
