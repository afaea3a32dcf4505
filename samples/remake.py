"""Remakes the samples in the QEMU guest. Run as root: `python -m samples.remake`."""

import shutil
import tempfile
from pathlib import Path

from tests.kernel import guest, node_disk

SAMPLES = {
    "kills.neighbour": {"neighbour.zip": "neighbour.zip", "neighbour.log": "neighbour.log"},
    "kills.limits": {"limit.zip": "limit.zip"},
    "hidden.together": {"together.zip": "hidden.zip", "together.meminfo": "hidden.meminfo"},
    "static_pods.container_kill": {"container.zip": "node.zip"},
}

if __name__ == "__main__":
    for scenario, files in SAMPLES.items():
        with tempfile.TemporaryDirectory() as work:
            options = node_disk.guest_options() if "pods" in scenario else {}
            guest.run(scenario, Path(work), kernel="6.12", **options)
            for made, name in files.items():
                shutil.copyfile(Path(work, made), Path(__file__).parent / name)
