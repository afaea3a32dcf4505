"""Class histograms of a running JVM, by jcmd. Each one stops it for a full collection."""

import os
import shutil
import signal

from hostforensics.collectors import address_space
from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.source import Source
from hostforensics.domain import heaps
from hostforensics.parsers import class_histogram
from hostforensics.parsers.procfs import pid_status, smaps
from hostforensics.recorder.why import tools
from hostforensics.recorder.why.growth_steps import GrowthSteps, is_leap, step_bytes
from hostforensics.records.composition import Heap
from hostforensics.records.profiles import MOST_PLACES, Place

# jcmd is a JVM too, and starts slowly on a host that is short of CPU.
_JCMD_SECONDS = 60
_SMALL_JVM = ("-J-Xmx32m", "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1")
NOT_ATTACHABLE = "the JVM does not show that jcmd may attach to it"
_COUNTERS_SECONDS = 0.05
# Near its cap, this share of the cap is a step.
_NEAR_STEP_SHARE = 0.03
# The program's own classes are small beside the arrays that they hold, so a few are always listed.
_MOST_OWN_CLASSES = 4


class Jvm:
    """A JVM that jcmd takes class histograms of.

    It is due when its heap or its process has grown: the counters lag until a collection.
    """

    def __init__(self, source: Source, process: JobProcess, now: float) -> None:
        self._source, self._process = source, process
        self._began = now
        self._counters_file: bytes | None = None
        self._heap, self._read_at = Heap("jvm"), -_COUNTERS_SECONDS
        # The live objects had hardly grown at the last table.
        self._live_bytes, self.was_garbage = 0, False
        self._searches = self._retained_at_table = 0
        self._retained = GrowthSteps(now)

    def read_counters(self, now: float) -> None:
        """Bring its heap's figures up to date. They stay as they were once it has removed them."""
        if now - self._read_at >= _COUNTERS_SECONDS:
            # One that is just starting has not mapped its counters yet, and some never do.
            if not self._counters_file and now - self._began >= 2**self._searches / 20:
                self._searches += 1
                found = smaps.mappings(self._process.read("smaps") or b"")
                self._counters_file = smaps.counters_file(found)
            self._read_at = now
            heap = address_space.jvm_heap(self._source, self._process.pid, self._counters_file)
            self._heap = heap if heap.limit_bytes else self._heap

    def has_heap_grown(self, now: float) -> bool:
        """Say whether what has outlived its collections has risen by a step."""
        retained, cap = self._heap.retained_bytes or 0, self._heap.limit_bytes or 0
        is_near = retained >= heaps.NEAR_SHARE * cap > 0
        has_risen = is_near and retained >= self._retained.size + _NEAR_STEP_SHARE * cap
        # Garbage that was promoted may have set a mark that the live objects stay below.
        is_above_live = retained >= self._live_bytes + step_bytes(self._live_bytes)
        is_overdue = is_above_live and self._retained.has_waited(now)
        return has_risen or is_overdue or self._retained.is_due(now, retained)

    def note_table(self, live_bytes: int) -> None:
        """Take in the total of a histogram."""
        self.was_garbage = live_bytes < self._live_bytes + step_bytes(0)
        self._live_bytes = live_bytes

    @property
    def has_heap_leapt(self) -> bool:
        """Whether what has outlived its collections is far above that of the last table."""
        return is_leap(
            max(self._live_bytes, self._retained_at_table), self._heap.retained_bytes or 0
        )

    @property
    def is_attachable(self) -> bool:
        """Whether its counters say so. jcmd asks by SIGQUIT, of which another JVM may die."""
        return self._heap.is_attachable

    def jcmd(self, now: float) -> str:
        """Return the jcmd to ask with, and note that a table is taken."""
        if signal.SIGQUIT not in pid_status.signals(self._process.read("status"), b"SigCgt"):
            raise tools.ToolFailed(NOT_ATTACHABLE)
        self._retained_at_table = self._heap.retained_bytes or 0
        self._retained.taken(now, self._heap.retained_bytes or 0)
        beside = os.path.join(os.path.dirname(self._process.link("exe") or "/"), "jcmd")
        # Another user's process could name any program here.
        is_own = os.stat(self._source.path(self._process.folder)).st_uid == os.geteuid()
        if found := shutil.which("jcmd") or (is_own and shutil.which(beside)):
            return found
        raise tools.ToolStuck("jcmd is not installed")


def histogram(jcmd: str, pid: int) -> tuple[int, list[Place]]:
    """Return the bytes of all live objects, and the largest classes."""
    command = [jcmd, *_SMALL_JVM, str(pid), "GC.class_histogram"]
    if not (classes := class_histogram.parse(tools.run("jcmd", command, _JCMD_SECONDS))):
        raise tools.ToolFailed("jcmd printed no histogram")
    own = [each for each in classes[MOST_PLACES:] if class_histogram.is_of_program(each.type or "")]
    return sum(each.bytes for each in classes), classes[:MOST_PLACES] + own[:_MOST_OWN_CLASSES]
