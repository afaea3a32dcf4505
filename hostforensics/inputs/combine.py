"""Several inputs as one Recording: at most one with polls, and any number of logs and regions."""

from hostforensics.errors import HostforensicsError
from hostforensics.inputs import sar_samples
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import find_statements
from hostforensics.parsers.log import number_incidents
from hostforensics.records.base import Missing, Record
from hostforensics.records.gpu import VgpuPoll
from hostforensics.records.history import SarSample
from hostforensics.records.oom import Log


def has_polls(recording: Recording) -> bool:
    """Say whether an input shows a host's memory, and is more than a log or a region."""
    return recording.is_recorded or len(recording.polls) > 0


def combine(recordings: list[Recording]) -> Recording:
    """Return the input with polls, with the others' logs beside its own."""
    polled = [each for each in recordings if has_polls(each)]
    sampled = [each for each in polled if each.kind == "sar"]
    polled = [each for each in polled if each.kind != "sar"]
    if len(polled) > 1:
        raise HostforensicsError(
            "more than one input is a recording or a meminfo paste; give one at a time. "
            "For a timeline of pastes, put them in one file"
        )
    if len(recordings) == 1:
        return recordings[0]
    samples = [sample for each in recordings for sample in each.all(SarSample)]
    if sampled and not polled:
        polled = [sar_samples.recording(samples)]
    main = (polled or recordings)[0]
    others = [each for each in recordings if each is not main]
    if sampled and main.is_recorded:
        why = "a bundle has its own clock, and sar prints the host's local time"
        note = Missing(0, "the samples beside the bundle", why, "Give them to `report` alone.")
        main.records[Missing] = [*main.all(Missing), note]
    elif samples and main.kind == "meminfo":
        main.records[SarSample] = list(samples)
    if main.is_recorded:
        main.other_log = merged([each.log for each in others])
    else:
        main.log = merged([each.log for each in recordings])
    regions = [r for each in others for poll in each.all(VgpuPoll) for r in poll.regions]
    if regions:
        polls: list[Record] = [*main.all(VgpuPoll), VgpuPoll(0, regions)]
        main.records[VgpuPoll] = polls
    return main


def merged(logs: list[Log]) -> Log:
    """Return one log, in which a kill that several of them show counts once."""
    return Log(
        number_incidents.group([kill for log in logs for kill in log.kills]),
        [dump for log in logs for dump in log.unfinished],
        [event for log in logs for event in log.events],
        find_statements.merged(each for log in logs for each in log.statements),
        [each for log in logs for each in log.snapshots],
        [each for log in logs for each in log.skipped],
    )
