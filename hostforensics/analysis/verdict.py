"""Stage 3: merge the echoes, put the diagnoses in one order, and say which limit ran out."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis import rules
from hostforensics.analysis.diagnosis import Diagnosis, Need, Rank
from hostforensics.analysis.evidence.nothing_ran_out import claim_of_silence
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.verdict import Culprit
from hostforensics.records.session import JobEnd

_SEVERITIES = ("critical", "warning", "info")
_HAS: dict[Need, Callable[[Measures], object]] = {
    "meminfo": lambda measures: len(measures.ledger.total),
    "recording": lambda measures: measures.recording.is_recorded,
    "command": lambda measures: measures.recording.last(JobEnd),
}
# Figures that are read one after another can disagree by this much.
_SLACK = 1.02
_NO_SIGN = Sign(Event.HAD_ROOM, None)


class WithdrawnClaim(RuntimeWarning):
    """A rule claimed what cannot be. The tests make this an error; users see "Not measured"."""


warnings.filterwarnings("ignore", category=WithdrawnClaim, append=True)


class Verdict(NamedTuple):
    """The diagnoses in order, and the limit that ran out.

    `lead` is the diagnosis that the headline tells, and `claimant` the first with a claim.
    """

    diagnoses: list[Diagnosis]
    lead: Diagnosis | None
    claimant: Diagnosis | None
    claim: Claim
    withdrawn: list[str]

    @property
    def subject(self) -> Subject | None:
        """The memory that the headline is about, or else the one that ran out."""
        subjects = (each.subject() for each in filter(None, [self.lead, self.claimant]))
        return next(filter(None, subjects), None)

    @property
    def pool(self) -> Pool | None:
        """The pool that ran out, or else the one that the headline is about, unless next door."""
        told = self.claimant if self.claim.names_a_limit else self.lead
        return told.sign.pool if told and told.sign and not told.is_next_door else None

    @property
    def culprit(self) -> Culprit | None:
        """Who is at fault in the pool that ran out."""
        blame = culprits.of(self.pool) if self.claim.names_a_limit else None
        return blame.shown() if blame else None


def of(measures: Measures) -> Verdict:
    """Ask every rule whose needs are met."""
    found, withdrawn = list[Diagnosis](), []
    for rule in rules.all_rules():
        if all(_HAS[need](measures) for need in rule.needs):
            for each in sorted(rule.find(measures), key=_order)[: rule.most]:
                if all(_fits(part, whole, each.id) for part, whole in each.parts()):
                    found.append(each)
                else:
                    withdrawn.append(each.id)
    found = sorted((e for e in found if not any(_is_echo(e, other) for other in found)), key=_order)
    claimant = next((each for each in found if each.claim and not each.is_next_door), None)
    lead = found[0] if found and _can_lead(found[0]) else None
    otherwise = UNKNOWN if withdrawn else claim_of_silence(measures)
    return Verdict(found, lead, claimant, (claimant and claimant.claim) or otherwise, withdrawn)


def _can_lead(each: Diagnosis) -> bool:
    if each.is_next_door and each.rank == Rank.GROWTH:
        return False  # Nothing has happened to anybody yet, and the verdict is about the job.
    return each.severity != "info" or each.claim is not None or each.is_news


def _order(each: Diagnosis) -> tuple[float, ...]:
    """The one order of a report. Among equals, a rule's own order stands."""
    sign, claim = each.sign or _NO_SIGN, each.claim or UNKNOWN
    return (
        not _can_lead(each),
        # The job's own first.
        each.is_next_door,
        _SEVERITIES.index(each.severity),
        not sign.is_asked_about,
        # A death before a refusal before strain.
        {Event.KILLED: Rank.KILL, Event.ENDED: Rank.JOB_END}.get(sign.event, each.rank),
        # Of the parts of a host's RAM, the largest.
        -each.ram_bytes,
        # A named limit before an open question, and proven before likely.
        not claim.names_a_limit,
        sign.event,
        claim.certainty != "measured",
        # The newest first.
        math.inf if sign.t is None else -sign.t,
    )


def _is_echo(one: Diagnosis, other: Diagnosis) -> bool:
    """Say whether a sign is only a trace of a graver one, which it would seem to contradict."""
    sign, graver = one.sign, other.sign
    if not (sign and graver and graver.event < sign.event) or other.is_past:
        return False
    if other.is_next_door > one.is_next_door:
        return False
    if sign.event == Event.ENDED:
        return sign.claim == UNKNOWN and bool(graver.claim and graver.claim.names_a_limit)
    is_same_pool = sign.pool and graver.pool and sign.pool.key == graver.pool.key
    return bool(is_same_pool and sign.event in (Event.CAME_NEAR, Event.HAD_ROOM))


def _fits(part: float, whole: float, name: str) -> bool:
    if not (fits := part <= _SLACK * whole):
        warnings.warn(f"{name}: {part} is part of {whole}", WithdrawnClaim, stacklevel=1)
    return fits


def check_holder(kill: Kill) -> bool:
    """Withdraw a holder that exceeds its whole, and say whether the kill stands as it was."""
    if not (kill.holder and kill.total_bytes and kill.buckets):
        return True
    used = sum(filter(None, kill.buckets.values()))
    if not _fits(kill.holder.bytes, max(kill.total_bytes, used), "holder"):
        kill.holder = None
    return kill.holder is not None
