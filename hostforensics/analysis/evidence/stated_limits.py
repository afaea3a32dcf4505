"""The pools that a text gives figures for, as they stood when one of its failures happened."""

from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.program_statements import ParsedMessage
from hostforensics.analysis.pools import Pool
from hostforensics.parsers.printout import Stated
from hostforensics.records.statements import CgroupMemory, HostMemory, Statement

_SIZES, _USES = ("limit_bytes", "allowed"), ("used_bytes", "count")
# Of these, a text often lists several, such as one for each container of a pod.
_MAY_BE_ANOTHERS = ("cgroup", "heap", "shm")
_CRASH_REPORT = "hs_err"


class StatedLimits:
    """The settings of a text that apply to one failure."""

    def __init__(self, measures: Measures, failure: ParsedMessage) -> None:
        self._measures, self._failure = measures, failure
        every = program_statements.said(measures)
        place = next(n for n, each in enumerate(every) if each.statement is failure.statement)
        above = [each for each in every[:place] if self._applies(each, is_above=True)]
        below = [each for each in every[place + 1 :] if self._applies(each, is_above=False)]
        # The nearest first. A crash report lists its figures below its message.
        own = [each for each in below if each.printout.reporter == _CRASH_REPORT]
        self._settings = sorted(
            [*own, *reversed(above), *below],
            key=lambda each: each.statement.file != failure.statement.file,
        )

    def _applies(self, setting: ParsedMessage, is_above: bool) -> bool:
        own, (failed, printout) = setting.statement, self._failure
        is_same_file = own.file == failed.file
        if setting.printout.reporter == _CRASH_REPORT:
            return is_same_file and printout.reporter in ("jvm", "libc")
        if "is_of_command" in own.figures:
            return is_same_file and own.run == failed.run
        if "is_from_here" in own.figures:
            return is_same_file and is_above
        # Another file's script or manifest may be of any program. A tool's output is of the host.
        is_of_file = "is_of_file" in own.figures or setting.printout.states in ("cgroup", "heap")
        return setting.printout.states is not None and (is_same_file or not is_of_file)

    def of(self, states: Stated) -> list[ParsedMessage]:
        """Return the settings that give figures of one thing, the nearest first."""
        return [each for each in self._settings if each.printout.states == states]

    def has(self, kind: str) -> bool:
        """Say whether a kind of setting applies."""
        return any(each.statement.kind == kind for each in self._settings)

    @property
    def is_of_the_moment(self) -> bool:
        """Whether the figures were read as the program failed, and not when it had gone."""
        return any(each.printout.reporter == _CRASH_REPORT for each in self._settings)

    def pool(self, states: Stated) -> Pool | None:
        """Return a limit, if the text states it. One without a size is stated to be unlimited."""
        found = self.of(states)
        used = next(filter(None, (_figure(each.statement, _USES) for each in found)), None)
        limits = [
            each
            for each in found
            if _figure(each.statement, _SIZES) or not _figure(each.statement, _USES)
        ]
        if states in _MAY_BE_ANOTHERS:
            limits = [each for each in limits if _figure(each.statement, _SIZES)]
            if len({_figure(each.statement, _SIZES) for each in limits}) != 1:
                return None
        if not limits:
            return None
        size, platform = _figure(limits[0].statement, _SIZES), limits[0].printout.platform
        return Pool(states, None, size, used, platform)  # type: ignore[arg-type]

    def used(self, states: Stated) -> int | None:
        """Return what the text gives as the use of a limit, or as a peak."""
        return next(filter(None, (_figure(e.statement, _USES) for e in self.of(states))), None)

    def container(self) -> Pool | None:
        """Return the limit of the text's one container, with its use if a tool showed that."""
        shown = program_statements.shown(self._measures, CgroupMemory)
        if len({each.workload for each in shown}) == 1:
            seen = (each.pool for each in seen_pools.cgroups(self._measures))
            if fullest := max(seen, key=lambda each: each.used or 0, default=None):
                return fullest if fullest.size else self.pool("cgroup")
        return self.pool("cgroup")

    def host(self) -> HostMemory | None:
        """Return the host as a pasted tool showed it, or else as a crash report sums it up."""
        if not program_statements.is_paste(self._measures):
            return None
        if (view := seen_pools.host(self._measures)) or not (lines := self.of("host")):
            return view
        figures = lines[0].statement.figures
        swap, free = figures.get("swap_bytes", 0), figures["free_bytes"]
        view = HostMemory(_CRASH_REPORT, figures["limit_bytes"], free, is_available_estimated=True)
        view.swap_total_bytes, view.swap_used_bytes = swap, swap - figures.get("free_swap_bytes", 0)
        return view if view.total_bytes else None


def _figure(statement: Statement, keys: tuple[str, ...]) -> int | None:
    return next((statement.figures[key] for key in keys if key in statement.figures), None)
