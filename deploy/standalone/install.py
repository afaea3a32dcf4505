"""Moves this freshly unpacked folder to its final name, where it appears whole or not at all."""

import fcntl
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Nothing reads this file, so a cleaner that goes by age removes it no later than any other.
MARK = "unpacked"


def _sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def main() -> None:
    """Another first run may be doing the same, and may already be running from its folder."""
    draft, home = Path(__file__).parent, Path(sys.argv[1])
    (draft / MARK).touch()
    # This host may lose power soon, which must leave no empty files under the final name.
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(_sync, draft.rglob("*")))
    with open(home.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / MARK).exists():
            shutil.rmtree(home, ignore_errors=True)
            draft.rename(home)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"hostforensics: cannot unpack: {error}")
