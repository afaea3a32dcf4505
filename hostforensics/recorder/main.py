"""The recorder's process. Around a command, nothing that goes wrong here fails or stops it."""

import contextlib
import os
import signal
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from hostforensics.collectors.job.tracker import running_family
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import (
    bundle_path,
    console,
    entry_point,
    options,
    sealing,
    termination_message,
    wrapped_command,
)
from hostforensics.recorder.children import Children, close_all_but
from hostforensics.recorder.inherited_signals import InheritedSignals, ignored_now
from hostforensics.recorder.options import Options
from hostforensics.recorder.poll_loop import Recorder
from hostforensics.recorder.run_tagging import Marks
from hostforensics.recorder.signals import Signals, hold_back
from hostforensics.recorder.spool_file import SpoolFile
from hostforensics.recorder.watch.budget_check import BudgetCheck
from hostforensics.util import syscalls
from hostforensics.util.signal_exit import die_of

if TYPE_CHECKING:
    from hostforensics.recorder.job_output.follower import Follower
    from hostforensics.recorder.why.profiler import Profiler

# A job that was killed ends at once, even if nobody reads its output.
_KILLED_DRAIN_SECONDS = 1.0


def main() -> NoReturn:
    """Record as `collect` asked, and exit with the status that it promises."""
    asked = options.received()
    syscalls.set_name("hostforensics")
    _fill_closed_standard_descriptors()
    if os.getpid() == 1:
        entry_point.exit_on_early_stop()
    if asked.command:
        _around_command(asked)
    try:
        if asked.detach:
            _detached(asked)
        else:
            os._exit(_alone(asked, lambda _: None))
    except (HostforensicsError, OSError) as error:
        console.say(f"error: {reason(error)}")
        os._exit(2)
    os._exit(0)


def _fill_closed_standard_descriptors() -> None:
    """Otherwise the spool could become descriptor 2. These close again when the job starts."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)


def _follower(
    asked: Options, children: Children, attached: Sequence[int] = ()
) -> "Follower | None":
    if not (asked.tests or asked.read_output):
        return None
    from hostforensics.recorder.job_output.follower import Follower

    return Follower(asked, children, attached)


def _profiler(asked: Options, children: Children, bundle: str) -> "Profiler | None":
    if not asked.why:
        return None
    from hostforensics.recorder.why.profiler import Profiler

    return Profiler(children, asked.command, bundle)


def _budget(asked: Options) -> BudgetCheck | None:
    return None if asked.fail_above is None else BudgetCheck(asked.fail_above, asked)


def _alone(asked: Options, on_first_poll: Callable[[str], None]) -> int:
    from hostforensics.recorder import standard_output

    children = Children()
    attached = running_family(asked.pid, children.own) if asked.pid else []
    signals, budget = Signals(None, children, ignored_now()), _budget(asked)
    if is_piped := asked.output == standard_output.PATH:
        asked.output = standard_output.temporary_bundle()
    keeper = None
    if asked.keep:
        from hostforensics.recorder.flight.keeper import Keeper

        keeper = Keeper(asked, asked.keep, children)
    claimed = keeper.ring if keeper else bundle_path.claim(asked)
    target = claimed.bundle if isinstance(claimed, SpoolFile) else asked.output or "."
    if keeper and not asked.detach:
        console.say(f"recording into {target}, where each incident will leave a bundle")
    follower = _follower(asked, children, attached)
    recorder = Recorder(
        asked,
        claimed,
        None,
        children,
        signals,
        Marks(asked),
        follower,
        budget,
        attached,
        keeper,
        profiler=_profiler(asked, children, target),
    )
    recorder.run(lambda: on_first_poll(target))
    if isinstance(claimed, SpoolFile) and is_piped:
        standard_output.send(sealing.seal(claimed, children, verdict_fd=2, says_where=False))
    elif isinstance(claimed, SpoolFile):
        sealing.seal(claimed, children, verdict_fd=None if asked.detach else 1)
    return budget.exit_status() if budget else 0


def _detached(asked: Options) -> None:
    """Return once a recorder in the background has its first poll on the disk."""
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        with open(reader, "rb") as pipe:
            bundle = pipe.read()
        if not bundle:
            os._exit(2)  # The recorder has said why.
        with contextlib.suppress(OSError):
            os.write(1, bundle + b"\n")
        console.say(f"recording. End it with: hostforensics finish {os.fsdecode(bundle)}")
        return
    os.setsid()
    # A CI step does not end while anything holds its pipes.
    close_all_but((2, writer))

    def let_go(target: str) -> None:
        if not asked.warn:  # With warnings it is a file, which holds nothing up.
            os.dup2(1, 2)
        os.write(writer, os.fsencode(target))
        os.close(writer)

    _alone(asked, let_go)


def _around_command(asked: Options) -> NoReturn:
    children, marks, inherited = Children(), Marks(asked), InheritedSignals()
    claimed = _claim(asked, children)
    hold_back()
    try:
        if not (claimed or asked.stop_below or asked.fail_above is not None):
            _become_command(asked, marks, inherited)
        follower = _follower(asked, children) if claimed else None
        outputs = follower.job_fds if follower else {}
        profiler = _profiler(asked, children, claimed.bundle) if claimed else None
        environment = profiler.added_to(marks.environment()) if profiler else marks.environment()
        job = wrapped_command.Job(asked.command, environment, outputs, children, inherited)
    except OSError as error:
        if asked.fail_above is not None:
            console.say(f"error: cannot start the command and measure it: {reason(error)}")
            os._exit(1)
        unguarded = ", and --stop-below does not watch it" if asked.stop_below else ""
        console.warn(f"{reason(error)}; the command runs unrecorded{unguarded}")
        _become_command(asked, marks, inherited)
    marks.note_root(job.child.pid)
    if follower:
        follower.let_go()
    signals, stopper, budget = None, None, _budget(asked)
    try:
        signals = Signals(job.child, children, inherited.ignored)
        syscalls.adopt_orphans()
        if asked.stop_below:
            from hostforensics.recorder.shortage.stop_below import StopBelow

            stopper = StopBelow(asked.stop_below, asked.root, job.child.pid, children)
        if claimed:
            parts = claimed, job, children, signals, marks, follower, budget
            Recorder(asked, *parts, stopper=stopper, profiler=profiler).run(lambda: None)
    except Exception as error:
        if not signals:
            signal.pthread_sigmask(signal.SIG_SETMASK, ())  # No thread is there to take them.
        console.warn(
            f"recording failed ({type(error).__name__}: {reason(error)}); the command goes on"
        )
    job.start()
    if stopper:
        stopper.start()
    bundle = _seal_and_wait(claimed, job, children) if claimed else None
    children.wait(job.child)
    if profiler:
        profiler.close(is_job_over=not children.has_orphans())
    ending = job.ending(0)
    assert ending
    # A job that we stopped has not done its work, even if it exits with 0.
    was_stopped = bool(stopper and stopper.finish())
    if follower:
        follower.drain(_KILLED_DRAIN_SECONDS if ending.signal else None)
    status = ending.exit_status or int(was_stopped) or (budget.exit_status() if budget else 0)
    if asked.termination_log and bundle:
        termination_message.write_verdict(asked.termination_log, bundle, status)
    if signals:
        signals.close()
    if number := signal.SIGINT if signals and signals.was_interrupted_late else ending.signal:
        syscalls.forbid_core_dump()  # Ours would replace the job's.
        die_of(number)
    os._exit(status)


def _claim(asked: Options, children: Children) -> SpoolFile | None:
    """Return the spool, or None after a warning."""
    try:
        if os.getpid() == 1:
            entry_point.clear_up_earlier_runs(asked, children)
        return bundle_path.claim(asked)
    except (HostforensicsError, OSError) as error:
        console.warn(f"{reason(error)}; the command runs unrecorded")
        return None


def _become_command(asked: Options, marks: Marks, inherited: InheritedSignals) -> NoReturn:
    marks.note_root(os.getpid())
    inherited.restore()
    wrapped_command.become(asked.command, marks.environment())


def _seal_and_wait(spool: SpoolFile, wrapped: wrapped_command.Job, children: Children) -> str:
    """Return where the recording is.

    The job outlasts a recording that `--duration`, `--count` or `finish` has ended.
    """
    if not (spool.was_stopped or os.path.isdir(os.path.dirname(spool.bundle) or ".")):
        children.wait(wrapped.child)  # The job may be about to make that folder itself.
    try:
        with contextlib.closing(spool):
            sealed = sealing.seal(spool, children, verdict_fd=2)
        children.wait(wrapped.child)
        if sealed.put_back():
            sealing.describe(sealed.path, in_full=False)
        return sealed.path
    except Exception as error:
        console.warn(reason(error))
    return spool.path
