"""Plants drawn incidents one after another, and writes down what really happened in each."""

import json
import shutil
from pathlib import Path

from scenarios import runtimes
from scenarios.plant import sh

from . import actors, draw, untidy
from .tidy_incident import TidyIncident
from .untidy_incident import UntidyIncident


def run():
    """Plant each run of /exchange/runs.json, and leave NAME.zip and NAME.json beside it."""
    sh(
        f"mkdir {actors.SCRATCH}; chmod a+r /dev/vda; busybox mkswap /dev/vdc;"
        " sysctl -q kernel.dmesg_restrict=1 fs.pipe-user-pages-soft=0 vm.overcommit_memory=1"
    )
    # The guest has no pandas, so each attempt to add the reports would only take time.
    shutil.rmtree("/mnt/hostforensics/render")
    runs = json.loads(Path("/exchange/runs.json").read_text())
    if any(getattr(draw(seed), "kind", None) in untidy.REAL for _, seed, _ in runs):
        runtimes.mount()
    for name, seed, changes in runs:
        incident = draw(seed)
        kind = UntidyIncident if isinstance(incident, untidy.Draw) else TidyIncident
        Path(f"/exchange/{name}.json").write_text(json.dumps(kind(incident, changes).plant(name)))
