"""Remakes the samples in the QEMU guest. Run as root: `python -m samples.remake [FILE...]`."""

import shutil
import sys
import tempfile
from pathlib import Path

from hostforensics.recorder import sealing
from hostforensics.recorder.children import Children
from tests.kernel import guest, node_disk

SAMPLES = {
    "kills.neighbour": {"neighbour.zip": "neighbour.zip", "neighbour.log": "neighbour.log"},
    "kills.limits": {"limit.zip": "limit.zip"},
    "hidden.together": {"together.zip": "hidden.zip", "together.meminfo": "hidden.meminfo"},
    "sizing.sample": {"build.zip": "build.zip"},
    "static_pods.container_kill": {"container.zip": "node.zip"},
}

if __name__ == "__main__":
    for scenario, files in SAMPLES.items():
        if sys.argv[1:] and not set(sys.argv[1:]) & set(files.values()):
            continue
        with tempfile.TemporaryDirectory() as work:
            options = node_disk.guest_options() if "pods" in scenario else {}
            if "sizing" in scenario:
                options = {"runtimes": True, "own_clock": True, "seconds": 900}
            guest.run(scenario, Path(work), kernel="6.12", **options)
            for made, name in files.items():
                shutil.copyfile(Path(work, made), sample := Path(__file__).parent / name)
                if sample.suffix == ".zip":
                    # The guest has only what the recorder needs, so it cannot add the reports.
                    sealing.add_reports(str(sample), Children(), verdict_fd=None)
