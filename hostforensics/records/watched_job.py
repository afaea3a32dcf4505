"""What the close watch on the job's own processes finds."""

from hostforensics.records.base import Count, Item, Record, Seconds
from hostforensics.records.text_kinds import ProcessName, Subject

# A process with less than this share of the largest of its name is a helper, and not a worker.
WORKER_SHARE = 1 / 8


class Running(Item):
    """The job's processes of one name at its peak, with their share of it.

    `workers` are those that started no other of that name, and `worker_bytes` is what they alone
    held.
    """

    name: ProcessName
    count: Count
    bytes: Count
    workers: Count = 0
    worker_bytes: Count = 0


class JobPeak(Record, tag="job_peak"):
    """The most that the job has held at once, with shared pages counted once. The last one holds.

    `most_bytes` bounds what may have fallen between two looks, and is None if nothing does.
    """

    peak_bytes: Count
    most_bytes: Count | None = None
    # When the peak was, and what ran then. Both are unknown if only the kernel's mark shows it.
    peak_t: Seconds | None = None
    running: list[Running] = []
    # Parts of the peak: mapped files, which the kernel can drop, and files in RAM that no process
    # had mapped.
    file_bytes: Count = 0
    tmpfs_bytes: Count = 0
    # The watch lasted until the job, or the recording, ended.
    is_final: bool = False
    # The command only launched its work: this process had just begun, and went on after it.
    left_running: ProcessName | None = None
    # Release 0.1.0 wrote the budget here, and not in `JobStart`.
    budget_bytes: Count | None = None


class JobStep(Record, tag="job_step"):
    """One of the job's largest processes, first seen at `t`. It is written again as it grows."""

    id: Count
    pid: Count
    name: ProcessName
    peak_bytes: Count
    seconds: Seconds
    subject: Subject | None = None
    # The most anonymous memory that it shared with no other process.
    own_bytes: Count = 0
    # The most private memory that it had asked for, touched or not.
    reserved_bytes: Count = 0
    # It started another process of its own name, as the parent of a pool does.
    is_parent: bool = False
    # The worker threads that its arguments asked for, and the most that it had beside its first.
    threads_asked: Count | None = None
    threads: Count = 0
    has_ended: bool = False
