"""Records drawn incidents in the guest. A run that a folder already has is not recorded again."""

import collections
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.kernel import guest, image
from tests.kernel.scenarios.lottery import draw
from tests.kernel.scenarios.lottery.tidy import SWAP_MIB
from tests.kernel.scenarios.lottery.untidy import REAL
from tests.lottery.follow import UNCHANGED

_RUNS_PER_BOOT, _SECONDS_PER_RUN = 6, 200
_INITDB = "/usr/lib/postgresql/15/bin/initdb"
PROGRAMS = (_INITDB, "redis-server", "gunicorn", "xz", "gcc", "make")


class Run(NamedTuple):
    """A seed's incident, with what the cures that were followed have changed."""

    name: str
    seed: int
    changes: dict

    @classmethod
    def first(cls, seed):
        return cls(str(seed), seed, UNCHANGED)


def record(runs, folder, guests=1):
    """Leave NAME.zip and NAME.json, the truth, in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    by_guest = collections.defaultdict(list)
    for run in runs:
        incident, truth = draw(run.seed), folder / f"{run.name}.json"
        if not truth.exists() or json.loads(truth.read_text())["changes"] != run.changes:
            mib = incident.guest_mib + run.changes["more_ram"]
            by_guest[incident.kernel, incident.cgroups, mib, _is_real(run)].append(run)
    boots = [
        (same[start : start + _RUNS_PER_BOOT], *key)
        for key, same in by_guest.items()
        for start in range(0, len(same), _RUNS_PER_BOOT)
    ]
    boots.sort(key=lambda each: -len(each[0]))
    with ThreadPoolExecutor(guests) as pool:
        for done in [pool.submit(_boot, folder, *each) for each in boots]:
            done.result()


def _is_real(run):
    return getattr(draw(run.seed), "kind", None) in REAL


def _empty_database():
    """Return a tar of a new PostgreSQL cluster, which would take the guest minutes to make."""
    target = image.build() / "postgres.tar"
    with image.building(target), tempfile.TemporaryDirectory() as folder:
        if not target.exists():
            shutil.chown(folder, "nobody")
            options = "-U", "app", "-A", "trust", "--no-locale", "--no-sync", "--wal-segsize=1"
            image.run(_INITDB, *options, "data", user="nobody", cwd=folder, env={"TZ": "UTC"})
            image.run("tar", "-cf", target, "data", cwd=folder)
    return target


def _boot(folder, runs, kernel, cgroups, mib, is_real):
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "runs.json").write_text(json.dumps(runs))
        with open(work / "swap.img", "wb") as swap:
            swap.truncate(SWAP_MIB << 20)
        if is_real and any(draw(run.seed).kind == "postgres" for run in runs):
            shutil.copy(_empty_database(), work)
        try:
            guest.run(
                "lottery.planter.run",
                work,
                kernel,
                cgroups,
                disk=f"{work / 'swap.img'},cache=unsafe",
                seconds=_SECONDS_PER_RUN * len(runs),
                mib=mib,
                runtimes=is_real,
            )
        finally:
            for name, _, changes in runs:
                if (work / f"{name}.json").exists():
                    shutil.copy(work / f"{name}.zip", folder)
                    truth = json.loads((work / f"{name}.json").read_text()) | {"changes": changes}
                    (folder / f"{name}.json").write_text(json.dumps(truth))
