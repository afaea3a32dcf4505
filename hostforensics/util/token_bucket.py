"""Rate limiting, of CPU time or of lines of warnings."""

import math


class TokenBucket:
    """A token bucket that fills at `rate` a second up to `capacity`, and may be overdrawn.

    For CPU time the rate is a share of one CPU. With no capacity, it is a duty cycle.
    """

    def __init__(self, rate: float, capacity: float = 0) -> None:
        self._rate, self.capacity = rate, capacity
        self._balance, self._at = capacity, -math.inf

    def balance(self, now: float) -> float:
        """Return what may be spent now, which is negative after an overdraft."""
        return min(self._balance + self._rate * max(now - self._at, 0), self.capacity)

    def spend(self, now: float, amount: float) -> None:
        """Charge for work that began at `now`. Earlier debt beyond the capacity is forgiven."""
        self._balance, self._at = max(self.balance(now), -self.capacity) - amount, now

    def take(self, now: float) -> bool:
        """Spend one token if there is one, and say whether there was."""
        if has_one := self.balance(now) >= 1:
            self.spend(now, 1)
        return has_one

    @property
    def ready_at(self) -> float:
        """The time from which it is not overdrawn."""
        return self._at + max(-self._balance, 0) / self._rate
