"""The limit that refused the job, from its messages and the recording together."""

from typing import NamedTuple

from hostforensics.analysis.evidence import failures, job_messages, limits_met
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.evidence.limits_met import LimitHit
from hostforensics.analysis.measures import job_output, pod_endings
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.signs import UNKNOWN
from hostforensics.records.report.limits import Failure


class JobLimit(NamedTuple):
    """The limit that refused the job.

    `failure` is the job's own message about it, if there was one.
    """

    met: LimitHit
    failure: ClassifiedFailure | None = None


@cached
def of(measures: Measures) -> JobLimit | None:
    """Return the limit that the job failed at. A message that names another limit comes first."""
    standing = [each for each in failures.judged(measures) if failures.stands(measures, each)]
    told = [
        JobLimit(met._replace(certainty=each.claim.certainty or "likely"), each)
        for each in standing
        if each.clue == "recorded-limit"
        and (met := job_messages.limit_met(measures, each.statement, each.printout))
    ]
    if told:
        return min(told, key=lambda each: each.met.certainty != "measured")
    if any(each.claim != UNKNOWN for each in standing):
        return None
    met = limits_met.at_failure(measures)
    # A full tmpfs is reported in the same words as a full disk.
    if prints := job_output.prints_of(measures, "disk-full"):
        full = limits_met.reached(limits_met.around(measures, prints[-1].t), ["tmpfs"])
        if full and limits_met.failed_by_itself(measures):
            return JobLimit(
                LimitHit(full, "measured" if met and met.approach == full else "likely")
            )
    return JobLimit(met) if met else None


def failures_table(measures: Measures) -> list[Failure]:
    """Return a report's `failures`: what programs said, and what the job met without a word."""
    found, limit = failures.table(measures), of(measures)
    if limit and not limit.failure:
        use, ran_out = limit.met.approach.use, limit.met.claim.ran_out
        sizes = (None, None) if ran_out in ("tasks", "mappings") else (use.used, use.allowed)
        found.append(Failure("kernel", use.name or use.mount, ran_out, None, *sizes))
    if not any(each.reporter == "kubelet" and each.ran_out == "host" for each in found):
        found += [
            Failure("kubelet", each.workload.pod, "host", None, None, None, each.workload)
            for each in pod_endings.evictions(measures)
            if each.resource == "memory" and pod_endings.is_current(measures, each.workload, each.t)
        ]
    return found
