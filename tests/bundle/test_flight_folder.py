"""The flight recorder's folder stays within its size, whatever its bundles were sealed for."""

import typing
from pathlib import Path

import pytest

from hostforensics.bundle.segments import Folder
from hostforensics.recorder import kills_and_faults

OTHER_REASONS = ("pressure", "abrupt-end", "reboot", "stopped", "cut")


@pytest.mark.parametrize("reason", [*typing.get_args(kills_and_faults.Kind), *OTHER_REASONS])
def test_the_older_bundle_makes_room(reason, tmp_path):
    folder = Folder(str(tmp_path))
    older, newer = (Path(folder.new_bundle(seconds, reason)) for seconds in (0, 60))
    for each in (older, newer):
        each.write_bytes(bytes(100))
    folder.trim_bundles(100, spared="")
    assert list(tmp_path.iterdir()) == [newer]
