"""Who holds Shmem: tmpfs mounts, memfds, SysV segments or shared mappings?"""

from hostforensics.analysis.measures import changes
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.records.refusals import LimitUse
from hostforensics.records.report.memory import ShmemHolder, Tmpfs
from hostforensics.records.scan import DescriptorScan, KernelScan, Segment, SharedObject, TmpfsScan
from hostforensics.records.workload import Workload

_MOST_HOLDERS = 50
_SMALLEST_BYTES = 64 << 10


def holders(measures: Measures, poll: int) -> list[ShmemHolder]:
    """Return the parts of Shmem at a poll, largest first. They count swapped pages too."""
    recording, gauge = measures.recording, measures.ledger.buckets["shmem"]
    tmpfs = changes.nearest(recording, recording.all(TmpfsScan), poll, gauge)
    opened = changes.nearest(recording, recording.all(DescriptorScan), poll, gauge)
    kernel = changes.nearest(recording, recording.all(KernelScan), poll, gauge)
    objects = opened.objects if opened else []

    def name_of(pid: int | None) -> str | None:
        process = measures.processes.find(pid, recording.poll_at(opened.t) if opened else poll)
        return process.name if process else None

    def held(each: SharedObject) -> ShmemHolder:
        return ShmemHolder(
            each.kind, each.name or name_of(each.pid), each.bytes, each.pid, name_of(each.pid)
        )

    found = []
    for mount in tmpfs.mounts if tmpfs else []:
        deleted = [held(o) for o in objects if o.kind == "deleted" and o.device == mount.device]
        pid = deleted[0].pid if deleted and 2 * deleted[0].bytes > mount.used_bytes else mount.pid
        found.append(
            ShmemHolder(
                "tmpfs", mount.path, mount.used_bytes, pid, name_of(pid), deleted_open=deleted
            )
        )
    # A segment's mapping has the segment's id for its inode.
    mapped = {each.inode: each for each in objects if each.kind == "sysv"}
    huge = {each.inode for each in objects if each.kind == "hugetlb"}
    shmem = measures.ledger.at(poll)["shmem"] or 0
    for segment in kernel.segments if kernel else []:
        user = mapped.pop(segment.id, None)
        # A segment of huge pages shows its size here too, but is no part of Shmem.
        if user or (segment.id not in huge and segment.rss_bytes <= 1.1 * shmem):
            pid = user.pid if user else _creator(measures, segment, poll)
            found.append(
                ShmemHolder(
                    "sysv",
                    f"shmid {segment.id}",
                    segment.rss_bytes,
                    pid,
                    name_of(pid),
                    not segment.attached,
                )
            )
    found += [held(o) for o in objects if o.kind in ("memfd", "shared-anonymous")]
    found += map(held, mapped.values())  # Segments of other IPC namespaces.
    found.sort(key=lambda holder: -holder.bytes)
    found = [holder for holder in found[:_MOST_HOLDERS] if holder.bytes >= _SMALLEST_BYTES]
    for holder in found:
        holder.workload = _workload(measures, holder.name, holder.pid, poll)
    return found


def _workload(measures: Measures, name: str | None, pid: int | None, poll: int) -> Workload | None:
    """A volume's path says whose it is. Otherwise the process that sees or holds it does."""
    process = measures.processes.find(pid, poll)
    return measures.workloads.of_mount(name or "") or (process.workload if process else None)


def _creator(measures: Measures, segment: Segment, poll: int) -> int | None:
    process = measures.processes.find(segment.creator_pid, poll, slack=0)
    return process.pid if process and segment.attached else None


@cached
def mounts(measures: Measures) -> list[Tmpfs]:
    """Return each memory file system at its fullest."""
    fullest: dict[tuple[int, str], Tmpfs] = {}
    for scan in measures.recording.all(TmpfsScan):
        for mount in scan.mounts:
            known = fullest.get((mount.device, mount.path))
            if known is None or mount.used_bytes > known.peak_used_bytes:
                fullest[mount.device, mount.path] = Tmpfs(
                    mount.path,
                    mount.used_bytes,
                    mount.size_bytes,
                    mount.pid,
                    _workload(measures, mount.path, mount.pid, measures.recording.poll_at(scan.t)),
                )
    # The job's mounts are sampled between the scans too.
    by_path = {(each.path, each.size_bytes): each for each in fullest.values()}
    for number, use in enumerate(measures.recording.all(LimitUse)):
        if use.mount and use.used:
            if (use.mount, use.allowed) not in by_path:
                new = fullest[-1 - number, use.mount] = Tmpfs(use.mount, 0, use.allowed)
                by_path[use.mount, use.allowed] = new
            known = by_path[use.mount, use.allowed]
            known.peak_used_bytes = max(known.peak_used_bytes, use.used)
    return sorted(fullest.values(), key=lambda each: -each.peak_used_bytes)[:_MOST_HOLDERS]
