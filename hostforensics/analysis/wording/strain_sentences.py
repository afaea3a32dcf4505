"""Strain in words: what was held up, at which limit, and what to do."""

from hostforensics.analysis.diagnosis import Words
from hostforensics.analysis.facts import Strain
from hostforensics.analysis.wording import holders
from hostforensics.analysis.wording.terms import cgroup_name, sentence, share
from hostforensics.util.units import duration, size

_DID = {
    "throttled": "was throttled",
    "thrashing": "was thrashing",
    "swapping": "was swapping",
    "stalled": "was stalled",
}


def clause(strain: Strain) -> str:
    """Return `unit a.service was throttled at its memory.high of 150 MiB`, and who held that."""
    pool, is_host = strain.pool, strain.pool.kind == "host"
    limit = size(pool.size)
    did = _DID.get(strain.kind)
    if is_host:
        left = share(strain.available_bytes or 0, pool.size or 0)
        text = f"the host {did}" if did else f"the host had only {left} available"
    elif pool.name is None:
        who = "our container" if strain.is_of_job else "some cgroup"
        text = f"{who} {did}, likely at a limit that is out of view: the host had room"
    else:
        at = f"its memory.high of {limit}" if pool.kind == "high" else f"its {limit} limit"
        text = f"{cgroup_name(pool.name, pool.workload)} {did or 'was'} at {at}"
    if strain.holder:
        whole = "RAM" if is_host else "the limit"
        text += f": {holders.held(strain.holder, pool.name, pool.size, whole)}"
    return text


def words(strain: Strain) -> Words:
    """Return a strain as a finding."""
    stall, evidence = strain.stall, []
    if stall and stall.stalled_seconds:
        waited, span = duration(stall.stalled_seconds), duration(stall.seconds)
        evidence.append(f"Work stalled on memory for {waited} of {span}.")
    for count, what in (
        (stall and stall.refaulted_bytes, "of cache was dropped and read again"),
        (stall and stall.swapped_in_bytes, "came back from swap"),
        (strain.swapped_out_bytes, "more went to swap"),
    ):
        evidence += [f"{size(count)} {what}."] if isinstance(count, int) and count else []
    if strain.available_bytes is not None:
        evidence.append(f"The host had {size(strain.available_bytes)} available.")
    advice = ""
    if strain.pool.kind != "host" and not strain.pool.size:
        advice = "`sudo hostforensics collect` on the host names that memory.max or memory.high."
    return Words(sentence(clause(strain) + "."), evidence, advice)
