"""The places of `--why` in words."""

from hostforensics.records.profiles import Method
from hostforensics.records.report import Report
from hostforensics.records.report.allocations import Allocation, Profiling
from hostforensics.util.units import percent, size

# How each note starts that a profiler leaves in place of its table.
_GAPS_OF_WHY = ("the code that", "the Python code", "the JavaScript code", "the JVM's classes")

METHODS: dict[Method, str] = {
    "memray": "memray's record of live blocks, with a sample of Python's small objects",
    "py-spy": (
        "py-spy's stacks, taken only while the process grew without pause. They show what ran then,"
        " so the place is likely"
    ),
    "class-histogram": "jcmd's histograms of live objects, which give classes and no lines",
    "heap-sampling": "V8's sample of live objects. The line is where the function begins",
}


def place(each: Allocation) -> str:
    """Return "`remember` (app.py:6)", or a class."""
    if each.type:
        return f"`{each.type}`"
    where = f"{each.file}:{each.line}" if each.file else f"line {each.line}"
    return f"`{each.function or '?'}` ({where})"


def named(each: Allocation) -> str:
    """Return the sentence that names the place."""
    amount = f"{size(each.bytes)}, {percent(each.share, 1)}"
    if each.type:
        return f"The memory was allocated as {place(each)} objects: {amount}."
    likely = "likely " * (each.method == "py-spy")
    return f"The memory was {likely}allocated in {place(each)}: {amount}."


def unanswered(report: Report) -> list[str]:
    """Return why `--why` has no code to show, and what would allow it."""
    return [
        f"--why could not see {each.what}: {each.why}. {each.remedy or ''}".rstrip()
        for each in report.not_measured
        if each.what.startswith(_GAPS_OF_WHY) and not report.allocations
    ][:1]


def cost(profiling: Profiling) -> str:
    """Return the sentences on the profiler's own memory."""
    added = size(profiling.added_bytes) if profiling.added_bytes else "nothing"
    tool = f" Its tool took up to {size(profiling.tool_bytes)} beside the job."
    return f"The profiler added {added} to the job's peak.{tool * bool(profiling.tool_bytes)}"
