"""The parts of a process by name, and the tool to reach for next."""

from msgspec.structs import replace

from hostforensics.analysis.wording import holders, remedies
from hostforensics.records.report.processes import InsidePart, ProcessInside
from hostforensics.util.units import plural, size

PARTS: dict[InsidePart, str] = {
    "heap": "the runtime's heap",
    "malloc": "malloc's heap",
    "arenas": "malloc's arenas",
    "stacks": "thread stacks",
    "other_anon": "other anonymous memory",
    "files": "mapped files",
    "shared": "shared memory",
}
_HEAPS = {"jvm": "the Java heap", "node": "V8's heap"}
# For a bundle that does not give a process's language.
_PYTHONS = ("python", "pypy", "pytest", "gunicorn", "uvicorn", "celery", "ipython", "pt_")
# With these, glibc gives freed blocks back at once, and threads share one arena.
MALLOC_RERUN = (
    "malloc may be keeping freed memory. To decide, record it again with `MALLOC_ARENA_MAX=1"
    " MALLOC_MMAP_THRESHOLD_=8192`, and `compare` the two: if the peak falls, it is no leak."
)
_WHY = f"To name the code, run it under `{remedies.RECORD_WHY}`."
_HEAPTRACK = "`heaptrack -o profile COMMAND`, and read it with `heaptrack_print profile.*`"


def name(process: ProcessInside, part: InsidePart) -> str:
    """Return what a part is called in this process."""
    runtime = process.heap.runtime if process.heap else None
    if part == "heap" and runtime:
        return _HEAPS[runtime]
    if part == "other_anon" and runtime:
        likely = "direct buffers" if runtime == "jvm" else "Buffers"
        return f"large blocks outside the heap, likely {likely}"
    if part == "heap" and process.language == "go":
        return "Go's heap"
    if part == "other_anon" and not _is_python(process):
        return "anonymous memory (large malloc or mmap blocks)"
    return PARTS[part]


def heap(process: ProcessInside) -> str | None:
    """Return a sentence on the runtime's heap against its limit."""
    found = process.heap
    if not (found and found.limit_bytes):
        return None
    return f"Its heap reached {size(found.peak_bytes)}, of a limit of {size(found.limit_bytes)}."


def with_advice(process: ProcessInside) -> ProcessInside:
    """Return a process with its advice."""
    return replace(process, advice=advice(process))


def advice(process: ProcessInside) -> str:
    """Return what to use next on the part that grew, or else on the largest."""
    if not process.is_mostly_huge_pages:
        return _for_part(process)
    hint = f"{holders.huge_pages(process.huge_page_bytes)} {holders.WITHOUT_HUGE_PAGES}"
    return f"{_for_part(process)} {hint}".strip()


def _for_part(process: ProcessInside) -> str:
    part, pid = process.grew or process.largest_part, process.pid
    runtime = process.heap.runtime if process.heap else None
    why = "" if process.is_profiled else _WHY
    if part == "heap" and runtime == "node":
        return f"{why} `--heapsnapshot-signal=SIGUSR2` allows a heap snapshot.".strip()
    if part == "heap" and runtime:
        why = why and f"To name the classes, run `hostforensics collect --why --pid {pid}`. "
        return f"{why}A heap dump shows what holds the objects: `jcmd {pid} GC.heap_dump FILE`."
    if part == "stacks":
        dump = f"`jcmd {pid} Thread.print`" if runtime == "jvm" else f"`ps -L -p {pid}`"
        return f"It has {plural(process.threads, 'thread')}. See who starts them: {dump}."
    if part == "files":
        return f"The kernel can drop these pages when it must. `pmap -x {pid}` names the files."
    if part == "shared":
        return f"`pmap -x {pid}` names the segments. They stay until they are removed."
    if _is_python(process) and process.is_profiled:
        return ""  # Its tables show whether live blocks are what grew.
    rerun = f" {MALLOC_RERUN}" if part in ("malloc", "arenas") else ""
    return _profiler(process, part, runtime) + rerun


def _is_python(process: ProcessInside) -> bool:
    return process.language == "python" or process.name.startswith(_PYTHONS)


def _profiler(process: ProcessInside, part: InsidePart, runtime: str | None) -> str:
    if runtime == "jvm" and part == "other_anon":
        return (
            "`-XX:MaxDirectMemorySize` caps direct buffers. To confirm them, start it with"
            " `-XX:NativeMemoryTracking=summary`: `jcmd PID VM.native_memory` has them as Other."
        )
    if runtime == "jvm":
        return (
            "Small direct buffers come from malloc too, and `-XX:NativeMemoryTracking=summary`"
            " counts those. For a native library's calls, run it under heaptrack."
        )
    if runtime == "node":
        return (
            "`process.memoryUsage()` counts Buffers as arrayBuffers. For an addon's calls of"
            " malloc, run it under heaptrack."
        )
    if _is_python(process):
        return _WHY
    if process.language == "go" and part not in ("malloc", "arenas"):
        return (
            "To name the code, serve net/http/pprof in it, and run `go tool pprof -top"
            " http://localhost:6060/debug/pprof/heap`."
        )
    return f"To name the code, run {_HEAPTRACK}."
