"""Stage 4: recognise a message by its shape. Vendors backport, so never by kernel version."""

import re

import msgspec

from hostforensics.records.oom import Line

_N = r"\d{1,20}"
_REASON = (
    r"(?P<reason>(?:Memory cgroup out of memory|[Oo]ut of [Mm]emory|No available memory)"
    r"(?: \([\w ]+\))?)"
)
_ZONE = r"(?:Node (?P<node>\d{1,4}) )?(?P<zone>DMA32|DMA|Normal|HighMem|Movable|Device)"
_SUMMARY_KEY = (
    r"[Aa]ctive_anon|(?:in)?active_file|unevictable|slab_reclaimable|mapped|sec_pagetables"
    r"|kernel_misc_reclaimable|free|free_cma|dirty|Active"
)

# Kind, a string that every such line holds, and its shape. The first match wins. Patterns are
# searched for, so that a prefix which stage 2 does not know costs only its date.
_SHAPES = [
    (kind, hint, re.compile(pattern, re.DOTALL))
    for kind, hint, pattern in (
        ("row", "]", r"\[ *(?P<pid>\d{1,8})\]\s+(?P<columns>(?:-?\d{1,20}\s+){4,}.*)"),
        ("head", "total_vm", r"\[ *pid *\]\s+uid\s+tgid\s+total_vm(?P<columns>.*)"),
        ("invoked", "invoked oom", r"^(?P<name>.*?) ?invoked oom-killer(?P<rest>.*)"),
        ("summary", "oom-kill:", r"oom-kill: ?(?P<rest>(?:constraint|nodemask)=.*)"),
        (
            "killed", "Killed process",
            rf"(?:{_REASON}:\s+)?Killed process (?P<pid>\d{{1,8}})(?:,? UID (?P<uid>\d{{1,10}}),)?"
            r"(?: ?\((?P<rest>.*)|$)",
        ),
        (
            "chosen", "ill process",
            rf"{_REASON}:\s+[Kk]ill process (?P<pid>\d{{1,8}}) \((?P<rest>.*)",
        ),
        ("sharing", "sharing same", r"Kill process (?P<pid>\d{1,8}) \((?P<name>.*)\) sharing same"),
        ("reaped", "oom_reaper", r"oom_reaper: reaped process (?P<pid>\d{1,8}) \((?P<rest>.*)"),
        ("group", "are going to", r"Tasks in (?P<path>.*) are going to be killed"),
        ("skipped", "already exiting", r"OOM victim \d+ \(.*\) is already exiting"),
        ("skipped", "OOM request", r"OOM request ignored"),
        ("no-killable", "no killable", r"Out of memory and no killable processes"),
        ("panic", "Kernel panic", r"not syncing: (?:Out of memory|System is deadlocked on mem).*"),
        ("sysrq", "Manual OOM", r"Manual OOM execution"),
        (
            "allocation-failure", "page allocation",
            r"(?P<name>.{0,15}): page allocation (?:failure|stalls).{0,30}order:(?P<order>\d\d?)",
        ),
        (
            "task-in", "Task in ",
            r"Task in (?P<victim>/.*?)(?: killed as a result of limit of\s*(?P<limited>/.*)?|$)",
        ),
        ("cpuset", " cpuset=", r" cpuset=(?P<cpuset>.*) mems_allowed=(?P<nodes>[\d,-]+)"),
        (
            "thread", "omm: ",
            r"(?:PID|Pid): (?P<pid>\d{1,8}),? [Cc]omm: (?P<name>.*?) (?:Kdump: \w+ )?"
            r"(?:Not tainted|Tainted:.*?) +(?P<kernel>\d+\.\d+\S*)",
        ),
        (
            "counter", ": usage ",
            rf"(?P<name>memory\+swap|memory|swap|kmem): usage (?P<usage>{_N})kB,"
            rf"(?:\s+limit (?P<limit>{_N})kB)?(?:,\s+failcnt \d+)?",
        ),
        (
            "cgroup-stats", "cgroup stats for",
            r"Memory cgroup stats for\s+(?P<path>.*?)(?::(?P<rest>(?:\s|anon \d|cache \d).*|$)|$)",
        ),
        ("mem-info", "Mem-", r"Mem-[Ii]nfo:"),
        ("zone", " free:", rf"{_ZONE} free:(?P<rest>\d+kB.*)"),
        ("free-lists", "*", rf"{_ZONE}: (?P<rest>\d+\*\d+kB.*)"),
        ("node", "active_anon:", r"Node (?P<node>\d{1,4}) (?P<rest>active_anon:\d+kB.*)"),
        ("reserve", "lowmem_reserve", r"lowmem_reserve\[\]:(?P<rest>(?: +\d{1,15})+)"),
        ("hugepages", "hugepages_total=", r"Node \d+ (?P<rest>hugepages_total=.*)"),
        ("pages", ":", rf"(?:^|\s)(?P<rest>(?:{_SUMMARY_KEY}):\d+(?:\s+\w+:\d+)*)\s*(?:\w*:?)$"),
        (
            "page-count", " page",
            rf"(?P<count>{_N}) (?P<what>total pagecache pages|pages in swap cache"
            r"|pages (?:of )?RAM|pages reserved|reserved pages)",
        ),
        ("swap", " swap", rf"(?P<what>Free|Total) swap\s*[=:]\s*(?P<kib>-?{_N})kB"),
        ("slab-head", "slab info", r"Unreclaimable slab info"),
        ("slab", "KB", rf"^(?P<name>\S+)\s+{_N}KB\s+(?P<kib>{_N})KB\s*$"),
        (
            "allocation", " func:",
            r"^(?P<size>\d{1,9}(?:\.\d+)?) (?P<unit>[KMGT]?)i?B\s+\d+ (?P<site>\S+:\d+ .*func:\S+)",
        ),
        (
            "earlyoom", " process ",
            r"(?:[Ss]ending SIG(?:TERM|KILL) to|[Kk]illing) process (?P<pid>\d{1,8})"
            r'(?: uid (?P<uid>\d{1,10}))? "(?P<name>.{0,64}?)"(?P<rest>(?::| with signal).*)',
        ),
        (
            "earlyoom", "Killing process",
            r"Killing process '(?P<name>.{0,64})' with signal \d+, "
            r"pid: (?P<pid>\d{1,8})(?P<rest>.*)",
        ),
        ("earlyoom-state", "mem avail:", r"mem avail: +(?P<available>\d+) of +(?P<total>\d+) MiB"),
        ("earlyoom-dry-run", "dryrun", r"dryrun, not actually sending"),
        (
            "oomd", " due to ",
            r"(?:Killed|Marked) (?P<path>/.*?)(?: for killing)? due to (?P<why>(?:memory|swap).*)",
        ),
        (
            "xid", "Xid (",
            r"(?:NVRM|nvidia-nvswitch\d*): (?P<switch>S)?Xid "
            r"\((?:PCI:)?(?P<pci>[0-9a-fA-F:.]+)[^)]{0,40}\): "
            r"(?P<number>\d{1,6}),(?: pid=(?:(?P<pid>\d{1,8})|'<unknown>'),)?"
            r"(?: name=(?P<name>[^,]{0,32}),)?.*",
        ),
        (
            "gpu-uuid", "GPU at PCI",
            r"NVRM: GPU at PCI:(?P<pci>[0-9a-f:.]+): (?P<uuid>GPU-[0-9a-f-]+)",
        ),
        (
            "gpu-off-bus", "fallen off",
            r"(?:NVRM: )?(?:GPU (?:\S+ )?(?:GPU )?has )?fallen off the bus",
        ),
        (
            "gpu-mismatch", "API mismatch",
            r"NVRM: API mismatch: the client(?:.{0,80}?version [\d.]+\d)?",
        ),
        ("gpu-driver-oom", "NV_ERR_NO_MEMORY", r"NVRM: .{0,120}\[NV_ERR_NO_MEMORY\].{0,160}"),
        (
            "crash", "]: ",
            r"(?P<name>[^\[\]]{0,15})\[(?P<pid>\d{1,8})\]:? (?:segfault at|unhandled exception:)"
            r"(?:.{0,160}? in (?P<library>[^\s\[]{1,80})\[)?",
        ),
        (
            "vgpu-oom", "HAMI-core",
            r"HAMI-core ERROR.{0,120}?Device (?P<device>\d+) "
            r"OOM (?P<wanted>\d{1,18}) / (?P<limit>\d{1,18})",
        ),
        (
            "cuda-oom", "ut of memory",
            r"(?:CUDA|HIP) out of memory"
            r"(?:\. Tried to allocate (?P<wanted>[\d.]+ (?:[KMGT]iB|bytes))"
            r"(?:\.? \(?GPU (?P<device>\d+)(?: has a total capaci?ty of|;) "
            r"(?P<total>[\d.]+ [KMGT]iB)"
            r"(?:.{0,80}?(?:of which|;) (?P<free>[\d.]+ (?:[KMGT]iB|bytes))(?: is)? free)?)?)?"
            r"|(?:cudaMalloc failed|CUDA error|CUDA failed with error):? out of memory"
            r"|RESOURCE_EXHAUSTED: Out of memory",
        ),
        ("cuda-oom", "CUDA_ERROR", r"CUDA_ERROR_OUT_OF_MEMORY"),
        ("cuda-oom", "cudaError", r"cudaErrorMemoryAllocation"),
        ("cuda-oom", "CUBLAS", r"CUBLAS_STATUS_ALLOC_FAILED"),
        ("cuda-oom", "OOM when", r"OOM when allocating tensor"),
        ("echo", "OOM killer", r"killed by the OOM killer|kernel OOM killer killed"),
        ("echo", "systemd-oomd killed", r"systemd-oomd killed (?:\d+|some) process"),
        ("echo", "OOM", r"System OOM encountered|TaskOOM event|OOMKill(?:ed|ing)"),
        ("eviction", "low on resource", r"The node was low on resource: memory"),
        ("suppressed", "callbacks", r"oom_kill_process: (?P<count>\d+) callbacks suppressed"),
        (
            "hole", "",
            r"^\W{0,3}(?:\.{3,}|…|(?i:snip+|snipped|cut|truncated))\W{0,3}$|printk messages dropped"
            r"|^\W{1,3}.{0,40}(?i:snip|omitted|skipped|removed|truncated).{0,40}\W$"
            r"|Missed \d+ kernel messages|messages lost due to rate-limiting",
        ),
        ("stat", " ", rf"(?:^|\s)(?P<key>[a-z][a-z_0-9]{{2,40}}) (?P<value>{_N})\s*$"),
    )
]  # fmt: skip

# Kinds that only the kernel may say. From any other program they are an echo at most.
USER_SPACE_KINDS = frozenset(
    {"earlyoom", "earlyoom-state", "earlyoom-dry-run", "oomd", "echo", "eviction", "hole"}
    | {"cuda-oom", "vgpu-oom"}
)
# No real message is longer, and the bound keeps the patterns' cost linear in the input.
MAX_MESSAGE = 8192


class Fact(msgspec.Struct, gc=False):
    """A recognised message. `text` is the part that was recognised."""

    kind: str
    fields: dict[str, str]
    text: str
    line: Line


def recognise(line: Line) -> Fact | None:
    """Return what a message says, or None if it is none of our business."""
    text = line.text[:MAX_MESSAGE].rstrip()
    for kind, hint, pattern in _SHAPES:
        if hint in text and (match := pattern.search(text)):
            fields = {key: value for key, value in match.groupdict().items() if value is not None}
            if kind in USER_SPACE_KINDS or line.stamp.source in (None, "kernel"):
                return Fact(kind, fields, match[0], line)
            return Fact("echo", {}, match[0], line) if kind == "killed" else None
    return None


def spans(fact: Fact) -> dict[str, tuple[int, int]]:
    """Return where each field stands in a fact's text."""
    matches = (pattern.search(fact.text) for kind, _, pattern in _SHAPES if kind == fact.kind)
    match = next(filter(None, matches), None)
    return (
        {key: match.span(key) for key in fact.fields if key in match.re.groupindex} if match else {}
    )
