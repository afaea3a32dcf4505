"""A program found its GPU full. PyTorch's figures tell whose memory it was, or fragmentation."""

import math
from collections.abc import Iterator
from typing import Literal

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import failure_sentences
from hostforensics.util.units import GIB

Why = Literal["too-large", "capped", "neighbour", "outside", "fragmented", "large", "full"]

# CUDA's context and kernels take up to about this much, and PyTorch does not count them.
_CONTEXT_BYTES = 1.5 * GIB
# Some memory is always cached or lost. Below this share of the card, freeing it buys one more step.
_WORTH_FREEING_SHARE = 0.1
# With tensors and the request at this share of the card, the work itself is too large for it.
_FULL_SHARE = 0.75
_SMALLER = "Use a smaller batch, a lower precision, gradient checkpointing or a quantized model."
_WORDS: dict[Why, tuple[str, str]] = {
    "too-large": (
        "One request for {requested} was larger than the whole card, of {limit}.",
        "Check that tensor's shape: attention grows with the square of the length. Lower the"
        " batch size, or use shorter inputs.",
    ),
    "capped": (
        "The card had room, but the process is allowed only {allowed} of it.",
        "Raise the share in torch.cuda.set_per_process_memory_fraction, or use a smaller batch.",
    ),
    "neighbour": (
        "Another process held {neighbour} of the card's {limit}, and this one only {own}.",
        "See what the other process is with `nvidia-smi`, and stop it or move to another card with"
        " CUDA_VISIBLE_DEVICES.",
    ),
    "outside": (
        "Its tensors took only {used} of {limit}. Much of the rest was held outside PyTorch, most"
        " likely by another process.",
        "See who holds the card with `nvidia-smi`. If it is this process alone, look for another"
        " framework in it, such as TensorFlow or JAX, which takes most of a card as it starts.",
    ),
    "fragmented": (
        "Its cache was fragmented: {cached} was reserved but unused, yet had no piece of"
        " {requested}.",
        "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, so that those pieces can be joined.",
    ),
    "large": (
        "Its tensors took only {used} of {limit}, but it asked for {requested} at once.",
        "Check that tensor's shape. Lower the batch size, or use smaller inputs.",
    ),
    "full": (
        "The card was truly full: its own tensors took {used} of {limit}, and it asked for"
        " {requested} more.",
        f"{_SMALLER} The hint about fragmentation in its message does not apply here.",
    ),
}


class GpuOutOfMemory(Diagnosis):
    """`why` is known only where the message has PyTorch's figures."""

    ids = ("cuda-oom", "vgpu-oom")
    rank = Rank.REFUSAL
    most = 3

    failure: ClassifiedFailure
    count: int
    why: Why | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        # A refused quota makes the program report a full device too.
        said = sorted(
            failures.by_kind(measures, "gpu"), key=lambda e: e[0].printout.kind != "vgpu-oom"
        )
        for failure, count in said:
            severity, sign = failures.sign(measures, failure)
            is_quota = failure.printout.kind == "vgpu-oom"
            yield cls(
                failure,
                count,
                _why(failure.statement.figures),
                name="vgpu-oom" if is_quota else None,
                severity=severity,
                sign=sign,
            )

    def words(self) -> Words:
        statement, printout, *_ = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        title, advice = _WORDS[self.why] if self.why else ("", words.advice)
        return failure_sentences.extended(
            words._replace(advice=advice),
            "".join(failure_sentences.filled([title], statement)),
            "This is no OOM kill, and says nothing about the host's RAM.",
        )


def _why(figures: dict[str, int]) -> Why | None:
    is_of_a_card = "device" in figures
    if is_of_a_card and figures.get("requested_bytes", 0) > figures.get("limit_bytes", math.inf):
        return "too-large"
    try:
        requested, total, free, used, cached = (
            figures[f"{name}_bytes"] for name in ("requested", "limit", "free", "used", "cached")
        )
    except KeyError:
        return None
    if requested <= free and used + cached + requested > figures.get("allowed_bytes", total):
        return "capped"
    outside = total - free - used - cached - _CONTEXT_BYTES
    neighbour = figures.get("neighbour_bytes", 0)
    spare = max(outside, neighbour, cached)
    if spare >= _WORTH_FREEING_SHARE * total and spare + free >= requested:
        if spare == cached:
            return "fragmented"
        return "neighbour" if 2 * neighbour >= spare else "outside"
    if used + requested < _FULL_SHARE * total:
        return None
    return "large" if requested > used else "full"
