"""The kills of one shortage, with the pool that ran out."""

import collections
from typing import NamedTuple

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.evidence import kill_verdicts, ram_pools
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.pools import Pool

# Only so many incidents are looked into, and get a finding.
MOST_TOLD = 10


class Incident(NamedTuple):
    """The kills of one shortage. `lead` is the kill that tells it best."""

    lead: JudgedKill
    kills: list[JudgedKill]
    pool: Pool | None


def grouped(measures: Measures) -> list[list[JudgedKill]]:
    """Return the kills of each incident, the oldest first."""
    found = collections.defaultdict(list)
    for each in kill_verdicts.judged(measures):
        # A burst can begin before the recording, and only the rest of it is ours to blame.
        found[each.kill.incident, each.kill.earlier].append(each)
    return list(found.values())


@cached
def told(measures: Measures) -> list[Incident]:
    """Return the newest incidents, after any of the job's or of a described pod's."""
    newest = sorted(grouped(measures), key=lambda kills: any(map(is_asked_about, kills)))[::-1]
    found = []
    for kills in newest[:MOST_TOLD]:
        lead = _lead(kills)
        pool = ram_pools.at_kill(measures, lead)
        lead.blame, lead.largest = culprits.of(pool), pool.shares if pool else []
        if pool and lead.blame:
            pool.displaced_bytes = _displaced(kills, lead, lead.blame.share.holder.name)
        for each in kills if lead.blame else ():
            victim, holder = each.kill.victim, lead.blame and lead.blame.share.holder
            is_culprit = holder and holder.name == victim.name and holder.pid in (None, victim.pid)
            each.role = "unknown" if is_culprit and each.role == "bystander" else each.role
        found.append(Incident(lead, kills, pool))
    return found


def _displaced(kills: list[JudgedKill], lead: JudgedKill, culprit: str | None) -> int:
    """Return what the victims other than the culprit lost between the first kill and the lead."""
    names = {each.kill.victim.name for each in kills} - {culprit}
    first, later = (
        sum(each.ram.best for each in (tally.families if tally else []) if each.name in names)
        for tally in (kills[0].case.tally, lead.case.tally)
    )
    return int(max(first - later, 0))


def is_asked_about(judged: JudgedKill) -> bool:
    """Whoever wraps a job, or gives kubectl's account of a pod, is asking about that."""
    return bool(judged.kill.victim.in_job or (judged.pod and judged.pod.described))


def _lead(kills: list[JudgedKill]) -> JudgedKill:
    """Prefer the job's kill, a described pod's, the first holder's, and then the largest."""
    first = next((each.kill.holder for each in kills if each.kill.holder), None)

    def order(each: JudgedKill) -> tuple[bool, bool, bool, bool, bool, int]:
        holder, in_job = each.kill.holder, each.kill.victim.in_job
        is_first = bool(holder and first and holder.name == first.name)
        return (
            not in_job,
            in_job is False,
            not (each.pod and each.pod.described),
            not is_first,
            each.role not in ("holder", "among-holders"),
            0 if first else -(each.kill.victim.rss_bytes or 0),
        )

    return min(kills, key=order)
