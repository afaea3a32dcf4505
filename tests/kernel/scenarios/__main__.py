"""Runs inside the guest: `python3 -m scenarios module.function`."""

import importlib
import json
import os
import sys
from pathlib import Path

# The scenario has to outlive what it plants. Its children take their own scores.
Path("/proc/self/oom_score_adj").write_text("-1000")
module, _, function = sys.argv[1].rpartition(".")
truth = getattr(importlib.import_module(f"scenarios.{module}"), function)()
Path("/exchange/truth.json").write_text(json.dumps(truth))
os.sync()
