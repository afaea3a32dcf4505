"""The state file of `precheck` and `reap`."""

from typing import cast

import msgspec

from hostforensics.bundle.newer import Skipped
from hostforensics.errors import HostforensicsError, reason
from hostforensics.records.gate import State
from hostforensics.util.atomic_files import atomic_write, read_text


def read(path: str) -> State:
    """Return a state file's content."""
    try:
        return cast(State, Skipped().decode(read_text(path), State))
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise HostforensicsError(f"cannot read the state file {path}: {reason(error)}") from error


def write(path: str, state: State) -> None:
    """Replace a state file."""
    with atomic_write(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(state)) + b"\n")
