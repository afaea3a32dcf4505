"""`--why` and `--on-incident` for an ordinary user, under Yama, at a real OOM kill."""

import pytest

from tests.kernel import why_libraries
from tests.support.run import missing

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_as_an_ordinary_user_under_yama(boot, tmp_path):
    why_libraries.copy_to(tmp_path)
    guest = boot("why.as_an_ordinary_user", seconds=600)
    assert guest.truth["statuses"] == {"killed": -9, "stacks": 0, "refused": 0, "attached": 0}
    killed = guest.report("killed.zip")
    assert (killed.verdict.ran_out, "`remember` (leak.py:5)" in killed.headline) == ("cgroup", True)
    pid = killed.kills[0].victim.pid
    assert guest.truth["hook"] == [f"near-limit {pid}", f"oom-kill {pid}"]
    # The job allows the recorder's py-spy to read it. A process that was running already has not.
    stacks, refused = guest.report("stacks.zip"), guest.report("refused.zip")
    assert [each.function for each in stacks.allocations] in (["load"], [])
    assert "py-spy" not in missing(stacks)
    assert (refused.allocations, "py-spy was not allowed" in missing(refused)) == ([], True)
    assert guest.truth["left"] == []
