"""Stage 4: what to do about the whole report, best first, with one value for each setting."""

from typing import NamedTuple

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.cures import for_job, for_limits, for_ram
from hostforensics.analysis.diagnosis import Diagnosis
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import RAM, Pool
from hostforensics.analysis.signs import UNKNOWN, Event, Sign


class Prescribed(NamedTuple):
    """A plan, and the diagnoses that call for it. The job's own limit may have none."""

    plan: Plan
    diagnoses: list[Diagnosis]


class Cures(NamedTuple):
    """A report's cures, best first.

    `job` is the limit for the job, which is also in `all` if it is to be acted on.
    """

    all: list[Prescribed]
    job: Plan | None

    def of(self, diagnosis: Diagnosis) -> list[Plan]:
        """Return the plans that a diagnosis calls for."""
        return [plan for plan, callers in self.all if any(each is diagnosis for each in callers)]


def of(measures: Measures, diagnoses: list[Diagnosis]) -> Cures:
    """Return the cures of diagnoses that are in order. The first to name a setting decides it."""
    # Something from before the recording has a claim only if it is recent, and is then the subject.
    others = [e for e in diagnoses if e.is_next_door or (e.is_past and not e.claim)]
    own = [each for each in diagnoses if not any(each is other for other in others)]
    called = [(each, plan) for each in own for plan in _plans(_deciding(each.sign, own))]
    called += [(each, plan) for each in others for plan in _plans(each.sign)]
    # A limit that one sign raises is not capped for another.
    raised = {plan.setting for _, plan in called if plan.action == "raise"}
    called = [(e, plan) for e, plan in called if plan.action != "cap" or plan.setting not in raised]
    settled: dict[tuple[object, ...], Prescribed] = {}

    def settle(diagnoses: list[Diagnosis]) -> None:
        for each, plan in called:
            if any(each is other for other in diagnoses):
                settled.setdefault(plan.setting, Prescribed(plan, [])).diagnoses.append(each)

    settle(own)
    job = for_job.limit(measures, own, [each.plan for each in settled.values()])
    if job and job.basis == "peak" and for_job.is_wanted(measures):
        settled.setdefault(job.setting, Prescribed(job, []))
    settle(others)
    for_ram.make_room([each.plan for each in settled.values()])
    return Cures(list(settled.values()), job)


def _deciding(sign: Sign | None, own: list[Diagnosis]) -> Sign | None:
    """A stall at a pool where a process was killed has the cures of that kill."""
    if not (sign and sign.pool and sign.event == Event.STALLED):
        return sign
    kills = (each.sign for each in own if each.sign and each.sign.event == Event.KILLED)
    place = sign.pool.kind, sign.pool.name
    return next((e for e in kills if e.pool and (e.pool.kind, e.pool.name) == place), sign)


def _plans(sign: Sign | None) -> list[Plan]:
    if sign is None or sign.event in (Event.SLOWED, Event.HAD_ROOM):
        return []
    if sign.pool and not (sign.event == Event.ENDED and sign.claim == UNKNOWN):
        return (for_ram.plans if sign.pool.kind in RAM else for_limits.plans)(sign, sign.pool)
    return [Plan("inspect", Pool("unknown"))] if sign.claim == UNKNOWN else []
