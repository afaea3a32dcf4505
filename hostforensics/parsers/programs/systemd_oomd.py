"""systemd-oomd, which kills a whole cgroup, and what the service manager says of its kills."""

import re

from hostforensics.parsers.message import Message, Policy, from_source, only
from hostforensics.records.text_kinds import TextKind

_FIGURES = only(
    r"(?:memory|swap)(?: used| pressure)?|\(\d+\) / total \(\d+\)|being(?: more than)?|[\d.]+%|>"
    r"|\b(?:and|for|with reclaim activity)\b|\d+(?:\.\d+)?(?:ms|s|min|h)\b"
)


def _reason(why: str, policy: Policy) -> str:
    if watched := re.match(r"(memory pressure for )(/.*?)( being.*|$)", why, re.DOTALL):
        return watched[1] + policy(TextKind.CGROUP, watched[2]) + _FIGURES(watched[3], policy)
    return _FIGURES(why, policy)


MESSAGES = [
    *from_source("systemd-oomd", [
        Message(
            "oomd", " due to ",
            r"(?:Killed|Marked) (?P<path>/.*?)(?: for killing)? due to (?P<why>(?:memory|swap).*)",
            {"path": TextKind.CGROUP, "why": _reason},
            anchors=("due to memory", "due to swap"), trouble="oom-kill", may_wrap=True,
        ),
        # It names only the cgroup that is watched, and is printed even if nothing is killed.
        Message(
            "oomd-rule", "conditions met",
            r"Rule '(?P<rule>.{0,255}?)' conditions met for cgroup (?P<path>/\S*?),?(?: |$)",
            {"rule": TextKind.FREE, "path": TextKind.CGROUP}, anchors=("met for cgroup",),
        ),
    ]),
    Message(
        "oomd-unit", "systemd-oomd killed",
        r"(?P<unit>[\w@.:\\-]{1,255}\.(?:service|scope|slice)): systemd-oomd killed (?:\d+|some)"
        r" process",
        {"unit": TextKind.CGROUP}, source="systemd", trouble="oom-kill",
    ),
    Message("echo", "systemd-oomd killed", r"systemd-oomd killed (?:\d+|some) process", rank=2),
]  # fmt: skip
