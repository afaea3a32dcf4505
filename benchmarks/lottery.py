"""Scores the verdict on incidents that are drawn from seeds. docs/accuracy.md has the method.

    python -m benchmarks.lottery FIRST_SEED COUNT FOLDER [TRIALS]

The folder keeps the bundles, so a second run only scores them again. With TRIALS, evidence is
also taken from each bundle in that many ways, and each verdict that this turns is named.
"""

import collections
import json
import os
import sys
from pathlib import Path

from tests.kernel.scenarios.lottery.draw import KILLS, STRAINS, draw
from tests.lottery.less_evidence import turns_in_bundle
from tests.lottery.recordings import record
from tests.lottery.score import score
from tests.support.run import report_of

_OUTCOMES = ("right", "abstained", "wrong at likely", "wrong at measured")


def _groups(incident):
    if incident.ending in KILLS:
        yield f"An OOM kill, {'with' if incident.log else 'without'} the kernel's log"
    else:
        yield "Strain without a kill" if incident.ending in STRAINS else "No shortage"
    if incident.container:
        yield "Of all these: from inside a container"
    if incident.slow_polls:
        yield "Of all these: with a poll every 5 s"
    yield "**All**"


def main(first, count, folder, trials="0"):
    seeds, folder = range(int(first), int(first) + int(count)), Path(folder)
    record(seeds, folder, os.cpu_count())
    table = collections.defaultdict(collections.Counter)
    for incident in map(draw, seeds):
        truth = json.loads((folder / f"{incident.seed}.json").read_text())
        found = score(incident, truth, report_of(folder / f"{incident.seed}.zip"))
        if found.why:
            print(f"Seed {incident.seed}, {found.outcome}: {'; '.join(found.why)}", file=sys.stderr)
        for turn in (
            turns_in_bundle(folder / f"{incident.seed}.zip", int(trials)) if int(trials) else ()
        ):
            print(f"Seed {incident.seed}, {turn}", file=sys.stderr)
        for group in _groups(incident):
            table[group][found.outcome] += 1
    print(f"| Incidents | Count | {' | '.join(map(str.capitalize, _OUTCOMES))} |")
    print("|---" * (2 + len(_OUTCOMES)) + "|")
    for group, counts in sorted(
        table.items(), key=lambda each: each[0].replace("*", "~").replace("Of", "z")
    ):
        print(
            f"| {group} | {counts.total()} |"
            f" {' | '.join(str(counts[each]) for each in _OUTCOMES)} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
