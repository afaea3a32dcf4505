"""The process that a recorder asks for what its metrics need, so that it stays lean itself."""

import collections
import os
import sys
from typing import NoReturn

import msgspec

from hostforensics.analysis.evidence.kill_verdicts import judged
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.bundle import reading
from hostforensics.inputs import dataframes
from hostforensics.records.metric_figures import Conclusions

# The recorder reads no more than 64 KiB of our answer.
_MOST_VICTIMS = 50


def main() -> NoReturn:
    """Read records from standard input, and count the kills between the two times given."""
    since, until = map(float, sys.argv[1:])
    measures = Measures(
        dataframes.build("spool", (reading.decode(line, "the input") for line in sys.stdin.buffer))
    )
    kills = [each.kill for each in judged(measures) if since <= (each.kill.seconds or 0) < until]
    found = Conclusions(collections.Counter(each.cause for each in kills))
    victims = filter(None, (each.victim.workload for each in kills))
    named = collections.Counter(each for each in victims if each.container)
    found.victims = named.most_common(_MOST_VICTIMS)
    if not measures.ledger.total.empty:
        now = ledger_at_poll.at(measures, len(measures.recording.polls) - 1)
        for holder in now.unaccounted_holders:
            found.unaccounted[holder.name] = found.unaccounted.get(holder.name, 0) + holder.bytes
        for shared in now.shmem_holders:
            found.shmem[shared.kind] = found.shmem.get(shared.kind, 0) + shared.bytes
    os.write(1, msgspec.json.encode(found))
    os._exit(0)
