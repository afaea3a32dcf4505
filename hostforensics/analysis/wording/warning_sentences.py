"""The recorder's warnings, as a log has them, and a stop by `--stop-below`, in words."""

from hostforensics.analysis.diagnosis import Words
from hostforensics.analysis.signs import Claim
from hostforensics.analysis.wording import failure_sentences
from hostforensics.analysis.wording.terms import cgroup_name, listing, pace, share
from hostforensics.records.memory_warnings import Headroom, HeldMemory, MemoryWarning
from hostforensics.util.units import duration, size


def left(room: Headroom) -> str:
    """Return `the host had 80 MiB of 7.8 GiB left`, with its swap."""
    whose = "the host" if room.cgroup is None else cgroup_name(room.cgroup, None)
    text = f"{whose} had {size(room.available_bytes)} of {size(room.limit_bytes)} left"
    if room.is_swap_thrashing:
        return f"{text} and its swap was thrashing"
    return f"{text} and {size(room.swap_bytes)} of swap" if room.swap_bytes else text


def stop_advice(claim: Claim) -> str:
    """Return what to do about a job that `--stop-below` ended."""
    if claim.ran_out == "nothing":
        return "The host had room, so lower --stop-below: a tenth of RAM is enough to act in time."
    return "If the job only just fits, lower --stop-below."


def _who(held: HeldMemory) -> str:
    return held.other or (
        f"{held.count} {held.name} processes" if held.count > 1 else held.name or ""
    )


def _what_happened(line: MemoryWarning, claim: Claim | None) -> str:
    after, state = f"after {duration(line.seconds)}", left(line.room)
    if claim is None:
        return f"Memory ran short {after}, when {state}, but that passed."
    if line.event == "stop-below":
        return f"hostforensics stopped the job {after}, as --stop-below asks: {state}."
    if line.event == "kill":
        limit = {"host": " when the host ran out", "cgroup": " at a cgroup's limit", None: ""}
        return (
            f"The kernel killed {line.victim or 'a process'}{limit[line.killed_at]}, {after}."
            f" Just before, {state}."
        )
    if line.event == "running-out":
        return f"Memory was running out {after}: {state}."
    if claim.ran_out == "nothing":
        return f"The job was told to stop {after}, and likely not for lack of memory: {state}."
    return f"Memory was short when the job was told to stop, {after}: {state}."


def _advice(line: MemoryWarning, claim: Claim | None) -> str:
    room = line.room
    if claim and line.event == "stop-below":
        return stop_advice(claim)
    if claim and claim.ran_out == "nothing":
        return "Look for a time-out, a cancellation, or a machine that was taken back."
    if claim and claim.ran_out != ("host" if room.cgroup is None else "cgroup"):
        return f"The kernel's log on that host shows more: `{failure_sentences.KERNELS_LOG}`."
    if room.cgroup is not None:
        return ""
    return "`--stop-below 10%` ends the job before it takes the runner down."


def of(line: MemoryWarning, claim: Claim | None, holder: HeldMemory | None) -> Words:
    """Return the finding for the line that tells a shortage best."""
    title, room = _what_happened(line, claim), line.room
    if holder:
        whole = "RAM" if room.cgroup is None else "the limit"
        fits = holder.bytes <= room.limit_bytes
        amount = share(holder.bytes, room.limit_bytes, whole) if fits else size(holder.bytes)
        title += f" The largest holder was likely {_who(holder)}, with {amount}."
    elif claim and claim.ran_out != "nothing":
        title += " The lines do not show one holder."
    largest = [f"{_who(each)} ({size(each.bytes)})" for each in line.largest]
    falling = line.falling_bytes_per_second
    evidence = [
        f"The largest holders then: {listing(largest)}." if largest else None,
        f"The victim had {size(line.victim_bytes)}." if line.victim_bytes else None,
        f"What was left fell by {pace(falling)}." if falling else None,
        f"Work stalled {room.stalled_percent}% of the time." if room.stalled_percent else None,
        "This rests on the recorder's lines in the log. Its bundle, if one got out, shows more.",
    ]
    return Words(title, evidence, _advice(line, claim))
