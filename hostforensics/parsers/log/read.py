"""Run the stages over blocks of a log."""

import itertools
from collections.abc import Iterable, Iterator

from hostforensics.parsers.log import dump, incidents, journal, rejoin, shapes, unwrap
from hostforensics.parsers.log.assemble import Assembler
from hostforensics.parsers.log.shapes import Fact
from hostforensics.records.oom import Line, Log

# Enough to hold several reports, and so to tell which way the log runs.
_SAMPLE_FACTS = 5000
_ANYWHERE = {"thread", "cpuset", "stat"}


def parse_blocks(blocks: Iterable[bytes]) -> Log:
    """Return all that is recognised in the parts of a log, each of which holds whole lines."""
    facts = itertools.chain.from_iterable(map(block_facts, blocks))
    sample = list(itertools.islice(facts, _SAMPLE_FACTS))
    if _runs_backwards(sample):
        return _assemble(reversed([*sample, *facts]))
    return _assemble(itertools.chain(sample, facts))


def parse_lines(lines: Iterable[Line]) -> Log:
    """Return all that is recognised in messages that are already whole and in order."""
    return _assemble(filter(None, map(shapes.recognise, lines)))


def block_facts(block: bytes) -> Iterator[Fact]:
    """Yield the recognised messages of a block, in the order in which they stand."""
    parts = journal.export_lines(block) if journal.is_export(block) else None
    for part in parts or journal.split_json(unwrap.to_text(block)):
        if isinstance(part, str):
            yield from rejoin.facts(unwrap.physical_lines(part))
        elif fact := shapes.recognise(part):
            yield fact


def _assemble(facts: Iterable[Fact]) -> Log:
    log = Log()
    hosts: dict[str | None, Assembler] = {}
    for fact in facts:
        host = fact.line.stamp.host
        if host not in hosts:
            hosts[host] = Assembler(log)
        hosts[host].add(fact)
    for assembler in hosts.values():
        assembler.close()
    log.kills = incidents.group(log.kills)
    return log


def _runs_backwards(facts: list[Fact]) -> bool:
    """Say whether the newest line comes first. The order of a report's parts outvotes the clock."""
    placed = [fact for fact in facts if fact.kind in dump.PLACES and fact.kind not in _ANYWHERE]
    by_place = 0
    for one, other in itertools.pairwise(placed):
        step = dump.PLACES[other.kind] - dump.PLACES[one.kind]
        # Longer steps happen between reports as well as inside them.
        if 0 < abs(step) <= 3 and abs(other.line.stamp.seconds_after(one.line.stamp) or 0) < 5:
            by_place += 1 if step > 0 else -1
    steps = [b.line.stamp.seconds_after(a.line.stamp) or 0 for a, b in itertools.pairwise(facts)]
    by_time = sum((step > 0) - (step < 0) for step in steps)
    return by_time + 3 * by_place < 0
