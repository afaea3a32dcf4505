"""A log line about a GPU: it fell off the bus, or its driver failed."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import events as gpu_events
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.records.report.gpus import GpuEvent
from hostforensics.records.report.verdict import Severity

_WORDS: dict[str, tuple[Severity, str, str]] = {
    "gpu-off-bus": (
        "critical",
        "A GPU has fallen off the bus.",
        "This points at the hardware. Drain the host and reboot it.",
    ),
    "gpu-mismatch": (
        "critical",
        "The NVIDIA driver and its library have different versions (a mismatch).",
        "Reload the nvidia kernel modules, or reboot.",
    ),
    "gpu-driver-oom": (
        "info",
        "The NVIDIA driver failed to allocate memory.",
        (
            "These lines come in bursts, in successful runs too. They matter if a program failed"
            " then, or on a GPU with unified memory."
        ),
    ),
    "cuda-segfault": (
        "warning",
        "A program crashed inside the CUDA driver's library.",
        (
            "Check that the library matches the driver, and look for a use after free or after"
            " shutdown."
        ),
    ),
}


class GpuLogLine(Diagnosis):
    """`events` are all of one kind."""

    ids = tuple(_WORDS)
    rank = Rank.GPU_FAULT

    events: list[GpuEvent]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for kind, (severity, _, _) in _WORDS.items():
            if same := [each for each in gpu_events.of(measures) if each.kind == kind]:
                found = cls(same, name=kind, severity=severity)
                if (same[-1].seconds or 0) < 0:
                    found.severity = "warning" if severity == "critical" else "info"
                yield found

    def words(self) -> Words:
        _, title, advice = _WORDS[self.id]
        title, evidence = gpu_sentences.logged(title, self.events)
        return Words(title, [evidence], advice)
