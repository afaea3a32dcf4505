"""Fuzzes one reader with atheris: `python -m fuzz TARGET [-max_total_time=180]`.

A reader may refuse an input with HostforensicsError. Anything else is a crash, and becomes a test.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hostforensics"]):
    targets = importlib.import_module("fuzz.targets").TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in targets:
    sys.exit(f"name one of: {', '.join(targets)}")
target, seeds = targets[sys.argv[1]]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-timeout=20", *sys.argv[2:]], target)
    atheris.Fuzz()
