"""The parts of a process by name, and the tool to reach for next."""

from msgspec.structs import replace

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
_PYTHONS = ("python", "pypy", "pytest", "gunicorn", "uvicorn", "celery", "ipython", "pt_")
# From this many arenas, what each keeps after a free can add up to much.
_MANY_ARENAS = 4


def name(process: ProcessInside, part: InsidePart) -> str:
    """Return what a part is called in this process."""
    runtime = process.heap.runtime if process.heap else None
    if part == "heap" and runtime:
        return _HEAPS[runtime]
    if part == "other_anon" and runtime:
        likely = "direct buffers" if runtime == "jvm" else "Buffers"
        return f"large blocks outside the heap, likely {likely}"
    if part == "other_anon" and not process.name.startswith(_PYTHONS):
        return "other anonymous memory, such as malloc's large blocks"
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
    part, pid = process.grew or process.largest_part, process.pid
    runtime = process.heap.runtime if process.heap else None
    if part == "heap" and runtime == "node":
        return "Take a heap snapshot: start it with `--heapsnapshot-signal=SIGUSR2`, and send that."
    if part == "heap":
        return f"Take a heap dump, `jcmd {pid} GC.heap_dump FILE`, and see what holds the objects."
    if part == "stacks":
        dump = f"`jcmd {pid} Thread.print`" if runtime == "jvm" else f"`ps -L -p {pid}`"
        return f"It has {plural(process.threads, 'thread')}. See who starts them: {dump}."
    if part == "files":
        return f"The kernel can drop these pages when it must. `pmap -x {pid}` names the files."
    if part == "shared":
        return f"`pmap -x {pid}` names the segments. They stay until they are removed."
    arenas = ""
    if part == "arenas" and process.arenas >= _MANY_ARENAS:
        arenas = (
            f"Try `MALLOC_ARENA_MAX=2`: each of its {process.arenas} arenas keeps free memory. "
        )
    return arenas + _profiler(process, part, runtime)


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
    if process.name.startswith(_PYTHONS):
        return "Run it under memray, `memray run --native`, to see which code allocates."
    return "Run it under heaptrack to see which code allocates."
