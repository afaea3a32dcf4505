"""An Xid in the kernel's log, with where it points and what NVIDIA advises to do at once."""

import collections
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import events as gpu_events
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import (
    sentence,
)
from hostforensics.parsers import xid
from hostforensics.records.report.gpus import GpuEvent
from hostforensics.records.report.verdict import Severity

# An Xid's advice is where it points, what to do at once, and what to do afterwards.
_XID_CAUSES: dict[xid.Blame, tuple[str, str]] = {
    "program": (
        "This usually points at the program, not the hardware.",
        "To find the fault, run the program under compute-sanitizer.",
    ),
    "hardware": ("This points at the hardware.", "If it recurs, have the card checked."),
    "driver": ("This points at the driver or the firmware.", "If it recurs, upgrade the driver."),
    "secondary": (
        "This follows from something else.",
        "Look for an earlier Xid or a killed process.",
    ),
    "unknown": ("", "Look the number up in NVIDIA's Xid catalogue."),
}
_XID_ACTIONS: dict[xid.Action, tuple[Severity, str]] = {
    "none": ("info", "The GPU can stay in use."),
    "restart-program": ("warning", "Restart the program that was hit; the GPU can stay in use."),
    "reset-later": ("warning", "Let the running work finish, and then reset the GPU."),
    "reset": ("critical", "Drain the host and reset the GPU."),
    "reboot": ("critical", "Drain the host and reboot it."),
    "unknown": ("warning", ""),
}
# These leave a memory row marked for replacement, which happens at the next reset.
_MENDED_BY_RESET = (63, 94)


class Xid(Diagnosis):
    """`events` all have one number and one action."""

    ids = ("gpu-xid", "gpu-sxid")
    rank = Rank.GPU_FAULT
    most = 8

    events: list[GpuEvent]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        kinds = collections.defaultdict(list)
        for each in gpu_events.of(measures):
            if each.xid is not None:
                kinds[each.kind, each.xid, gpu_events.action(each)].append(each)
        hardware_first = sorted(kinds.items(), key=lambda e: e[1][-1].points_at != "hardware")
        for (kind, _, action), same in hardware_first:
            severity, points_at = _XID_ACTIONS[action or "unknown"][0], same[-1].points_at
            if severity == "info" and points_at in ("hardware", "program"):
                severity = "warning"
            if (same[-1].seconds or 0) < 0:
                severity = "warning" if severity == "critical" else "info"
            yield cls(same, name=f"gpu-{kind}", severity=severity)

    def words(self) -> Words:
        event = self.events[-1]
        title = f"An NVSwitch reported SXid {event.xid}."
        advice = "Look the number up in NVIDIA's Fabric Manager guide."
        if event.kind == "xid":
            meaning = xid.meaning(event.xid or 0, event.text)
            user = (
                f" while {event.name or 'a process'} (pid {event.pid}) used it" if event.pid else ""
            )
            title = sentence(f"GPU {event.device} reported Xid {event.xid}{user}: {meaning.text}")
            cause, afterwards = _XID_CAUSES[meaning.points_at]
            later = "Reset it when that is convenient." if event.xid in _MENDED_BY_RESET else ""
            advice = " ".join(
                filter(None, (cause, _XID_ACTIONS[meaning.action][1], later, afterwards))
            )
        title, evidence = gpu_sentences.logged(title, self.events)
        return Words(title, [evidence], advice)
