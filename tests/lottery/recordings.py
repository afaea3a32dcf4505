"""Records drawn incidents in the guest. A seed that a folder already has is not recorded again."""

import collections
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.kernel import guest
from tests.kernel.scenarios.lottery.draw import GUEST_MIB, SWAP_MIB, draw

_SEEDS_PER_BOOT, _SECONDS_PER_SEED = 8, 150


def record(seeds, folder, guests=1):
    """Leave SEED.zip and SEED.json, the truth, in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    by_kernel = collections.defaultdict(list)
    for incident in map(draw, seeds):
        if not (folder / f"{incident.seed}.json").exists():
            by_kernel[incident.kernel, incident.cgroups].append(incident.seed)
    boots = [
        (same[start : start + _SEEDS_PER_BOOT], *kernel)
        for kernel, same in by_kernel.items()
        for start in range(0, len(same), _SEEDS_PER_BOOT)
    ]
    with ThreadPoolExecutor(guests) as pool:
        for done in [pool.submit(_boot, folder, *each) for each in sorted(boots)]:
            done.result()


def _boot(folder, seeds, kernel, cgroups):
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "seeds.json").write_text(json.dumps(seeds))
        with open(work / "swap.img", "wb") as swap:
            swap.truncate(SWAP_MIB << 20)
        try:
            guest.run(
                "lottery.planter.run",
                work,
                kernel,
                cgroups,
                disk=f"{work / 'swap.img'},cache=unsafe",
                seconds=_SECONDS_PER_SEED * len(seeds),
                mib=GUEST_MIB,
            )
        finally:
            for seed in seeds:
                if (work / f"{seed}.json").exists():
                    for ending in ("zip", "json"):
                        shutil.copy(work / f"{seed}.{ending}", folder)
