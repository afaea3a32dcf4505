"""The job's size, against what a real kernel charges its cgroup."""

import pytest

from tests.support.run import MIB, need

pytestmark = pytest.mark.slow


def test_the_peak_is_what_the_cgroup_could_not_reclaim(boot):
    need("g++", "make")
    # By this machine's clock, one emulated sample of 500 processes can outlast their peak.
    guest = boot("charged.run", runtimes=True, own_clock=True, seconds=900)
    sizings = {name: guest.report(f"{name}.zip").sizing for name in guest.truth}
    assert {name: each.peak_bytes for name, each in sizings.items()} == {
        name: pytest.approx(total, rel=0.1) for name, (total, _) in guest.truth.items()
    }
    for name in ("threads", "processes"):
        assert sizings[name].kernel_bytes == pytest.approx(guest.truth[name][1], rel=0.1)
    mapped = sizings["mapped"]
    assert 200 * MIB < mapped.mapped_bytes < 215 * MIB and mapped.peak_bytes < 45 * MIB
    assert "which the kernel can drop" in mapped.advice
    assert sizings["locked"].peak_bytes > 230 * MIB
