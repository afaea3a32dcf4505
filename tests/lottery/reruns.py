"""Follows each shortage's first cure and plants the incident again, for up to two rounds."""

import dataclasses
import json

from tests.kernel.scenarios.lottery import draw
from tests.lottery import follow
from tests.lottery.recordings import Run, record
from tests.lottery.score import judge, own_cures
from tests.support.run import MIB, report_of

OUTCOMES = ("passed", "passed in a second round", "failed twice")
TOO_HIGH = "over twice the need"


@dataclasses.dataclass
class Proof:
    seed: int
    first_cure: str = "none"
    outcome: str = OUTCOMES[-1]
    is_too_high: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)


def prove(seeds, folder, guests=1):
    """Return a proof for each seed whose recording could show a shortage."""
    proofs, last = {}, {}
    for seed in seeds:
        if _read(folder, Run.first(seed))[1].can_show_cure:
            proofs[seed], last[seed] = Proof(seed), Run.first(seed)
    for number, outcome in enumerate(OUTCOMES[:2], 1):
        planned = {seed: _next(folder, run, number, proofs[seed]) for seed, run in last.items()}
        record([run for runs in planned.values() for run in runs], folder, guests)
        last = {}
        for seed, (run, *halved) in planned.items():
            proof = proofs[seed]
            if why := follow.failure(draw(seed), _truth(folder, run)):
                proof.notes.append(f"round {number}: {why}")
                last[seed] = run
                continue
            proof.outcome = outcome
            proof.is_too_high = any(
                not follow.failure(draw(seed), _truth(folder, each)) for each in halved
            )
            proof.notes += [f"round {number}: half of it passed too"] * proof.is_too_high
    return list(proofs.values())


def _truth(folder, run):
    return json.loads((folder / f"{run.name}.json").read_text())


def _read(folder, run):
    truth, report = _truth(folder, run), report_of(folder / f"{run.name}.zip")
    expected = judge(draw(run.seed), truth, report)[1]
    return truth, expected, own_cures(expected, report)


def _next(folder, run, number, proof):
    """Return the rerun, and one under half of a raised limit unless that is known to fail."""
    (truth, expected, cures), incident = _read(folder, run), draw(run.seed)
    name = f"{run.seed}-{number}"
    if not cures:
        return [Run(name, run.seed, truth["changes"] | {"is_rerun": True})]
    cure = cures[0]
    if number == 1:
        proof.first_cure = f"`{cure.action}`" + ", a guess" * cure.is_guess
    runs = [Run(name, run.seed, follow.follow(cure, incident, truth))]
    if cure.action == "raise" and cure.bytes:
        failed = truth["changes"]["limits"].values() or [expected.limit_mib or 0]
        failed_mib = truth["ram_mib"] + 1 if cure.ran_out == "host" else max(failed)
        if cure.bytes // 2 > failed_mib * MIB:
            half = follow.follow(cure, incident, truth, share=0.5)
            runs.append(Run(f"{name}-half", run.seed, half))
    return runs
