"""The systemd unit. tests/kernel runs it."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.run import REPOSITORY, need


@pytest.mark.slow
def test_systemd_accepts_it():
    need("systemd-analyze")
    unit = Path("hostforensics.service").absolute()
    unit.write_text(
        (REPOSITORY / "deploy" / unit.name)
        .read_text()
        .replace("/usr/local/bin/hostforensics", "/bin/true")
    )
    done = subprocess.run(
        ["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True
    )
    assert unit.name not in done.stderr
    rating = subprocess.check_output(
        ["systemd-analyze", "security", "--offline=true", "--threshold=50", "--json=short", unit]
    )
    assert {"NoNewPrivileges=", "IPAddressDeny="} <= {
        each["name"] for each in json.loads(rating) if each["set"]
    }
