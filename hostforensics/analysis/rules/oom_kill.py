"""An OOM kill by the kernel, earlyoom or systemd-oomd: one finding for each shortage.

It names the limit, the holder and the victim. A kill from before the recording, or from a log that
could not be tied to it, is shown but never blamed on the job.
"""

import collections
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import HOST, UNKNOWN, Claim, Diagnosis, Rank, Words
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures import job_ending, job_peak
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject, of_kill
from hostforensics.analysis.rules.shared.kill_verdicts import judged
from hostforensics.analysis.wording import (
    kill_advice,
    kill_evidence,
    kill_sentences,
    pod_sentences,
)
from hostforensics.analysis.wording.terms import (
    EARLIER,
    OTHER_LOG,
    largest_buckets,
    listing,
    where,
)
from hostforensics.records import signals
from hostforensics.records.report.kills import Kill
from hostforensics.records.session import JobEnd

_MOST_INCIDENTS = 10
_PREFIXES = {"earlier-oom-kill": EARLIER, "unjoined-oom-kill": OTHER_LOG}
# A client such as `docker run` ends within this time of its container, which it first clears away.
_CLIENT_ENDS_SECONDS = 60


class OomKill(Diagnosis):
    """`lead` is the kill that tells the incident best."""

    ids = ("oom-kill", "earlier-oom-kill", "unjoined-oom-kill")
    rank = Rank.KILL
    most = _MOST_INCIDENTS

    lead: JudgedKill
    kills: list[Kill]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        incidents = collections.defaultdict(list)
        for each in judged(measures):
            # A burst can begin before the recording, and only the rest of it is ours to blame.
            incidents[each.kill.incident, each.kill.earlier].append(each)
        for same in incidents.values():
            lead = _lead(same)
            kill, found = lead.kill, cls(lead, [each.kill for each in same], severity="critical")
            found.weight = 2 * bool(kill.victim.in_job) + (kill.holder is not None)
            scope = HOST if kill.scope == "global" else kill.limited_cgroup
            # Whoever gives kubectl's account of a pod is asking about that pod.
            is_asked_about = any(each.pod and each.pod.described for each in same)
            found.weight += 4 * is_asked_about
            if is_asked_about and kill.earlier is not False and not job_ending.command(measures):
                found.claim, found.scope = lead.claim, scope
            elif kill.earlier:
                found.name, found.severity = "earlier-oom-kill", "info"
            elif kill.earlier is None and measures.recording.is_recorded:
                found.name, found.severity = "unjoined-oom-kill", "warning"
            else:
                found.scope = scope
                found.claim = _claim(measures, lead)
                found.is_next_door = found.claim is None
            yield found

    def subject(self) -> Subject:
        return of_kill(self.lead.case, self.lead.kill.holder)

    def words(self) -> Words:
        lead, kill, is_burst = self.lead, self.lead.kill, len(self.kills) > 1
        title = _PREFIXES.get(self.id, "") + kill_sentences.sentence(
            lead, lead.is_small_victim or is_burst
        )
        when, trigger = kill.time or kill.logged_time, kill.trigger
        evidence = [when and f"When: {when}."]
        if is_burst:
            title += f" {len(self.kills):,} processes died in this incident."
            evidence.append(f"Killed: {kill_sentences.victims(self.kills)}.")
        evidence += kill_evidence.counted(lead.case)
        if kill.victim.pid:
            place = where(kill.victim.cgroup, kill.victim.workload)
            evidence.append(f"The victim was pid {kill.victim.pid}{place}.")
        if trigger and not (lead.case.logged.dump and lead.case.logged.dump.manual):
            how = (
                "made"
                if trigger.name in (kill.victim.name, kill.holder and kill.holder.name)
                else "only made"
            )
            evidence.append(f"The trigger was {trigger.name}: it {how} the request that failed.")
        if largest := largest_buckets(kill.buckets or {}):
            source = "At the last poll before it" if lead.case.from_poll else "At that moment"
            evidence.append(f"{source}, the most was in {listing(largest)}.")
        evidence += [kill_evidence.request(lead.case), kill_sentences.choice(lead)]
        evidence += [*pod_sentences.evidence(lead), *kill_evidence.doubts(lead)]
        return Words(title, evidence, kill_advice.of(lead), kill_advice.snippet(lead))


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


def _claim(measures: Measures, lead: JudgedKill) -> Claim | None:
    """With a job, only a kill of its own is its verdict. None is a kill next door."""
    command, peak = job_ending.command(measures), job_peak.of(measures)
    if command is None or lead.kill.victim.in_job:
        return lead.claim
    if peak.client or peak.container:
        # The work ran in a container that we cannot tie to the command, except by its end.
        end = measures.recording.last(JobEnd)
        is_same_end = (
            end
            and end.exit_status == signals.KILLED_STATUS
            and end.t - (lead.case.t or 0) <= _CLIENT_ENDS_SECONDS
        )
        return (
            Claim(lead.claim.ran_out, "likely") if is_same_end and lead.claim.certainty else UNKNOWN
        )
    return UNKNOWN if lead.kill.victim.in_job is None else None


class MoreIncidents(Diagnosis):
    """The incidents beyond those that get a finding."""

    ids = ("more-incidents",)
    rank = Rank.KILL

    count: int
    kills: list[Kill]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        kills = [each.kill for each in judged(measures)]
        if (more := len({(each.incident, each.earlier) for each in kills}) - _MOST_INCIDENTS) > 0:
            yield cls(more, kills, severity="info", weight=-1)

    def words(self) -> Words:
        evidence = [f"In all: {kill_sentences.victims(self.kills)}."]
        return Words(
            f"There are {self.count:,} more incidents.",
            evidence,
            "The JSON report lists every kill.",
        )
