"""earlyoom or systemd-oomd found memory short and set out to kill, but the log shows no death."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording.terms import lines_like
from hostforensics.records.oom import LogEvent
from hostforensics.records.session import JobEnd

_SHORT = Claim("host", "measured")
_WORDS = {
    "earlyoom-failure": (
        _SHORT,
        "Memory fell to earlyoom's threshold, but its signal failed, so it killed nobody.",
        "If it was not permitted, give earlyoom CAP_KILL, as its own unit does. If its timer"
        " expired, the process ignored SIGTERM or was slow to exit.",
    ),
    "earlyoom-dry-run": (
        _SHORT,
        "Memory fell to earlyoom's threshold, but it runs with --dryrun, so it killed nobody.",
        "Leave out --dryrun if it should act.",
    ),
    "oomd-rule": (
        UNKNOWN,
        "A rule of systemd-oomd was met, but the text does not show that anything was killed.",
        "Only the service manager names a victim: `journalctl -g 'systemd-oomd killed'`.",
    ),
}


class KillerHeldBack(Diagnosis):
    """`events` are the killer's lines, all of one kind."""

    ids = ("killer-held-back",)
    rank = Rank.STRAIN

    events: list[LogEvent]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        killers = {case.logged.killer for case in gather.cases(measures)}
        for kind, (claim, _, _) in _WORDS.items():
            has_killed = ("systemd-oomd" if kind == "oomd-rule" else "earlyoom") in killers
            if (events := measures.logged(kind)) and not has_killed:
                has_command = measures.recording.last(JobEnd) is not None
                yield cls(events, sign=Sign(Event.STALLED, claim), is_next_door=has_command)

    def words(self) -> Words:
        _, title, advice = _WORDS[self.events[0].kind]
        return Words(title, [lines_like(self.events)], advice)
