"""Every Python of the job imports this as it starts, so it has to parse in any version."""

import os
import sys

_folder, _self = os.path.dirname(__file__), sys.modules.pop("sitecustomize")
try:
    if sys.hexversion >= 0x03080000:
        __import__("hostforensics_tracker").start()
except Exception:
    pass  # A profiler's fault is not the job's.
sys.path[:] = [each for each in sys.path if each != _folder]
try:
    __import__("sitecustomize")  # The one that this hides.
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _self)
