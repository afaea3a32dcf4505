"""`--fail-above` in the recorder: what the records show of the job, and the exit status."""

import os

from hostforensics.domain import budget, work_elsewhere
from hostforensics.recorder import console
from hostforensics.recorder.options import Options
from hostforensics.records.poll import Poll
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.stream import Observation
from hostforensics.records.watched_job import JobPeak, JobStep
from hostforensics.util.units import size


class BudgetCheck:
    """Decides the exit status of `--fail-above`.

    It sees the records that the bundle gets, so that the report comes to the same answer.
    """

    def __init__(self, budget_bytes: int, options: Options) -> None:
        self._budget, self._has_glob = budget_bytes, bool(options.job_cgroups)
        self._seen = budget.Seen(is_recorded=False, has_unmatched_glob=self._has_glob)
        # The last name of each of the job's processes that may be a client, by its record's id.
        self._names: dict[tuple[type, int], str] = {}
        # The cgroups from before the job, and its own.
        self._old: set[str | None] = {None}
        # The cgroup and the peak of each process in any other, and the end of those that just went.
        self._others: dict[int, tuple[str, int]] = {}
        self._ended: list[tuple[float, str, int]] = []

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        if isinstance(record, Poll):
            self._see_poll(record)
        elif isinstance(record, JobStep):
            self._note_name((JobStep, record.id), record.name)
        elif isinstance(record, JobPeak):
            self._seen = self._seen._replace(peak=record)
        elif isinstance(record, JobStart):
            self._names[JobStart, 0] = os.path.basename("".join(record.command[:1]))
            self._seen = self._seen._replace(is_recorded=True, is_whole=record.is_attached)
        elif isinstance(record, JobEnd):
            self._seen = self._seen._replace(is_whole=True)

    def _note_name(self, key: tuple[type, int], name: str) -> None:
        self._names.pop(key, None)
        self._names.update({key: name} if name in work_elsewhere.TELLING_NAMES else {})

    def _see_poll(self, poll: Poll) -> None:
        for each in poll.processes:
            if each.in_job:
                self._note_name((Poll, each.id), each.name)
            if each.in_job_cgroup:
                self._seen = self._seen._replace(has_unmatched_glob=False)
            if each.in_job or poll.n == 0:
                self._old.add(each.cgroup)
            elif each.cgroup and each.cgroup not in self._old:
                self._others[each.id] = each.cgroup, self._others.get(each.id, ("", 0))[1]
        for usage in poll.usage:
            if other := self._others.get(usage.id):
                rss = usage.anon_bytes + usage.file_bytes + (usage.shmem_bytes or 0)
                self._others[usage.id] = other[0], max(other[1], rss, usage.hwm_bytes or 0)
        since = poll.t - work_elsewhere.SAME_END_SECONDS
        self._ended = [each for each in self._ended if each[0] >= since]
        self._ended += [(poll.t, *self._others.pop(n)) for n in poll.exited if n in self._others]

    def close(self) -> None:
        """There is nothing to let go of."""

    def exit_status(self) -> int:
        """Return the status of a job that succeeded, and say why if that is 1."""
        seen, peak_bytes = self._seen, self._seen.peak.peak_bytes if self._seen.peak else 0
        if not self._has_glob:
            has_container = any(
                work_elsewhere.may_be_its_container(cgroup, held, peak_bytes)
                for _, cgroup, held in self._ended
                if cgroup not in self._old
            )
            client = work_elsewhere.client(set(self._names.values()))
            seen = seen._replace(client=client, has_container=has_container)
        outcome, limit = budget.check(self._budget, seen), f"{size(self._budget)} of --fail-above"
        if outcome.gap:
            why, way_out = budget.explain(outcome.gap, seen)
            console.say(f"the job could not be held to the {limit}: {why}. {way_out}")
        elif outcome.answer == "over":
            console.say(f"the job peaked at {size(peak_bytes)}, above the {limit}")
        return int(outcome.answer != "within")
