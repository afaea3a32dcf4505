"""A GPU, or a MIG instance of it, was nearly full, by a poll or by a pasted `nvidia-smi`; or all
had room. Servers such as vLLM fill one on purpose.
"""

import math
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import job_ending, program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import gpu_sentences, remedies
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.refusals import OutputRead
from hostforensics.records.statements import GpuMemory, GpuUser
from hostforensics.util.units import percent, size

_STOP = (
    "Stop what is no longer needed, or lower its batch size. vLLM, TensorFlow and JAX take most of"
    " a card as they start, by design."
)
_FIND = (
    "Find who holds it with `sudo fuser -v /dev/nvidia*` on the host: often workers that outlived a"
    " crash"
)


class GpuRoom(Diagnosis):
    """`users` has a sentence for each process on it, the largest first."""

    ids = ("gpu-nearly-full", "gpu-snapshot-full", "gpu-snapshot")
    rank = Rank.GPU

    pool: Pool
    label: str
    users: list[str]
    # The largest user is alive and has a name.
    is_named: bool
    is_idle: bool = False
    # The largest user has ended.
    is_left_over: bool = False

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for found, claim in (*cls._recorded(measures), *cls._pasted(measures)):
            if (found.pool.used or 0) >= notable_sizes.FULL_GPU_SHARE * (
                found.pool.size or math.inf
            ):
                found.sign = Sign(Event.CAME_NEAR, claim, found.pool)
                yield found
            elif found.name:
                found.name, found.severity = "gpu-snapshot", "info"
                found.sign = Sign(Event.HAD_ROOM, Claim("nothing", "measured"))
                yield found

    @classmethod
    def _recorded(cls, measures: Measures) -> "Iterator[tuple[GpuRoom, Claim | None]]":
        command = job_ending.command(measures)
        # A job that runs out of GPU memory says so. If its output was read, other rules judge that.
        claim = UNKNOWN if measures.recording.last(OutputRead) else Claim("gpu", "likely")
        for history, device in devices.summaries(measures):
            poll, then = history.fullest
            dead = {each.pid for each in devices.dead_users(measures, history)}
            for instance, used, total in [
                (None, then.used_bytes, (then.total_bytes or 0) - (then.reserved_bytes or 0)),
                *((each.id, each.used_bytes, each.total_bytes) for each in then.mig),
            ]:
                users, label = (
                    devices.users(measures, poll, then, instance),
                    gpu_sentences.name(device),
                )
                pool = Pool("gpu", device.uuid, total, used, is_fixed=True)
                pool.shares = [
                    Share.of_process(e.process.name, e.process.cgroup, e.bytes, "measured", e.pid)
                    for e in users
                    if e.process and e.bytes
                ]
                pool.unseen_bytes = max((e.bytes or 0 for e in users if not e.process), default=0)
                label = label if instance is None else f"MIG instance {instance} of {label}"
                said = [gpu_sentences.held(each, each.pid in dead) for each in users]
                in_job = any(each.process and each.process.in_job for each in users)
                failed_on_it = command and command.exit_status and in_job
                found = cls(pool, label, said, bool(users and users[0].process))
                found.is_left_over = bool(users) and users[0].pid in dead
                yield found, claim if failed_on_it else None

    @classmethod
    def _pasted(cls, measures: Measures) -> "Iterator[tuple[GpuRoom, Claim | None]]":
        every = program_statements.shown(measures, GpuMemory)
        for device in sorted(every, key=lambda each: -each.used_bytes / each.total_bytes)[:1]:
            rows = program_statements.shown(measures, GpuUser)
            latest = {each.pid: each for each in rows if each.device == device.index}
            users = sorted(latest.values(), key=lambda each: -each.bytes)
            label = f"GPU {device.index}"
            pool = Pool("gpu", label, device.total_bytes, device.used_bytes, is_fixed=True)
            pool.shares = [
                Share.of_process(e.name, None, e.bytes, "measured", e.pid) for e in users
            ]
            said = [f"{each.name} (pid {each.pid}) held {size(each.bytes)}." for each in users]
            found = cls(pool, label, said, bool(users), device.busy_percent == 0)
            found.name = "gpu-snapshot-full"
            yield found, Claim("gpu", "likely")

    def subject(self) -> Subject | None:
        return None if self.name else Subject(None, device=self.pool.name)

    def parts(self) -> list[tuple[float, float]]:
        return [(self.pool.used or 0, self.pool.size or 0)] if self.name else []

    def words(self) -> Words:
        used, total = self.pool.used or 0, self.pool.size or 0
        in_use = f"{size(used)} of {size(total)} ({percent(used, total)}) was in use"
        evidence = lines_at_most(self.users, 5) or ["No process is listed for it."]
        if self.id == "gpu-snapshot":
            return Words(
                f"The GPUs had room at that moment: on the fullest, {self.label}, {in_use}.",
                evidence,
                "A program gives its memory back when it dies, so record the failing run:"
                f" `{remedies.RECORD_JOB}`.",
            )
        title = f"{self.label} was nearly full{', though it was idle' * self.is_idle}: {in_use}."
        find = f"{_FIND}{', or a process in another container' * (not self.is_left_over)}."
        return Words(" ".join([title, *self.users[:1]]), evidence, _STOP if self.is_named else find)
