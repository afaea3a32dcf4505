"""An OOM kill by the kernel, earlyoom or systemd-oomd: one finding for each shortage.

It names the limit, the holder and the victim. A kill from before the recording, or from a log that
could not be tied to it, is shown but never blamed on the job. Under a plain `collect`, one of the
last three days is the verdict.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import incidents
from hostforensics.analysis.evidence.kill_verdicts import judged
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures import job_ending, job_peak, look_back, sar_history
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject, of_kill
from hostforensics.analysis.measures.look_back import Recent
from hostforensics.analysis.measures.sar_history import LastSample
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import (
    history_sentences,
    kill_advice,
    kill_evidence,
    kill_sentences,
    pod_sentences,
)
from hostforensics.analysis.wording.terms import (
    OTHER_LOG,
    largest_uses,
    where,
)
from hostforensics.records import signals
from hostforensics.records.report.kills import Kill
from hostforensics.records.session import JobEnd

# A client such as `docker run` ends within this time of its container, which it first clears away.
_CLIENT_ENDS_SECONDS = 60


class OomKill(Diagnosis):
    """`lead` is the kill that tells the incident best."""

    ids = ("oom-kill", "earlier-oom-kill", "unjoined-oom-kill")
    rank = Rank.KILL

    lead: JudgedKill
    kills: list[Kill]
    recent: Recent | None = None
    sampled: LastSample | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        # Older incidents of one kind would push what is wrong now off the first screen.
        told_recently = set()
        for lead, same, pool in incidents.told(measures):
            kill, found = lead.kill, cls(lead, [each.kill for each in same], severity="critical")
            sign = found.sign = Sign(Event.KILLED, None, pool, kill.seconds, kill.victim)
            sign.is_asked_about = any(map(incidents.is_asked_about, same))
            if (
                sign.is_asked_about
                and kill.earlier is not False
                and not job_ending.command(measures)
            ):
                sign.claim = lead.claim
            elif kill.earlier:
                found.name, found.severity, found.is_past = "earlier-oom-kill", "info", True
                found.recent = look_back.recent(measures, lead.case.logged.stamp)
                if found.recent and lead.claim.ran_out not in told_recently:
                    told_recently.add(lead.claim.ran_out)
                    found.severity, sign.claim = "warning", lead.claim
            elif kill.earlier is None and measures.recording.is_recorded:
                found.name, found.severity, found.is_past = "unjoined-oom-kill", "warning", True
            else:
                sign.claim = _claim(measures, lead)
                found.is_next_door = sign.claim is None
            found.sampled = sar_history.before(measures, lead.case.logged.stamp)
            yield found

    def subject(self) -> Subject:
        holder, blame = self.lead.kill.holder, self.lead.blame
        is_another = blame and not (holder and holder.name == blame.share.holder.name)
        return of_kill(self.lead.case, blame.share.holder if blame and is_another else holder)

    def words(self) -> Words:
        lead, kill, is_burst = self.lead, self.lead.kill, len(self.kills) > 1
        prefixes = {
            "earlier-oom-kill": history_sentences.prefix(self.recent),
            "unjoined-oom-kill": OTHER_LOG,
        }
        title = prefixes.get(self.id, "") + kill_sentences.sentence(
            lead, lead.is_small_victim or is_burst
        )
        when, trigger = kill.time or kill.logged_time, kill.trigger
        evidence = [kill_evidence.leak(lead), *history_sentences.up_to(self.sampled, "the kill")]
        evidence += kill_evidence.counted(lead.case)
        if kill.victim.pid:
            place = where(kill.victim.cgroup, kill.victim.workload)
            at = f", at {when}" if when else ""
            evidence.append(f"The victim was pid {kill.victim.pid}{place}{at}.")
        elif when:
            evidence.append(f"When: {when}.")
        if is_burst:
            title += f" {len(self.kills):,} processes died in this incident."
            evidence.append(f"Killed: {kill_sentences.victims(self.kills)}.")
        evidence += [kill_evidence.request(lead.case), *kill_evidence.doubts(lead)]
        evidence += [kill_sentences.choice(lead), *pod_sentences.evidence(lead)]
        evidence += kill_evidence.unusable_swap(lead)
        if trigger and not (lead.case.logged.dump and lead.case.logged.dump.manual):
            is_involved = trigger.name in (kill.victim.name, kill.holder and kill.holder.name)
            only = "" if is_involved else "only "
            evidence.append(f"{trigger.name} {only}made the allocation that failed.")
        memory = "the limit" if kill.scope == "cgroup" else "RAM"
        evidence.append(
            largest_uses(kill.buckets or {}, memory + " at the last poll" * lead.case.from_poll)
        )
        return Words(title, evidence, kill_advice.of(lead))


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
        if (more := len(incidents.grouped(measures)) - incidents.MOST_TOLD) > 0:
            yield cls(more, [each.kill for each in judged(measures)], severity="info")

    def words(self) -> Words:
        evidence = [f"In all: {kill_sentences.victims(self.kills)}."]
        return Words(
            f"There are {self.count:,} older incidents.",
            evidence,
            "The JSON report lists every kill.",
        )
