"""`python -m benchmarks.planted_code FIRST COUNT FOLDER`: does `--why` name the planted place?

Every fourth program runs in the guest until a cgroup's limit kills it, but for the data loader,
whose PyTorch is too slow there. The others end by SIGKILL. Bundles that are in FOLDER are reused.
"""

import collections
import json
import shlex
import subprocess
import sys
from pathlib import Path

from tests.kernel import guest, why_libraries
from tests.support import newest, planted_code
from tests.support.run import UNUSUAL_PIDS, report_of, shell


def in_guest(seed):
    return seed % 4 == 0 and planted_code.KINDS[seed % len(planted_code.KINDS)] != "loader"


def record(seed, folder):
    kind = planted_code.KINDS[seed % len(planted_code.KINDS)]
    python = "python3" if in_guest(seed) else sys.executable
    python = str(newest.torch_with_memray()) if kind == "loader" else python
    # Emulated, a program needs longer for the same.
    slower = {"seconds": 60} if in_guest(seed) else {}
    program = planted_code.draw(seed, folder / "job", not in_guest(seed), python, **slower)
    if (folder / "run.zip").exists():
        return program
    if kind == "jvm":
        subprocess.run(["javac", "App.java"], cwd=folder / "job", check=True)
    if in_guest(seed):
        why_libraries.copy_to(folder)
        (folder / "program.json").write_text(json.dumps([program.command, program.limit_mib]))
        guest.run("why.until_killed", folder, runtimes=True, seconds=600, mib=1536)
    else:
        collect = f"$HF collect --why -o ../run.zip -- {shlex.join(program.command)}"
        shell(f"{UNUSUAL_PIDS}cd {folder}/job; {collect}")
    return program


def main(first, count, kept):
    tally = collections.defaultdict(collections.Counter)
    for seed in range(int(first), int(first) + int(count)):
        folder = Path(kept, str(seed)).absolute()
        program = record(seed, folder)
        report = report_of(folder / "run.zip")
        outcome, ending = planted_code.judged(program, report), report.command.killed_by
        print(seed, program.kind, program.shape, program.payload, ending, outcome, flush=True)
        for row in (
            program.kind,
            program.shape,
            "OOM kill" if ending == "oom" else "SIGKILL",
            "all",
        ):
            tally[row][outcome] += 1
    print("| Programs | Right | No place named | Wrong |\n|---|--:|--:|--:|")
    for row, found in sorted(tally.items()):
        print(f"| {row} | {found['right']} | {found['unnamed']} | {found['wrong']} |")
    return tally["all"]["wrong"] > 1 or tally["all"]["right"] < 0.9 * int(count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
