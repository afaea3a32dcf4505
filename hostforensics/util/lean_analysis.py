"""Settings for a process of ours that is about to analyse. The Python API never applies them."""

import atexit
import gc
import os
import sys


class _WithoutPyarrow:
    """An import finder. pandas 2.3 would take a None in `sys.modules` for the module itself."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pyarrow":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def prepare(needs_pyarrow: bool = False) -> None:
    """Call this before numpy and pandas are imported."""
    # numpy would start a spinning thread for each CPU, and we multiply no matrices.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if not needs_pyarrow:
        # pandas loads pyarrow wherever that is installed, at a cost of 40 MiB. This hides it.
        sys.meta_path.insert(0, _WithoutPyarrow())
    # Imports and records make many objects and hardly any cycles, so looking for those can wait.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
