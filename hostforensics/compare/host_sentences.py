"""The words for what differs between two hosts."""

from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.analysis.wording.terms import bucket_name, listing
from hostforensics.compare import hosts
from hostforensics.compare.comparison_sentences import PSEUDONYMS
from hostforensics.records.comparison import Change, Difference, Fact, Holdings, Obstacle, Run
from hostforensics.util.units import plural, size

_MOST_NAMED = 3
_FACTS = {
    "kernel": "kernel", "ram_bytes": "RAM", "swap_bytes": "swap", "cpus": "CPUs",
    "page_size": "page size", "cgroup_version": "cgroup version",
}  # fmt: skip


def described(fact: Fact) -> tuple[str, str, str]:
    """Return a fact's name, its values in the baselines, and its value on the new host."""

    def text(value: int | str | None) -> str:
        if isinstance(value, str) or (value and fact.name == "cpus"):
            return str(value)
        return "none" if value == 0 else size(value)

    old = " or ".join(map(text, fact.baselines)) or text(None)
    return _FACTS.get(fact.name, fact.name), old, text(fact.new)


def headline(facts: list[Fact], held: Holdings, groups: list[Change], least_bytes: int) -> str:
    """Return the largest differences. `groups` are those that decide the exit status."""
    said = [_of_facts(facts), _of_memory(held, least_bytes)]
    if worse := next((each for each in groups if each.verdict == "regressed"), None):
        said.append(
            f"Memory regressed: the summed RSS of {worse.name} went from"
            f" {size(worse.baseline_bytes)} to {size(worse.peak_bytes)}."
        )
    return " ".join(said)


def _of_facts(facts: list[Fact]) -> str:
    other = [
        f"{name} ({now}, against {old})"
        for name, old, now in (described(each) for each in facts if each.differs)
    ]
    if len(other) > _MOST_NAMED:
        other[_MOST_NAMED - 1 :] = [plural(len(other) - _MOST_NAMED + 1, "more setting")]
    if other:
        return f"The new host differs from the baseline in {listing(other)}."
    same = dict.fromkeys(_FACTS.get(e.name, "settings") for e in facts if e.differs is False)
    named = [each for each in same if each in ("kernel", "RAM", "swap", "settings")]
    return f"The new host matches the baseline in {listing(named or ['no known fact'])}."


def _of_memory(held: Holdings, least_bytes: int) -> str:
    programs = [each for each in held.programs if each.differs]
    found = [(False, each, each.name) for each in programs]
    explained = sum(each.more_bytes or 0 for each in programs)
    for each in held.buckets:
        # Programs are the parts of `anon`, which is named only if they leave most of it open.
        more = each.more_bytes or 0
        if each.differs and not (each.name == "anon" and abs(more - explained) < abs(more) / 2):
            found.append((each.name in RECLAIMABLE, each, bucket_name(each.name)))
    if not found:
        kinds = "bucket or program" if _has_programs(held) else "bucket"
        return f"No {kinds} is known to differ by more than {size(least_bytes)}."
    # Caches fill whatever is free, so they come last.
    found.sort(key=lambda each: (each[0], -hosts.weight(each[1])))
    return f"It holds {listing([_held(each, name) for _, each, name in found[:_MOST_NAMED]])}."


def _held(each: Difference, name: str) -> str:
    bound = "up to " if each.more_bytes is None else "at least " * each.is_bound
    way = "more" if each.baseline.is_absent or (each.more_bytes or 0) > 0 else "less"
    only = "new host" if each.baseline.is_absent else "baseline" if each.new.is_absent else None
    where = f" (only on the {only})" if only else ""
    return f"{bound}{size(hosts.weight(each))} {way} in {name}{where}"


def _has_programs(held: Holdings) -> bool:
    return any(None not in (e.baseline.most_bytes, e.new.most_bytes) for e in held.programs)


def warnings(runs: list[Run], facts: list[Fact], held: Holdings) -> list[str]:
    """Return what could not be compared."""
    unknown = [_FACTS.get(each.name, each.name) for each in facts if each.differs is None]
    if not any(each.differs is not None for each in facts if each.name not in _FACTS):
        unknown = [*(each for each in unknown if each in _FACTS.values()), "sysctls", "THP"]
    unknown += ["programs"] * (not _has_programs(held))
    found = [f"Not known of both hosts: {listing(unknown)}."] if unknown else []
    if any(run.processes_by_name and not hosts.sees_every_process(run) for run in runs):
        found.append("A recording may not have seen every process. Record as root, on the host.")
    return found


def undecided(obstacle: Obstacle, has_job: bool) -> str:
    """Return why the exit status is 2, although the hosts' differences are shown."""
    if has_job:
        return "The runs cannot be compared: only one has a job. Record both in the same way."
    why = (
        PSEUDONYMS
        if obstacle == "other-pseudonyms"
        else "none of the largest was measured on both hosts"
    )
    return f"Programs decide the exit status, and cannot be compared: {why}."
