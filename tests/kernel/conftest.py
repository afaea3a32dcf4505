import os

import pytest

from tests.kernel import guest, image
from tests.support.run import need, report_of


class Boot:
    """What a scenario planted, and the files that it left."""

    def __init__(self, work, scenario, **options):
        need(*image.TOOLS)
        if os.geteuid():
            pytest.skip("building the guest needs root")
        self.work, self.truth = work, guest.run(scenario, work, **options)

    def report(self, *names):
        return report_of(*(self.work / name for name in names))


@pytest.fixture
def boot(tmp_path):
    return lambda scenario, **options: Boot(tmp_path, scenario, **options)
