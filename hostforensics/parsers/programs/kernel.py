"""The Linux kernel: the report of its OOM killer, and its other lines about memory."""

import re

from hostforensics.parsers.log import dump, task_table, victims
from hostforensics.parsers.log.dump import Place, ReportLine
from hostforensics.parsers.message import NUMBER, PID, Message, Policy, from_source, only
from hostforensics.records.text_kinds import TextKind

_REASON = (
    r"(?P<reason>(?:Memory cgroup out of memory|[Oo]ut of [Mm]emory|No available memory)"
    r"(?: \([\w ]+\))?)"
)
_ZONE = r"(?:Node (?P<node>\d{1,4}) )?(?P<zone>DMA32|DMA|Normal|HighMem|Movable|Device)"
_SUMMARY_KEY = (
    r"[Aa]ctive_anon|(?:in)?active_file|unevictable|slab_reclaimable|mapped|sec_pagetables"
    r"|kernel_misc_reclaimable|free|free_cma|dirty|Active"
)
_KIB = r"(?<![\w()])[\w()]+: ?\d+[kK]B"
_ZONE_FIGURES = only(rf"^\d+kB|{_KIB}|pages_scanned:\d+|all_unreclaimable\? (?:yes|no)")
_COUNTERS = only(r"\b[A-Za-z_]\w*[: ]\d+(?=\s|$)")
_VICTIM_FIGURES = only(
    r"(?:total-vm|anon-rss|file-rss|shmem-rss|pgtables):\d+kB|UID[: ]\d+|oom_score_adj:-?\d+"
    r"|score \d+ or (?:sacrifice|a) child|\bnow\b"
)
_PANIC_REASONS = (
    r"Fatal exception|softlockup|Hard LOCKUP|hung_task|sysrq triggered crash|Attempted to kill init"
    r"|Fatal (?:local )?machine check|Fatal hardware error|NMI|stack-protector|panic_on_warn"
    r"|RCU Stall"
)
_SUMMARY_KINDS = dict.fromkeys(("cpuset", "oom_memcg", "task_memcg"), TextKind.CGROUP) | {
    "task": TextKind.PROCESS
}


def _victim(rest: str, policy: Policy) -> str:
    name = victims.name_in(rest)
    if name is None:
        return ""
    return f"{policy(TextKind.PROCESS, name)}){_VICTIM_FIGURES(rest[len(name) + 1 :], policy)}"


def _trigger(name: str, policy: Policy) -> str:
    return name and policy(TextKind.PROCESS, dump.trigger_name(name))


def _row(columns: str, policy: Policy) -> str:
    figures, name = task_table.split_name(columns)
    return figures + (name and policy(TextKind.PROCESS, name))


def _summary(rest: str, policy: Policy) -> str:
    pairs = []
    for key, value in dump.summary_fields(rest).items():
        if key in _SUMMARY_KINDS:
            value = policy(_SUMMARY_KINDS[key], value)
        else:
            value = "".join(re.findall(r"^ *(CONSTRAINT_[A-Z_]+|\(null\)|[\d,-]+)", value))
        is_first_of_victim = key == ("task_memcg" if "task_memcg=" in rest else "task")
        pairs += ["global_oom"] * (is_first_of_victim and ",global_oom" in rest)
        pairs.append(f"{key}={value}")
    if not re.search(r"\buid=", ",".join(pairs)):
        # The line was cut. A last key is taken for the one that was cut, and is dropped.
        pairs += ["global_oom"] * (",global_oom" in rest and "global_oom" not in pairs)
        pairs.append("pid=" if pairs and not pairs[-1].startswith("pid=") else "uid=")
    return ",".join(pairs) if len(pairs) > 1 else "constraint="


def _slab_cache(name: str, policy: Policy) -> str:
    """Before Linux 5.9 a cgroup has caches of its own, such as `dentry(71:build.service)`."""
    if own := re.fullmatch(r"([^(]*)\((\d+):(.*)\)", name):
        return f"{policy(TextKind.WORD, own[1])}({own[2]}:{policy(TextKind.CGROUP, own[3])})"
    return policy(TextKind.WORD, name)


def _counters(text: str, policy: Policy) -> str:
    """One record of the kernel's log can hold many lines of counters."""
    return " ".join(_COUNTERS(text, policy).split()).lstrip(",: ")


_REPORT: list[Message] = [
    ReportLine(
        "row", "]", rf"\[ *(?P<pid>{PID})\]\s+(?P<columns>(?:-?{NUMBER}\s+){{4,}}.*)",
        {"columns": _row}, place=Place.ROWS, anchors=(), may_wrap=True,
    ),
    ReportLine(
        "head", "total_vm", r"\[ *pid *\]\s+uid\s+tgid\s+total_vm(?P<columns>.*)",
        {"columns": only(r"\b(?:[a-z]+_\w+|rss|cpu|swapents|name)\b")},
        place=Place.HEAD, is_once=True, anchors=("tgid total_vm",), ending="name$",
    ),
    ReportLine(
        "invoked", "invoked oom",
        r"^(?P<name>.*?) ?invoked oom-killer(?P<rest>:? *(?:gfp_|order=).*|:? ?(?:g|gf|gfp)?$)",
        {
            "name": _trigger,
            "rest": only(
                r"gfp_mask=0x[0-9a-f]+(?:\([A-Z_|\d]*\))?|nodemask=(?:\(null\)|[\d-]+)"
                r"|(?:order|oomkilladj|oom_adj|oom_score_adj)=-?\d+"
            ),
        },
        place=Place.TRIGGER, fill=dump.invoked, is_evidence=True, anchors=("oom-kill",),
        ending=r"adj=-?\d+$",
    ),
    ReportLine(
        "summary", "oom-kill:", r"oom-kill: ?(?P<rest>(?:constraint|nodemask)=.*)",
        {"rest": _summary}, place=Place.SUMMARY, fill=dump.summary, is_evidence=True, is_once=True,
        ending=r"uid= *-?\d+$",
    ),
    ReportLine(
        "killed", "Killed process",
        rf"(?:{_REASON}:\s+)?Killed process (?P<pid>{PID})(?:,? UID (?P<uid>\d{{1,10}}),)?"
        r"(?: ?\((?P<rest>.*)|$)",
        {"reason": TextKind.WORD, "rest": _victim}, place=Place.KILLED, trouble="oom-kill",
        ending=r"file-rss:\d+kB(?:, shmem-rss:\d+kB(?:,.*adj:-?\d+)?)?$|\)\.?$",
    ),
    ReportLine(
        "chosen", "ill process", rf"{_REASON}:\s+[Kk]ill process (?P<pid>{PID}) \((?P<rest>.*)",
        {"reason": TextKind.WORD, "rest": _victim}, place=Place.CHOSEN, is_once=True, may_wrap=True,
    ),
    Message(
        "sharing", "sharing same",
        rf"Kill process (?P<pid>{PID}) \((?P<name>.*)\) sharing same", {"name": TextKind.PROCESS},
        anchors=("ill process",),
    ),
    Message(
        "reaped", "oom_reaper", rf"oom_reaper: reaped process (?P<pid>{PID}) \((?P<rest>.*)",
        {"rest": _victim}, may_wrap=True,
    ),
    Message(
        "group", "are going to", r"Tasks in (?P<path>.*) are going to be killed",
        {"path": TextKind.CGROUP}, anchors=(),
    ),
    Message(
        "skipped", "already exiting", r"OOM victim \d+ \((?P<name>.*)\) is already exiting",
        {"name": TextKind.PROCESS}, anchors=("OOM victim",),
    ),
    Message("skipped", "OOM request", r"OOM request ignored"),
    Message("no-killable", "no killable", r"Out of memory and no killable processes"),
    Message(
        "panic", "not syncing: ",
        r"not syncing: (?:Out of memory|System is deadlocked on mem(?:ory)?)(?P<rest>.*)",
        {"rest": only(r"(?:system-wide |compulsory )?panic_on_oom is \w+|and no killable \w+")},
        anchors=("syncing: Out of memory", "deadlocked on mem"), may_wrap=True,
    ),
    ReportLine(
        "sysrq", "Manual OOM", r"Manual OOM execution",
        place=Place.OPENING, fill=dump.sysrq, is_evidence=True, is_once=True,
    ),
    Message(
        "allocation-failure", "page allocation",
        r"(?P<name>.{0,15}): page allocation failure[:.,]\s*order:(?P<order>\d\d?)",
        {"name": TextKind.PROCESS},
    ),
    Message(
        "allocation-stall", "page allocation",
        r"(?P<name>.{0,15}): page allocation stalls? for "
        r"(?:(?P<seconds>\d{1,9}) secs|(?P<milliseconds>\d{1,12})ms)"
        r"(?:[:,]\s*order:(?P<order>\d\d?))?",
        {"name": TextKind.PROCESS},
    ),
    ReportLine(
        "task-in", "Task in ",
        r"Task in (?P<victim>/.*?)(?: killed as a result of limit of\s*(?P<limited>/.*)?|$)",
        {"victim": TextKind.CGROUP, "limited": TextKind.CGROUP},
        fill=dump.task_in, is_evidence=True, is_once=True, anchors=(), may_wrap=True,
    ),
    ReportLine(
        "cpuset", "cpuset=", r"(?:^| )cpuset=(?P<cpuset>.*) mems_allowed=(?P<nodes>[\d,-]+)",
        {"cpuset": TextKind.CGROUP},
        place=Place.TRIGGER, fill=dump.cpuset, is_plain=True, anchors=(),
    ),
    ReportLine(
        "thread", "omm: ",
        rf"(?:PID|Pid): (?P<pid>{PID}),? [Cc]omm: (?P<name>.*?) (?:Kdump: loaded )?"
        r"(?:Not tainted|Tainted:(?P<taint>.*?)) +(?P<kernel>\d+\.\d+\S*)",
        {"name": TextKind.PROCESS, "taint": only("[A-Z-]"), "kernel": TextKind.WORD},
        place=Place.TRIGGER, fill=dump.thread, is_plain=True, anchors=(),
    ),
    # A frame after a question mark is only left over on the stack.
    ReportLine(
        "cgroup-frame", "mem_cgroup_o",
        r"(?<!\? )\bmem_cgroup_(?:out_of_memory|oom_synchronize)(?:\.cold)?\+0x",
        place=Place.TRIGGER, fill=dump.cgroup_frame, is_plain=True, anchors=(),
    ),
    ReportLine(
        "counter", ": usage ",
        rf"(?P<name>memory\+swap|memory|swap|kmem): usage (?P<usage>{NUMBER})kB,"
        rf"(?:\s+limit (?P<limit>{NUMBER})kB)?(?:,\s+failcnt \d+)?",
        fill=dump.counter, is_evidence=True, anchors=("kB, failcnt",), may_wrap=True,
    ),
    ReportLine(
        "cgroup-stats", "cgroup stats for",
        r"Memory cgroup stats for\s+(?P<path>.*?)(?::(?P<rest>(?:\s|anon \d|cache \d).*|$)|$)",
        {"path": TextKind.CGROUP, "rest": only(rf"{_KIB}|\b[a-z][a-z_0-9]+ \d+\b")},
        fill=dump.cgroup_stats, anchors=(), may_wrap=True,
    ),
    ReportLine("mem-info", "Mem-", r"Mem-[Ii]nfo:", fill=dump.mem_info, is_once=True, anchors=()),
    ReportLine(
        "zone", " free:", rf"{_ZONE} free:(?P<rest>\d+kB.*)", {"rest": _ZONE_FIGURES},
        fill=dump.zone, is_evidence=True, anchors=(), may_wrap=True,
    ),
    ReportLine(
        "free-lists", "*", rf"{_ZONE}: (?P<rest>\d+\*\d+kB.*)",
        {"rest": only(r"\d+\*\d+kB(?: \([A-Z]+\))?|=(?: \d+kB)?")},
        fill=dump.free_lists, anchors=(), ending=r"= \d+kB$",
    ),
    ReportLine(
        "node", "active_anon:", r"Node (?P<node>\d{1,4}) (?P<rest>active_anon:\d+kB.*)",
        {"rest": _ZONE_FIGURES}, fill=dump.node, anchors=(), may_wrap=True,
    ),
    ReportLine(
        "reserve", "lowmem_reserve", r"lowmem_reserve\[\]:(?P<rest>(?: +\d{1,15})+)",
        fill=dump.reserve, is_plain=True, anchors=(),
    ),
    ReportLine(
        "hugepages", "hugepages_total=", r"Node \d+ hugepages_total=(?P<rest>.*)",
        {"rest": only(r"^\d+|hugepages_(?:free|surp|size)=\d+(?:kB)?")},
        fill=dump.hugepages, anchors=(), may_wrap=True,
    ),
    ReportLine(
        "pages", ":", rf"(?:^|\s)(?:{_SUMMARY_KEY}):\d+(?:\s+\w+:\d+)*\s*(?:\w*:?)$",
        whole_line=_counters, fill=dump.pages, anchors=(), may_wrap=True, rank=1,
    ),
    ReportLine(
        "page-count", " page",
        rf"(?P<count>{NUMBER}) (?P<what>total pagecache pages|pages in swap cache"
        r"|pages (?:of )?RAM|pages reserved|reserved pages)",
        fill=dump.page_count, anchors=(),
    ),
    ReportLine(
        "swap", " swap", rf"(?P<what>Free|Total) swap\s*[=:]\s*(?P<kib>-?{NUMBER})kB",
        fill=dump.swap, is_evidence=True, anchors=(),
    ),
    ReportLine("slab-head", "Unreclaimable slab", r"Unreclaimable slab info", fill=dump.mem_info),
    ReportLine(
        "slab", "KB", rf"^(?P<name>\S+)\s+{NUMBER}KB\s+(?P<kib>{NUMBER})KB\s*$",
        {"name": _slab_cache}, fill=dump.slab, is_plain=True, anchors=(),
    ),
    ReportLine(
        "allocation", " func:",
        r"^(?P<size>\d{1,9}(?:\.\d+)?) (?P<unit>K|M|G|T|)i?B\s+\d+ "
        r"(?P<site>\S+:\d+ (?:\[\S+\] )?func:\S+)",
        {"site": TextKind.WORD}, fill=dump.allocation, is_plain=True, anchors=(),
    ),
    ReportLine(
        "stat", " ", rf"(?:^|\s)[a-z][a-z_0-9]{{2,40}} {NUMBER}\s*$",
        whole_line=_counters, fill=dump.stat, is_plain=True, anchors=(), rank=4,
    ),
]  # fmt: skip
_OTHERS = [
    # Only a GPU's library is named. Any other may be a file of somebody else's process.
    Message(
        "crash", "]: ",
        rf"(?P<name>[^\[\]]{{0,15}})\[(?P<pid>{PID})\]:? (?:segfault at|unhandled exception:)"
        r"(?:(?P<where>.{0,160}?) in (?P<library>lib(?:cuda|nvidia)[^\s\[]{0,80})\[)?",
        {
            "name": TextKind.PROCESS,
            "where": only(r"\b(?:ip|sp|error|[0-9a-f]+)\b"),
            "library": TextKind.WORD,
        },
        anchors=(" in libcuda", " in libnvidia"),
    ),
    # A panic for lack of memory is part of a report, and is declared there.
    Message(
        "other-panic", "Kernel panic", r"Kernel panic - not syncing:(?P<reason>.*)",
        {"reason": only(_PANIC_REASONS)}, anchors=(), rank=1,
    ),
    # Linux 6.1 and later log a request that overcommit refuses. It matters only in a recording.
    Message(
        "commit-refused", "__vm_enough_memory", rf"__vm_enough_memory: pid: (?P<pid>{PID}),",
        anchors=(),
    ),
    # `zspages` in a report counts the pools of zswap and of zram, and these say which is in use.
    Message("zswap", "zswap: loaded", r"zswap: loaded using pool"),
    Message("zram", "detected capacity", r"zram\d+: detected capacity", anchors=("zram0: ",)),
    Message("zram", "on /dev/zram", r"Adding \d+k swap on /dev/zram\d+"),
    Message(
        "suppressed", "callbacks", r"oom_kill_process: (?P<count>\d+) callbacks suppressed",
        anchors=("oom_kill",),
    ),
]  # fmt: skip
# Where lines are missing: the kernel or a logger dropped them, or whoever pasted cut them out.
_HOLE = Message(
    "hole", "",
    r"^\W{0,3}(?:\.{3,}|…|(?i:snip+|snipped|cut|truncated))\W{0,3}$|printk messages dropped"
    r"|^\W{1,3}.{0,40}(?i:snip|omitted|skipped|removed|truncated).{0,40}\W$"
    r"|Missed \d+ kernel messages|messages lost due to rate-limiting",
    whole_line=lambda text, policy: "[...]", anchors=(), rank=3,
)  # fmt: skip
# Another program, such as node-problem-detector, quotes the kill. That is no second kill.
_QUOTED_KILL = Message(
    "echo", "Killed process", rf"Killed process {PID}(?:,? UID \d+,)? ?\(", rank=2
)

MESSAGES = [*from_source("kernel", _REPORT + _OTHERS), _HOLE, _QUOTED_KILL]
