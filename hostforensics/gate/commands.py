"""`precheck` and `reap`. Each returns whether all was well."""

import contextlib
import dataclasses
import math
import os
import signal

from hostforensics.bundle import state_file
from hostforensics.collectors import load
from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError
from hostforensics.gate import gpu_check, idle_wait
from hostforensics.gate.sweep import Job, Sweep
from hostforensics.recorder import console
from hostforensics.records.gate import Named, Precheck, Reap, Refusal, State
from hostforensics.util import syscalls
from hostforensics.util.units import plural

_STOPPED_OUTCOMES = ("stopped", "would stop")


@dataclasses.dataclass
class QuietLimits:
    """What counts as a quiet host."""

    window_seconds: float
    timeout_seconds: float
    max_runnable: float | None
    min_available_bytes: int | None


def precheck(
    job: Job, gpu: gpu_check.Wanted | None, quiet: QuietLimits, state_path: str | None
) -> bool:
    """Stop leaks, check the GPUs, and wait for quiet. The state is written however it ends."""
    syscalls.set_name("hostforensics")
    start = load.snapshot(Source())
    allowed = start.cpus / 4 if quiet.max_runnable is None else quiet.max_runnable
    unfinished = Refusal("interrupted", "precheck did not finish")
    result = Precheck(
        False, start, allowed, max(math.ceil(quiet.window_seconds), 1), [], [], [unfinished]
    )

    def save() -> None:
        if state_path:
            state_file.write(state_path, State(1, result))

    save()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result.refusals = _checks(result, Sweep(job, "precheck"), gpu, quiet)
    except HostforensicsError:
        result.refusals = [Refusal("usage", "the options were refused")]
        raise
    except KeyboardInterrupt:
        pass
    finally:
        result.passed, result.end = not result.refusals, load.snapshot(Source())
        save()
    for refusal in result.refusals:
        console.result(f"refused: {refusal.text}")
    console.result(f"precheck {'passed' if result.passed else 'failed'}")
    return result.passed


def _checks(
    result: Precheck, sweep: Sweep, gpu: gpu_check.Wanted | None, quiet: QuietLimits
) -> list[Refusal]:
    result.reaped = sweep.run()
    refusals = [
        Refusal("pid-file" if sweep.is_pid_file_bad else "leftovers", each)
        for each in sweep.problems
    ]
    if left := [
        Named(each.pid, each.name)
        for each in result.reaped
        if each.outcome not in _STOPPED_OUTCOMES
    ]:
        refusals.append(
            Refusal("leftovers", f"still running: {plural(len(left), 'process')} of the job", left)
        )
    stopped, doomed = (
        {each.pid for each in result.reaped if each.outcome == name} for name in _STOPPED_OUTCOMES
    )
    refusals += gpu_check.check(gpu, sweep, stopped, doomed) if gpu else []
    refusals = refusals or idle_wait.wait(
        result, quiet.timeout_seconds, quiet.min_available_bytes, sweep
    )
    return refusals or (gpu_check.check(gpu, sweep, set(), doomed) if gpu else [])


def reap(job: Job, state_path: str | None) -> bool:
    """Stop all that is left of the job."""
    syscalls.set_name("hostforensics")
    sweep = Sweep(job, "reap")
    decisions = sweep.run()
    left = [each for each in decisions if each.outcome in ("spared", "survived")]
    for problem in sweep.problems:
        console.result(f"problem: {problem}")
    done = sum(each.outcome in _STOPPED_OUTCOMES for each in decisions)
    counts = f"{'would stop' if job.dry_run else 'stopped'} {plural(done, 'process')}" + (
        f", and left {len(left)}" if left else ""
    )
    console.result(f"reap {counts}" if decisions else "reap found nothing of the job")
    passed = not (left or sweep.problems)
    if state_path:
        is_new = True
        with contextlib.suppress(OSError):
            is_new = os.path.getsize(state_path) == 0
        found = State(1) if is_new else state_file.read(state_path)
        found.reap = Reap(passed, decisions, sweep.problems)
        state_file.write(state_path, found)
    return passed
