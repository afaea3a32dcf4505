"""What the names of a full node's pods add to a poll."""

import itertools
import os
import shutil
import threading
import time
from pathlib import Path

from benchmarks.measure import at_most, start_recorder
from benchmarks.recorder import per_poll
from hostforensics import api
from hostforensics.records.workload import WorkloadNames
from tests.support.hosts import Tree
from tests.support.pods import Pod

PODS, CHURN_SECONDS = 250, 10


def pods():
    """Two recorders poll the same /proc at once, and only one of them has a node's /var/log."""
    made = (Pod("shop", f"web-{n}", {"app": (9, 9), "proxy": (9, 9)}) for n in itertools.count())
    node, bare = Tree("node"), Tree("bare")
    for tree in (node, bare):
        shutil.rmtree(tree.root / "proc")
        tree.link("proc", "/proc")
    living = list(itertools.islice(made, PODS))
    for pod in living:
        pod.write_names(node)

    def replace_pods():
        for new in made:
            time.sleep(CHURN_SECONDS)
            old = living.pop(0)
            shutil.rmtree(node.root / f"var/log/pods/shop_{old.name}_{old.uid}")
            for link in Path(node.root, "var/log/containers").glob(f"{old.name}_*"):
                os.unlink(link)
            new.write_names(node)
            living.append(new)

    threading.Thread(target=replace_pods, daemon=True).start()
    roots = "node", "bare"
    named, unnamed = per_poll(
        [start_recorder(f"{each}.zip", "--no-gpu", "--root", each) for each in roots], seconds=60
    )
    assert len(api.load("node.zip.partial").all(WorkloadNames)) > 3 * PODS
    detail = f"{named:.2f} ms against {unnamed:.2f} ms, with a new pod every {CHURN_SECONDS} s"
    yield at_most(f"CPU that naming {PODS} pods adds to a poll", named - unnamed, 1, "ms", detail)
