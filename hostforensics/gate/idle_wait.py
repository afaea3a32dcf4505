"""Waiting until the host is quiet, and has the memory that the job needs."""

import os
import time

from hostforensics.collectors import host_counters, load
from hostforensics.collectors.source import Source
from hostforensics.gate.sweep import Sweep
from hostforensics.parsers.procfs import pid_statm
from hostforensics.recorder import console
from hostforensics.records.gate import Named, Precheck, Refusal
from hostforensics.util.units import duration, size

_SAMPLE_SECONDS = 1.0
_SAY_EVERY = 10
_MOST_NAMED = 5


def wait(
    result: Precheck, timeout: float, min_available: int | None, sweep: Sweep
) -> list[Refusal]:
    """Add samples to the result until a whole window is quiet, or the time is up."""
    source, start = Source(), time.monotonic()
    while True:
        # The first sample waits too, so that our own start and our helpers are not in it.
        time.sleep(
            max(
                start + (len(result.samples) + 1) * _SAMPLE_SECONDS - time.monotonic(),
                _SAMPLE_SECONDS / 2,
            )
        )
        count, available = load.runnable(source), host_counters.available_bytes(source)
        if count is None:
            return [Refusal("quiet", "/proc/loadavg cannot be read, so the load is unknown")]
        result.samples.append(count)
        window, waited = result.samples[-result.window_samples :], time.monotonic() - start
        mean = sum(window) / len(window)
        state = f"{mean:.1f} runnable on average (at most {result.max_runnable:g} allowed)"
        is_short = min_available is not None and (available or 0) < min_available
        if len(window) == result.window_samples:
            if mean <= result.max_runnable and not is_short:
                console.progress("")
                console.result(f"quiet: {state}, {size(available)} available")
                return []
            if waited >= timeout:
                break
        line = f"waiting for a quiet host, {waited:.0f} s so far: {state}"
        if os.isatty(2):
            console.progress(line)
        elif len(result.samples) % _SAY_EVERY == 1:
            console.say(line)
    console.progress("")
    refusals = (
        [_refusal_for_load(f"the host is not quiet after {duration(waited)}: {state}", sweep)]
        if mean > result.max_runnable
        else []
    )
    if is_short:
        refusals.append(
            _refusal_for_memory(
                f"only {size(available)} of memory is available, and {size(min_available)} is"
                " needed",
                sweep,
                source,
            )
        )
    return refusals


def _refusal_for_load(text: str, sweep: Sweep) -> Refusal:
    before, start = sweep.look().processes, time.monotonic()
    time.sleep(_SAMPLE_SECONDS)
    after = sweep.look().processes
    scale = 100 / os.sysconf("SC_CLK_TCK") / (time.monotonic() - start)
    used = [
        Named(
            each.pid,
            each.name,
            each.ppid,
            each.uids[0],
            cpu_percent=round(
                scale * (each.cpu_ticks - (before[pid].cpu_ticks if pid in before else 0))
            ),
        )
        for pid, each in after.items()
        if not each.is_ours
    ]
    busy = [each for each in used if (each.cpu_percent or 0) >= 2 or after[each.pid].state == "R"]
    busy = sorted(busy, key=lambda each: -(each.cpu_percent or 0))[:_MOST_NAMED]
    names = ", ".join(
        f"pid {each.pid} ({each.name}, uid {each.uid}, {each.cpu_percent}% CPU)" for each in busy
    )
    return Refusal("quiet", f"{text}; busy: {names or 'nothing in our view'}", busy)


def _refusal_for_memory(text: str, sweep: Sweep, source: Source) -> Refusal:
    processes = sweep.look().processes
    pages = {
        pid: pid_statm.parse(source.read(f"/proc/{pid}/statm")).resident_pages for pid in processes
    }
    largest = [processes[pid] for pid in sorted(pages, key=lambda pid: -pages[pid])[:_MOST_NAMED]]
    names = ", ".join(
        f"pid {each.pid} ({each.name}, {size(pages[each.pid] * source.page_size)})"
        for each in largest
    )
    return Refusal(
        "memory",
        f"{text}; largest: {names}",
        [Named(each.pid, each.name, each.ppid, each.uids[0]) for each in largest],
    )
