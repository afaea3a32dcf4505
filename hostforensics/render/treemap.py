"""The boxes of the treemap: the ledger's buckets, and the holders inside them."""

from typing import TypedDict

from hostforensics.analysis.wording.terms import BUCKETS, describe_hidden, describe_shmem
from hostforensics.records.report import Memory
from hostforensics.util.units import size


class Box(TypedDict):
    """`area` is less than the size in `label` only where the parts of a bucket overlap."""

    id: str
    parent: str
    bucket: str
    label: str
    size: str
    area: int


def boxes(memory: Memory) -> list[Box]:
    """Return a box for each bucket that has a size, and for each of its known parts."""
    parts = {
        "anon": [(each.name, each.bytes) for each in memory.anon_by_name],
        "shmem": [(describe_shmem(each), each.bytes) for each in memory.shmem_holders],
        "unaccounted": [(describe_hidden(each), each.bytes) for each in memory.unaccounted_holders],
        "page_tables": [(each.name, each.bytes) for each in memory.page_tables],
    }
    found = []
    for name, count in memory.buckets.items():
        if count is None or count <= 0:
            continue
        found.append(
            Box(
                id=name,
                parent="",
                bucket=name,
                label=BUCKETS[name].label,
                size=size(count),
                area=count,
            )
        )
        inside = parts.get(name, [])
        whole = max(sum(each for _, each in inside), count)
        found += [
            Box(
                id=f"{name}/{index}",
                parent=name,
                bucket=name,
                label=label,
                size=size(each),
                area=each * count // whole,
            )
            for index, (label, each) in enumerate(inside)
        ]
    return found
