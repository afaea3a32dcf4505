"""A container of a pod was killed or restarted, and not by the OOM killer.

The kubelet's log or kubectl's output can say why. The node's files show only that it restarted.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence.nothing_ran_out import claim_of_silence
from hostforensics.analysis.measures import job_ending, pod_endings, program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import failure_sentences
from hostforensics.analysis.wording.terms import workload_name
from hostforensics.parsers import cgroup_path
from hostforensics.records import signals
from hostforensics.records.workload import Termination, Workload, WorkloadNames

_Key = tuple[str | None, str | None, str | None]
_NO_KILL = "The kernel counted and logged no OOM kill in it during the recording."


class ContainerEnded(Diagnosis):
    """`why` is the probe that failed, or what the node was short of when it evicted the pod.

    `was_watched` says that the recording covers the end, and would show an OOM kill. `cause` is
    what else kubectl's output says, such as an event.
    """

    ids = ("probe-kill", "evicted-not-for-memory", "container-sigkill", "container-restarted")
    rank = Rank.NOTE
    most = 3

    workload: Workload
    why: str | None = None
    when: str | None = None
    was_watched: bool = False
    cause: program_statements.ParsedMessage | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        killed = [measures.workloads.of(case.cgroup) for case in gather.cases(measures)]
        told = {_key(each) for each in killed if each}
        evicted = [_key(each.workload)[:2] for each in pod_endings.evictions(measures)]
        has_job = job_ending.command(measures) is not None
        for each in (*cls._logged(measures), *cls._described(measures), *cls._restarted(measures)):
            key = _key(each.workload)
            # The kubelet's own word stands beside a kill. Anything else may be that very kill.
            if each.why or not (key in told or key[:2] in evicted):
                told.add(key)
                each.is_next_door = has_job
                yield each

    @classmethod
    def _logged(cls, measures: Measures) -> "Iterator[ContainerEnded]":
        claim, is_watched = Claim("nothing", "measured"), _is_watched(measures)
        for each in pod_endings.evictions(measures):
            if each.resource != "memory" and pod_endings.is_current(
                measures, each.workload, each.t
            ):
                name, is_pids = "evicted-not-for-memory", each.resource == "pids"
                met = Claim("tasks", "measured") if is_pids else claim
                yield cls(each.workload, each.resource, each.when, name=name, sign=_sign(met))
        # In a paste, another rule tells of the same line.
        probes = pod_endings.logged(measures, "probe-kill")
        probes = [] if program_statements.is_paste(measures) else probes
        for workload, event in {pod_endings.workload_of(measures, e): e for e in probes}.items():
            if not pod_endings.is_current(measures, workload, event.stamp.t):
                continue
            was_watched = is_watched and event.stamp.t is not None
            found = cls(workload, event.fields["probe"], pod_endings.when(event), was_watched)
            found.sign = _sign(claim if was_watched else Claim("nothing", "likely"))
            yield found

    @classmethod
    def _described(cls, measures: Measures) -> "Iterator[ContainerEnded]":
        """kubectl's output alone is a paste like any other. This is for one beside the node's."""
        if not (measures.recording.is_recorded or gather.cases(measures)):
            return
        pods = measures.workloads.described
        causes = [
            e for e in program_statements.said(measures) if e.printout.outcome == "not-memory"
        ]
        for pod, container in ((each, its) for each in pods for its in each.containers):
            end = container.last_end
            if not end or end.exit_status != signals.KILLED_STATUS or end.is_oom_killed:
                continue
            if pod_endings.is_of_another_node(measures, pod):
                continue
            workload = Workload(pod.namespace, pod.name, container.name, pod.qos)
            found = cls(workload, name="container-sigkill", sign=_sign(UNKNOWN))
            # With several pods, an event may be another one's.
            if causes and len(pods) == 1:
                found.cause, found.sign = causes[0], _sign(Claim("nothing", "likely"))
            if pod_endings.paths_of(measures, workload) and _covers(measures, end):
                found.was_watched, found.sign = True, _sign(Claim("nothing", "measured"))
            yield found

    @classmethod
    def _restarted(cls, measures: Measures) -> "Iterator[ContainerEnded]":
        if not _is_watched(measures):
            return
        ran = {ids.container for ids in measures.workloads.paths.values()}
        first: dict[_Key, WorkloadNames] = {}
        for names in measures.recording.all(WorkloadNames):
            key = names.namespace, names.pod, names.container
            if names.restarts is None or names.id not in ran:
                continue
            if first.setdefault(key, names).restarts != names.restarts:
                paths = pod_endings.paths_of(measures, Workload(*key))
                workload = Workload(*key, next((cgroup_path.ids(each).qos for each in paths), None))
                found = cls(workload, was_watched=True, name="container-restarted", severity="info")
                found.is_news = True
                yield found

    def words(self) -> Words:
        name = workload_name(self.workload)
        evidence = [self.when and f"The kubelet logged it at {self.when}."]
        evidence += [_NO_KILL] if self.was_watched else []
        if self.id == "probe-kill":
            return Words(
                f"The kubelet killed {name} because it failed its {self.why} probe. That can give"
                " status 137, and is no OOM kill.",
                evidence,
                "Find why it did not answer, or give the probe longer (timeoutSeconds,"
                " failureThreshold).",
            )
        if self.id == "evicted-not-for-memory":
            return Words(
                f"The kubelet evicted {name} because its node was low on {self.why}, and not on"
                " memory.",
                evidence or ["This rests on the kubelet's log alone."],
                "`kubectl describe pod` gives the figures. More memory will not help.",
            )
        advice = (
            "`kubectl describe pod` has its last state, and its events show a failed probe or a"
            " grace period that ran out."
        )
        if self.id == "container-restarted":
            return Words(
                f"The kubelet restarted {name}, which the OOM killer had not ended. The node's"
                " files do not say what did.",
                evidence,
                advice,
            )
        cleared = "and not by the OOM killer"
        said = failure_sentences.of(*self.cause) if self.cause else None
        if said and not self.was_watched:
            cleared = "and likely not for memory"
        elif not self.was_watched:
            cleared = "and no OOM kill of it is in this input, which may not cover that moment"
        return Words(
            f"SIGKILL ended {name}, {cleared}." + (f" {said.title}" if said else ""),
            ["kubectl shows status 137, with a reason other than OOMKilled.", *evidence],
            said.advice if said else advice,
        )


def _sign(claim: Claim) -> Sign:
    """These ends are no shortage of memory, so any sign of one comes before them."""
    if claim.names_a_limit:
        return Sign(Event.CAME_NEAR, claim, Pool(claim.ran_out, is_fixed=True))
    return Sign(Event.HAD_ROOM, claim)


def _key(workload: Workload) -> _Key:
    return workload.namespace, workload.pod, workload.container


def _is_watched(measures: Measures) -> bool:
    """Say whether the recording would show a kill in any container, and which one it was in."""
    is_placed = all(case.cgroup for case in gather.cases(measures) if case.poll is not None)
    is_whole = claim_of_silence(measures) != UNKNOWN
    return measures.recording.is_recorded and is_placed and is_whole


def _covers(measures: Measures, end: Termination) -> bool:
    """Say whether the recording would show an OOM kill at the moment of a container's end."""
    host = measures.recording.host
    if not (host and end.unix_seconds and _is_watched(measures)):
        return False
    return bool(0 < end.unix_seconds - host.started_unix_seconds < measures.recording.t[-1])
