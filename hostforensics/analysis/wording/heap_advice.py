"""What the room beside a full heap means for its cure."""

from hostforensics.analysis.diagnosis import Words
from hostforensics.analysis.facts import HeapRoom
from hostforensics.analysis.wording import settings
from hostforensics.analysis.wording.terms import capitalised, first_clause
from hostforensics.parsers.cgroup_path import owner
from hostforensics.util.units import size


def added(words: Words, kind: str, heap: HeapRoom) -> Words:
    """Return a program's words on its heap, with what the recording shows in their place."""
    room, said = heap.room, first_clause(words.title)
    where = str(owner(room.cgroup, room.workload)) if room.cgroup else "the host"
    if heap.heap_bytes and size(heap.heap_bytes) not in said:
        said += f" at {size(heap.heap_bytes)}"
    whole = f"{'Its limit' if room.cgroup else 'Its RAM'} is {size(room.whole_bytes)}"
    evidence = [f"{capitalised(where)} had {size(room.spare_bytes)} to spare. {whole}."]
    if heap.is_full:
        first = "Add RAM, or stop what else holds it"
        if room.cgroup:
            first = f"Raise that limit ({settings.of('cgroup', room.cgroup, 2 * room.whole_bytes)})"
        return Words(
            f"{said}, but {where} was full too, so a larger heap alone will not help.",
            evidence,
            f"{first}, and only then the heap: by itself, a larger heap ends in an OOM kill. Or"
            " make the program keep less.",
        )
    advice = words.advice
    if heap.larger_bytes and ("heap", kind) in settings.SETTINGS:
        advice = f"Try {settings.on('heap', kind, heap.larger_bytes, round_up=False)}. {advice}"
    return Words(
        f"{said}, while {where} had {size(room.spare_bytes)} to spare, so its cap can be raised.",
        evidence,
        advice,
    )
