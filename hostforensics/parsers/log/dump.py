"""Fill a Dump from the lines that the kernel prints before a kill."""

import dataclasses
import enum
import re
from collections.abc import Callable

from hostforensics.parsers.counters import UNLIMITED
from hostforensics.parsers.message import NAME_BYTES, Fields, Message
from hostforensics.records.oom import Counter, Dump, HugePool, Scope, Zone

_KIB_VALUES = re.compile(r"(?<![\w()])([\w()]+): ?(\d{1,15})[kK]B")
_PAGE_VALUES = re.compile(r"\b(\w+):(\d{1,15})\b")
_STAT_VALUES = re.compile(r"\b([a-z][a-z_0-9]+) (\d{1,18})\b")
_SUMMARY_KEYS = "constraint|nodemask|cpuset|mems_allowed|oom_memcg|task_memcg|task|pid|uid"
_SUMMARY_FIELD = re.compile(rf"(?:^|, ?)(?:({_SUMMARY_KEYS})=|global_oom(?=,|$))")
_CONSTRAINTS: dict[str, Scope] = {
    "CONSTRAINT_MEMCG": "cgroup",
    "CONSTRAINT_CPUSET": "cpuset",
    "CONSTRAINT_MEMORY_POLICY": "mempolicy",
}
_PAGE_COUNTS = {"total": "page_cache", "in": "swap_cache", "RAM": "ram", "reserved": "reserved"}


class Place(enum.IntEnum):
    """The parts of a report, in the order in which the kernel prints them."""

    OPENING = 0
    TRIGGER = 1
    STATE = 2
    HEAD = 3
    ROWS = 4
    SUMMARY = 5
    CHOSEN = 6
    KILLED = 7


@dataclasses.dataclass(eq=False, kw_only=True)
class ReportLine(Message):
    """A line of the OOM killer's report, with its place there and how it fills the dump."""

    place: Place = Place.STATE
    fill: Callable[[Dump, Fields], None] | None = None
    # So plain a shape that it counts only inside a report that is at its place already.
    is_plain: bool = False
    # A report has one such line, so a second starts the next report.
    is_once: bool = False
    is_evidence: bool = False


def _kib_values(text: str) -> dict[str, int]:
    return {key: int(value) << 10 for key, value in _KIB_VALUES.findall(text)}


def summary_fields(text: str) -> Fields:
    """Return the fields of an `oom-kill:` line. Paths, names and node lists may hold commas."""
    marks = list(_SUMMARY_FIELD.finditer(text))
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    fields = {
        mark[1]: text[mark.end() : end] for mark, end in zip(marks, ends, strict=False) if mark[1]
    }
    if marks and marks[-1][1] != "uid":
        fields.pop(marks[-1][1], None)  # The line was cut, perhaps inside this value.
    return fields


def trigger_name(text: str) -> str:
    """Return the name before "invoked oom-killer", without a prefix of no known shape."""
    is_too_long = len(re.sub(r"\\x..", "?", text)) > NAME_BYTES
    return "".join(text.split()[-1:]) if is_too_long else text


def invoked(dump: Dump, fields: Fields) -> None:
    dump.trigger_name = trigger_name(fields["name"]) or None
    if order := re.search(r"order=(-?\d\d?)", fields["rest"]):
        dump.order = int(order[1])
        dump.manual |= dump.order == -1


def thread(dump: Dump, fields: Fields) -> None:
    # Every stack trace has this line. It is ours only if it names the trigger.
    if (
        dump.trigger_pid is None
        and dump.trigger_name
        and (
            dump.trigger_name.endswith(fields["name"]) or fields["name"].endswith(dump.trigger_name)
        )
    ):
        dump.trigger_name, dump.trigger_pid = fields["name"], int(fields["pid"])
        dump.kernel = fields["kernel"]


def cpuset(dump: Dump, fields: Fields) -> None:
    dump.trigger_cpuset, dump.allowed_nodes = fields["cpuset"], fields["nodes"]


def summary(dump: Dump, fields: Fields) -> None:
    found = summary_fields(fields["rest"])
    dump.trigger_cpuset = found.get("cpuset", dump.trigger_cpuset)
    dump.allowed_nodes = found.get("mems_allowed", dump.allowed_nodes)
    dump.limited_cgroup = found.get("oom_memcg", dump.limited_cgroup)
    dump.victim_cgroup = found.get("task_memcg", dump.victim_cgroup)
    constraint = found.get("constraint", "")
    # Kernels around 5.0 print CONSTRAINT_NONE for a cgroup's OOM too.
    if "oom_memcg" in found:
        dump.scope = "cgroup"
    elif constraint in _CONSTRAINTS:
        dump.scope = _CONSTRAINTS[constraint]
    elif "global_oom" in fields["rest"]:
        dump.scope = "global"
    if dump.scope == "mempolicy" and found.get("nodemask", "(null)") != "(null)":
        dump.allowed_nodes = found["nodemask"]


def task_in(dump: Dump, fields: Fields) -> None:
    dump.scope, dump.victim_cgroup = "cgroup", fields["victim"]
    dump.limited_cgroup = fields.get("limited")


def cgroup_frame(dump: Dump, fields: Fields) -> None:
    dump.scope = "cgroup"


def counter(dump: Dump, fields: Fields) -> None:
    dump.scope = "cgroup"
    limit = int(fields.get("limit", UNLIMITED)) << 10
    usage = min(int(fields["usage"]) << 10, UNLIMITED)
    dump.counters[fields["name"]] = Counter(usage, limit if limit < UNLIMITED else None)


def cgroup_stats(dump: Dump, fields: Fields) -> None:
    dump.scope = "cgroup"
    if "rest" in fields:
        dump.limited_cgroup = dump.limited_cgroup or fields["path"]
    rest = fields.get("rest", "")
    # Up to Linux 5.2 each descendant has a line of its own, with its own charges alone.
    for key, value in _kib_values(rest).items():
        dump.cgroup_stat[key] = dump.cgroup_stat.get(key, 0) + value
    dump.cgroup_stat.update((key, int(value)) for key, value in _STAT_VALUES.findall(rest))


def stat(dump: Dump, fields: Fields) -> None:
    for key, value in _STAT_VALUES.findall(fields["text"]):
        dump.cgroup_stat[key] = int(value)


def mem_info(dump: Dump, fields: Fields) -> None:
    if dump.scope == "unknown":
        dump.scope = "global"


def pages(dump: Dump, fields: Fields) -> None:
    mem_info(dump, fields)
    for key, value in _PAGE_VALUES.findall(fields["text"]):
        dump.pages.setdefault(key.lower(), int(value))


def _find_zone(dump: Dump, fields: Fields) -> Zone:
    number = int(fields.get("node", 0))
    for known in dump.zones[-64:]:
        if (known.node, known.name) == (number, fields["zone"]):
            return known
    dump.zones.append(Zone(number, fields["zone"]))
    return dump.zones[-1]


def zone(dump: Dump, fields: Fields) -> None:
    mem_info(dump, fields)
    _find_zone(dump, fields).bytes = _kib_values("free:" + fields["rest"])


def free_lists(dump: Dump, fields: Fields) -> None:
    blocks = re.findall(r"(\d{1,15})\*(\d{1,9})kB", fields["rest"])
    if blocks and int(blocks[0][1]) in (4, 8, 16, 32, 64, 256):
        dump.smallest_block_bytes = int(blocks[0][1]) << 10
        if "=" in fields["rest"]:
            _find_zone(dump, fields).free_blocks = [int(count) for count, _ in blocks]


def reserve(dump: Dump, fields: Fields) -> None:
    if dump.zones:
        dump.zones[-1].reserve_pages = [int(count) for count in fields["rest"].split()]


def node(dump: Dump, fields: Fields) -> None:
    dump.node_bytes[int(fields["node"])] = _kib_values(fields["rest"])


def hugepages(dump: Dump, fields: Fields) -> None:
    if pool := re.match(r"(\d{1,9}) \w+free=(\d{1,9}) .*size=(\d{1,9})kB", fields["rest"]):
        total, free, kib = map(int, pool.groups())
        dump.hugetlb_bytes = (dump.hugetlb_bytes or 0) + (total * kib << 10)
        dump.hugetlb_free_bytes = (dump.hugetlb_free_bytes or 0) + (free * kib << 10)
        had, had_free = dump.huge_pools.get(kib << 10, (0, 0))
        dump.huge_pools[kib << 10] = HugePool(
            had + (total * kib << 10), had_free + (free * kib << 10)
        )


def page_count(dump: Dump, fields: Fields) -> None:
    key = next(_PAGE_COUNTS[word] for word in fields["what"].split() if word in _PAGE_COUNTS)
    dump.pages[key] = min(int(fields["count"]), 2**44)


def swap(dump: Dump, fields: Fields) -> None:
    dump.swap_bytes[fields["what"].lower()] = min(max(int(fields["kib"]), 0) << 10, UNLIMITED)


def slab(dump: Dump, fields: Fields) -> None:
    dump.slab_bytes[fields["name"]] = min(int(fields["kib"]) << 10, UNLIMITED)


def allocation(dump: Dump, fields: Fields) -> None:
    scale = 1024 ** " KMGT".index(fields["unit"] or " ")
    dump.allocation_bytes[fields["site"]] = min(int(float(fields["size"]) * scale), UNLIMITED)


def sysrq(dump: Dump, fields: Fields) -> None:
    dump.manual = True
