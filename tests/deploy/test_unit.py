"""The systemd unit. tests/kernel runs it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import REPOSITORY, need, shell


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


@pytest.mark.slow
def test_its_capabilities_can_write_a_folder_that_another_user_owns():
    need("setpriv")
    if os.geteuid():
        pytest.skip("only root can give a folder to another user")
    unit = (REPOSITORY / "deploy/hostforensics.service").read_text()
    names = re.search(r"^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)[1].lower().split()
    allowed = ",".join(name.replace("cap_", "+") for name in names)
    Path("textfiles").mkdir(0o755)
    os.chown("textfiles", 1234, 1234)
    done = shell(
        f"setpriv --bounding-set=-all,{allowed} $HF collect --root {Tree().root} --count 1"
        " --no-gpu -o out.zip --textfile textfiles/a.prom"
    )
    assert done.returncode == 0, done.stderr
    assert "hostforensics_recorder_polls_total 1" in Path("textfiles/a.prom").read_text()
