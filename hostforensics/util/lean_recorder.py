"""Settings for the recorder's process, whose memory counts against the job's own limit."""

import importlib.util
import sys


def prepare() -> None:
    """Call this before hashlib is imported."""
    # OpenSSL costs 3.6 MiB, and Python's own SHA-256 is fast enough for a bundle. This hides it.
    if any(map(importlib.util.find_spec, ("_sha2", "_sha256"))):
        sys.modules["_hashlib"] = None  # type: ignore[assignment]
