"""What differs between hosts: their facts, their buckets and their programs."""

import statistics
from collections.abc import Callable, Iterable

from hostforensics.compare.tolerance import Tolerance
from hostforensics.domain.process_kinds import OURS
from hostforensics.records.comparison import Amount, Difference, Fact, Holdings, Run
from hostforensics.records.report.source import Source

# A report cuts `anon_by_name` and `processes_by_name` at these lengths.
_ANON_ROWS, _GROUP_ROWS = 10, 25
# Equal machines differ by up to this share in MemTotal, with what firmware and kernel reserve.
_SAME_SIZE_SHARE = 0.02


def facts(baselines: list[Run], new: Run) -> list[Fact]:
    """Return each fact of the hosts, the weightiest first."""
    old, now = list(map(_facts, baselines)), _facts(new)
    found = []
    for name in dict.fromkeys(name for each in (now, *old) for name in each):
        values: list[int | str] = []
        for value in (each.get(name) for each in old):
            if value is not None and all(_differ(name, value, each) for each in values):
                values.append(value)
        fact = Fact(name, values, now.get(name))
        if values and fact.new is not None:
            fact.differs = any(_differ(name, each, fact.new) for each in values)
        found.append(fact)
    return found


def _facts(run: Run) -> dict[str, int | str | None]:
    source = run.source or Source("")
    return {
        "kernel": source.kernel,
        "ram_bytes": run.memory.total_bytes if run.memory else None,
        "swap_bytes": _swap_bytes(run),
        "cpus": source.cpus,
        "page_size": source.page_size,
        "cgroup_version": source.cgroup_version,
        **dict(sorted(source.settings.items())),
    }


def _swap_bytes(run: Run) -> int | None:
    if run.swap:
        return sum(each.size_bytes or 0 for each in run.swap) or None
    # A meminfo that is not whole has no `unaccounted`, and may have lost its swap too.
    is_whole = run.memory and run.memory.buckets.get("unaccounted") is not None
    return 0 if is_whole and run.swap is not None else None


def _differ(name: str, one: int | str, other: int | str) -> bool:
    if name.endswith("_bytes") and isinstance(one, int) and isinstance(other, int):
        return abs(one - other) > _SAME_SIZE_SHARE * max(one, other)
    return one != other


def groups(run: Run) -> dict[str, int]:
    """Return the summed RSS of each program, but for our own."""
    found = (each for each in run.processes_by_name if each.name not in OURS)
    return {each.name or "": each.peak_rss_bytes for each in found}


def lists_every_program(run: Run) -> bool:
    """Say whether a program that a run's `groups` lack did not run."""
    return sees_every_process(run) and 0 < len(run.processes_by_name) < _GROUP_ROWS


def sees_every_process(run: Run) -> bool:
    """Say whether neither a container nor `hidepid` hid any process."""
    return bool(run.source and (run.source.view == "host" or run.source.kind == "sos"))


def holdings(baselines: list[Run], new: Run, least_bytes: int, has_names: bool) -> Holdings:
    """Return the buckets, and the programs if their names can be matched.

    No relative tolerance applies, since it would hide the largest differences behind small ones.
    """
    runs, tolerance = [*baselines, new], Tolerance(0, least_bytes)

    def ranked(names: Iterable[str], amount: Callable[[Run, str], Amount]) -> list[Difference]:
        found = (
            _difference(
                name, [amount(run, name) for run in baselines], amount(new, name), tolerance
            )
            for name in sorted(set(names))
        )
        return sorted(
            (each for each in found if each.baseline.most_bytes or each.new.most_bytes),
            key=lambda each: (not each.differs, -weight(each)),
        )

    buckets = (name for run in runs if run.memory for name in run.memory.buckets if name != "free")
    programs = (name for run in runs for name in (*_anon(run), *groups(run)) if name not in OURS)
    return Holdings(ranked(buckets, _bucket), ranked(programs, _program) if has_names else [])


def weight(difference: Difference) -> int:
    """Return the bytes that a difference is ranked by."""
    if difference.more_bytes is None:
        return max(difference.baseline.most_bytes or 0, difference.new.most_bytes or 0)
    return abs(difference.more_bytes)


def _anon(run: Run) -> dict[str, int]:
    return {each.name: each.bytes for each in run.memory.anon_by_name} if run.memory else {}


def _bucket(run: Run, name: str) -> Amount:
    count = run.memory.buckets.get(name) if run.memory else None
    if count and name == "anon":
        count = max(count - sum(held for each, held in _anon(run).items() if each in OURS), 0)
    return Amount(count, count)


def _program(run: Run, name: str) -> Amount:
    listed, rss = _anon(run), groups(run).get(name)
    if name in listed:
        return Amount(listed[name], listed[name])
    if rss is None and lists_every_program(run):
        return Amount(0, 0, is_absent=True)
    if not (run.memory and listed):
        return Amount(None, None)
    bounds = [rss]
    if sees_every_process(run):
        bounds.append(min(listed.values()) if len(listed) >= _ANON_ROWS else 0)
        if rss is None:
            bounds += [each.peak_rss_bytes for each in run.processes_by_name]
    elif (anon := run.memory.buckets.get("anon")) is not None:
        bounds.append(max(anon - sum(listed.values()), 0))
    most = min((each for each in bounds if each is not None), default=None)
    return Amount(0 if most == 0 else None, most)


def _difference(name: str, old: list[Amount], new: Amount, tolerance: Tolerance) -> Difference:
    """A difference counts only if it stands wherever an unknown size lies within its bound."""
    old = [each for each in old if each.most_bytes is not None]
    if not old:
        return Difference(name, Amount(None, None), new)
    lows, highs = [each.bytes or 0 for each in old], [each.most_bytes or 0 for each in old]
    low, high = int(statistics.median(lows)), int(statistics.median(highs))
    before = Amount(low if low == high else None, high, all(each.is_absent for each in old))
    found = Difference(name, before, new)
    if new.most_bytes is None:
        return found
    if tolerance.verdict(highs, new.bytes or 0) == "regressed":
        found.differs, found.more_bytes = True, (new.bytes or 0) - high
    elif tolerance.verdict(lows, new.most_bytes) == "improved":
        found.differs, found.more_bytes = True, new.most_bytes - low
    elif before.bytes is not None and new.bytes is not None:
        found.differs, found.more_bytes = False, new.bytes - before.bytes
    elif (before.is_absent or new.is_absent) and weight(found) > tolerance.absolute_bytes:
        found.differs = True
    return found
