"""Stage 3: put the diagnoses in order, check them as a whole, and say which limit ran out."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

from hostforensics.analysis import rules
from hostforensics.analysis.diagnosis import UNKNOWN, Claim, Diagnosis, Need, Rank
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.rules.shared.nothing_ran_out import claim_of_silence
from hostforensics.records.report.kills import Kill
from hostforensics.records.session import JobEnd

_SEVERITIES = ("critical", "warning", "info")
_HAS: dict[Need, Callable[[Measures], object]] = {
    "meminfo": lambda measures: len(measures.ledger.total),
    "recording": lambda measures: measures.recording.is_recorded,
    "command": lambda measures: measures.recording.last(JobEnd),
}
# Figures that are read one after another can disagree by this much.
_SLACK = 1.02


class WithdrawnClaim(RuntimeWarning):
    """A rule claimed what cannot be. The tests make this an error; users see "Not measured"."""


warnings.filterwarnings("ignore", category=WithdrawnClaim, append=True)


class Verdict(NamedTuple):
    """`lead` is the diagnosis that the headline tells. It is the first, if there is one."""

    diagnoses: list[Diagnosis]
    lead: Diagnosis | None
    claim: Claim
    withdrawn: list[str]

    @property
    def subject(self) -> Subject | None:
        """The memory that the headline is about, or else the one that ran out."""
        claimants = [each for each in self.diagnoses if each.claim and not each.is_next_door]
        subjects = (each.subject() for each in filter(None, [self.lead, *claimants[:1]]))
        return next(filter(None, subjects), None)


def of(measures: Measures) -> Verdict:
    """Ask every rule whose needs are met."""
    found, withdrawn = list[Diagnosis](), []
    for rule in rules.all_rules():
        if all(_HAS[need](measures) for need in rule.needs):
            for each in sorted(rule.find(measures), key=_priority)[: rule.most]:
                if all(_fits(part, whole, each.id) for part, whole in each.parts()):
                    found.append(each)
                else:
                    withdrawn.append(each.id)
    found = sorted((each for each in found if not _is_outranked(each, found)), key=_priority)
    claims = (each.claim for each in found if each.claim and not each.is_next_door)
    lead = found[0] if found and _can_lead(found[0]) else None
    otherwise = UNKNOWN if withdrawn else claim_of_silence(measures)
    return Verdict(found, lead, next(claims, otherwise), withdrawn)


def _can_lead(each: Diagnosis) -> bool:
    if each.is_next_door and each.rank == Rank.GROWTH:
        return False  # Nothing has happened to anybody yet, and the verdict is about the job.
    return each.severity != "info" or each.claim is not None or each.is_news


def _priority(each: Diagnosis) -> tuple[bool, bool, int, int, float]:
    severity = _SEVERITIES.index(each.severity)
    return not _can_lead(each), each.is_next_door, severity, each.rank, -each.weight


def _is_outranked(each: Diagnosis, found: list[Diagnosis]) -> bool:
    """Two diagnoses of one limit would contradict each other, as "only cache" does a kill."""
    return each.gives_way and any(
        other.scope == each.scope
        and other.rank < each.rank
        and other.is_next_door <= each.is_next_door
        for other in found
    )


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
