"""A verdict for a command that was told to stop and goes on, as a waiting shell does.

GitHub's runner follows SIGINT with SIGTERM after 7.5 s, and with SIGKILL 2.5 s later. The recording
is not ended for this, since the command may only be cleaning up.
"""

import contextlib
import math

from hostforensics.recorder import analyst
from hostforensics.recorder.children import Child, Children

# Most commands that obey have ended by then, and it leaves the analysis five seconds.
_PATIENCE_SECONDS = 2.0


class VerdictSoFar:
    """The verdict on a command that was told to stop and runs on.

    It is printed once at most, and `due` is when.
    """

    def __init__(self, children: Children) -> None:
        self._children, self._was_asked, self.due = children, False, math.inf
        self._child: Child | None = None

    def ask(self, t: float) -> None:
        """Note that the command was told to stop."""
        if not self._was_asked:
            self._was_asked, self.due = True, t + _PATIENCE_SECONDS

    def print(self, spool: str) -> None:
        """Have another process read the spool as it is."""
        self.due = math.inf
        with contextlib.suppress(OSError):
            module = "hostforensics.render.spool_verdict"
            self._child = analyst.start(self._children, module, [spool], stdout=2)

    def close(self) -> None:
        """Give way to the final verdict."""
        if self._child:
            self._child.kill()
