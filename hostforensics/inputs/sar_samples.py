"""sysstat's samples as a Recording, with a poll for each."""

from hostforensics.inputs import dataframes
from hostforensics.inputs.recording import USUAL_PAGE_SIZE, Recording
from hostforensics.records.history import SarSample
from hostforensics.records.poll import Poll
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation


def recording(samples: list[SarSample], origin: float = 0) -> Recording:
    """Return each sample once, in time order. Their `t` counts from the Unix time `origin`."""
    samples = sorted({each.t: each for each in samples}.values(), key=lambda each: each.t)
    first, stalled = samples[0].t, 0.0
    records: list[Observation] = [Host(0, origin + first, 0, USUAL_PAGE_SIZE), *samples]
    for n, (before, each) in enumerate(zip([samples[0], *samples], samples, strict=False)):
        poll = Poll(each.t - first, n, meminfo=each.meminfo)
        if each.stalled_percent is not None:
            # A poll has the kernel's running total, in microseconds.
            stalled += 1e4 * each.stalled_percent * (each.t - before.t)
            poll.pressure = {"memory_some": int(stalled)}
        records.append(poll)
    found = dataframes.build("sar", records)
    found.dated = all(each.clock != "undated" for each in samples)
    return found
