"""How much of the story does the input hold? Gaps, damage, an abrupt end, and what was not read."""

from collections.abc import Iterator

import numpy as np

from hostforensics.analysis import memory as host_memory
from hostforensics.analysis import remedies
from hostforensics.analysis.context import Context
from hostforensics.analysis.words import largest_buckets, listing, share
from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Missing
from hostforensics.records.report import Finding, Gap
from hostforensics.records.scan import DescriptorScan
from hostforensics.records.session import Altered, ClockStep, Damage, End, Thinned
from hostforensics.units import duration, percent, plural, size

_VIEWS = {
    "container": (
        (
            "the process list is partial: only a container's processes were in view, while the"
            " ledger is the host's"
        ),
        "Run collect on the host, or with the host's /proc and /sys mounted under --root.",
    ),
    "own-processes": (
        "the process list is partial: /proc hides other users' processes (hidepid)",
        "Run collect as root.",
    ),
}


def longest_gap(recording: Recording) -> float | None:
    """Return the longest time between two polls."""
    if len(recording.polls) < 2 or not recording.timed:
        return None
    steps = np.diff(recording.t)[recording.polls["skipped"].to_numpy()[1:] == 0]
    return round(float(steps.max()), 3) if len(steps) else None


def gaps(recording: Recording) -> list[Gap]:
    """Return the stretches in which polls were due and there are none."""
    if not (recording.is_recorded and recording.host):
        return []
    t, interval = recording.t, recording.host.interval_seconds
    skipped = recording.polls["skipped"].to_numpy()[1:]
    late = (np.diff(t) > max(2 * interval, interval + 0.5)) & (skipped == 0)
    lost = np.diff(recording.polls["n"].to_numpy()) > 1 + skipped
    return [Gap(float(t[i]), float(t[i + 1])) for i in np.flatnonzero(late | lost)]


def note_missing(context: Context) -> None:
    """Add what the recorder could not read, and what this kind of input never holds."""
    recording = context.recording
    for missing in recording.all(Missing):
        context.miss(missing.what, missing.why, missing.remedy)
    if recording.host and recording.host.view in _VIEWS:
        context.miss("processes outside our view", *_VIEWS[recording.host.view])
    if context.ledger.no_remainder and not context.ledger.total.empty:
        is_cut = "incomplete" in context.ledger.no_remainder
        remedy = "Paste all of: cat /proc/meminfo" if is_cut else "Record on the real host."
        context.miss("the unaccounted remainder", context.ledger.no_remainder, remedy)
    for scan in recording.all(DescriptorScan):
        if scan.processes_read + scan.processes_denied < scan.processes:
            why = (
                f"a scan reached its deadline after {plural(scan.descriptors_read, 'descriptor')}"
                f" in {scan.processes_read:,} of {plural(scan.processes, 'process')}, largest first"
            )
            context.miss("some pipes, memfds and deleted files", why)
    if recording.kind == "meminfo":
        context.miss(
            "processes, cgroups and hidden holders",
            "/proc/meminfo does not show them",
            f"Run: {remedies.RECORD}",
        )
    if recording.kind == "log" and recording.log.kills:
        why = "the kernel's task table has no cgroup column"
        context.miss(
            "which container held the memory",
            why,
            "Record the job: hostforensics collect -- COMMAND",
        )
    if recording.is_recorded and recording.polls.empty:
        context.miss("polls", "the spool holds no whole poll")


def findings(context: Context) -> Iterator[Finding]:
    """Yield what is wrong with the recording itself."""
    recording = context.recording
    if not recording.is_recorded:
        return
    end = recording.last(End)
    if recording.is_live:
        evidence = [f"It holds {plural(len(recording.polls), 'poll')} so far."]
        yield Finding(
            "still-recording",
            "info",
            "The recorder is still running.",
            evidence,
            "Seal the bundle with `hostforensics finish`.",
        )
    elif end is None or end.reason == "error":
        yield _abrupt_end(context, failed=end is not None)
    numbers = recording.polls["n"].to_numpy()
    lost_polls = (
        int(numbers[-1] + 1 - len(numbers) - recording.polls["skipped"].sum())
        if len(numbers)
        else 0
    )
    lost_bytes = sum(each.lost_bytes for each in recording.all(Damage))
    holes = gaps(recording)
    spans = [
        f"No polls from {gap.start_seconds:.1f} s to {gap.end_seconds:.1f} s." for gap in holes[:5]
    ]
    if lost_polls > 0 or lost_bytes:
        lost = (
            plural(lost_polls, "poll")
            if lost_polls > 0
            else "a little of its end or of its other records"
        )
        why = (
            f"{size(lost_bytes)} of the spool failed its checksums"
            if lost_bytes
            else "the disk was full or did not answer"
        )
        context.miss("part of the recording", f"the spool is damaged: {why}")
        title = f"Part of the recording is damaged: it has lost {lost}."
        advice = "What is shown was read back whole. Treat the missing stretch as unknown."
        yield Finding(
            "damaged-spool",
            "warning" if lost_polls > 0 else "info",
            title,
            [f"{why[0].upper()}{why[1:]}.", *spans],
            advice,
        )
    elif holes:
        longest = max(gap.end_seconds - gap.start_seconds for gap in holes)
        title = (
            f"The recording has {plural(len(holes), 'gap')}, the longest of {duration(longest)}."
        )
        advice = (
            "The recorder was starved or stopped, or the host was suspended. As root it locks"
            " itself in RAM."
        )
        yield Finding("gaps", "info", title, spans, advice)
    if thinned := recording.last(Thinned):
        why = (
            f"the bundle was thinned to fit --max-size: {thinned.polls_kept:,} of"
            f" {plural(thinned.polls_recorded, 'poll')} are kept, with full detail around kills and"
            " peaks"
        )
        dropped = [
            f"{count:,} {what}"
            for count, what in (
                (thinned.lines_dropped, "log lines"),
                (thinned.tests_dropped, "tests"),
            )
            if count
        ]
        context.miss(
            "the quiet stretches in full",
            why + (f"; {listing(dropped)} from its middle are left out" if dropped else ""),
            "Record with a larger --max-size.",
        )
    if altered := [each.member for each in recording.all(Altered)]:
        evidence = ["This report is made afresh from the observations, which pass their checksums."]
        yield Finding(
            "altered-report",
            "warning",
            f"The bundle's own {listing(altered)} failed the checksum.",
            evidence,
            "Do not open or trust the reports inside this bundle.",
        )
    if steps := recording.all(ClockStep):
        evidence = [
            f"At {step.t:.1f} s it came to differ by {step.offset_seconds:+.1f} s."
            for step in steps[:5]
        ]
        advice = (
            "Times here count on from the start, so allow for that when comparing with other logs."
        )
        yield Finding(
            "clock-step", "info", "The wall clock was set during the recording.", evidence, advice
        )


def _abrupt_end(context: Context, failed: bool) -> Finding:
    recording, ledger = context.recording, context.ledger
    last = len(recording.polls) - 1
    title = f"The recording ends abruptly after {duration(recording.t[last] if last >= 0 else 0)}"
    evidence = [
        "The recorder met an error of its own."
        if failed
        else (
            "It has no end record: the recorder was killed, its disk filled, or the host went down."
        )
    ]
    advice = (
        "Look in the kernel log for that time (`journalctl -k`, with `-b -1` after a reboot), and"
        " give it to `report` beside this file."
    )
    if ledger.total.empty:
        return Finding("abrupt-end", "warning", f"{title}.", evidence, advice)
    memory = host_memory.at(context, last)
    earlier = ledger.near(recording.poll_at(recording.t[last] - 10))
    available, seconds = memory.available_bytes or 0, recording.t[last] - recording.t[earlier]
    fall = ledger.available[earlier] - available
    title += f"; at the last poll {share(available, memory.total_bytes)} was available"
    title += (
        f", down {size(fall)} in {duration(seconds)}." if fall > memory.total_bytes / 20 else "."
    )
    evidence.append(f"The most was in {listing(largest_buckets(memory.buckets))}.")
    for key, rss in context.processes.usage_at(last)["rss_bytes"].nlargest(3).items():
        process = context.processes.by_id[int(str(key))]
        evidence.append(f"{process.name} (pid {process.pid}) had {size(rss)} of RSS.")
    if "memory_some" in recording.polls and seconds > 0:
        stalled = (
            recording.polls["memory_some"][last] - recording.polls["memory_some"][earlier]
        ) / 1e6
        if stalled > seconds / 20:
            evidence.append(
                f"Tasks waited for memory {percent(stalled, seconds)} of the last"
                f" {duration(seconds)}."
            )
    return Finding("abrupt-end", "warning", title, evidence, advice)
