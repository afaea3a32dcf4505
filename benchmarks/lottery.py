"""Scores reports and their cures on drawn incidents. docs/accuracy.md has the method.

    python -m benchmarks.lottery FIRST_SEED COUNT FOLDER [--no-reruns] [--trials N]

The folder keeps the bundles, so a second run records only the reruns whose cure has changed. With
--trials, evidence is also taken from each bundle in that many ways, and each turn is named.
"""

import argparse
import collections
import json
import os
import sys
from pathlib import Path

from tests.kernel.scenarios.lottery import draw, untidy
from tests.kernel.scenarios.lottery.tidy import KILLS, STRAINS
from tests.lottery import reruns
from tests.lottery.less_evidence import turns_in_bundle
from tests.lottery.recordings import Run, record
from tests.lottery.score import OUTCOMES, score
from tests.support.run import report_of

_ALL = "**All**"


def _group(incident):
    if isinstance(incident, untidy.Draw):
        return f"Untidy: {'real' if incident.kind in untidy.REAL else 'made-up'} programs"
    if incident.ending in KILLS:
        return f"Tidy: a kill, {'with' if incident.log else 'without'} the kernel's log"
    return "Tidy: strain without a kill" if incident.ending in STRAINS else "Tidy: no shortage"


def _print(title, columns, rows):
    """`rows` has a group and the columns that count it, for each incident."""
    table = collections.defaultdict(collections.Counter)
    for group, *counted in rows:
        for each in (group, _ALL):
            table[each].update(["Count", *counted])
    columns = ["Count", *columns]
    print(f"| {title} | {' | '.join(each.capitalize() for each in columns)} |")
    print("|---" + "|--:" * len(columns) + "|")
    for group in sorted(table, key=lambda each: (each == _ALL, each)):
        print(f"| {group} | {' | '.join(str(table[group][each]) for each in columns)} |")
    print(flush=True)


def _scores(seeds, folder, trials):
    for incident in map(draw, seeds):
        bundle = folder / f"{incident.seed}.zip"
        truth = json.loads(bundle.with_suffix(".json").read_text())
        outcome, why = score(incident, truth, report_of(bundle))
        notes = [f"{outcome}: {'; '.join(why)}"] * bool(why)
        for note in [*notes, *(turns_in_bundle(bundle, trials) if trials else ())]:
            print(f"Seed {incident.seed}, {note}", file=sys.stderr)
        yield _group(incident), outcome


def _reruns(seeds, folder):
    for each in reruns.prove(seeds, folder, os.cpu_count()):
        for note in each.notes:
            print(f"Seed {each.seed}, {note}", file=sys.stderr)
        yield each.first_cure, each.outcome, *[reruns.TOO_HIGH] * each.is_too_high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("first", int), ("count", int), ("folder", Path)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--no-reruns", action="store_true")
    parser.add_argument("--trials", type=int, default=0)
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.count)
    record(map(Run.first, seeds), given.folder, os.cpu_count())
    _print("Reports", OUTCOMES, _scores(seeds, given.folder, given.trials))
    if not given.no_reruns:
        _print("First cure", [*reruns.OUTCOMES, reruns.TOO_HIGH], _reruns(seeds, given.folder))


if __name__ == "__main__":
    main()
