"""Holding a threshold from both sides."""

import pytest


class Edges:
    """`@edge(no, yes)` marks a question that must be false at one figure and true at the other.

    Any further arguments go to the question after the figure.
    """

    def __init__(self):
        self._cases = []

    def __call__(self, no, yes, *more):
        def register(question):
            name = "-".join([question.__name__, *map(str, more)])
            self._cases.append(pytest.param(question, no, yes, more, id=name))
            return question

        return register

    def as_test(self):
        """Return the test that asks every question marked so far."""

        @pytest.mark.parametrize(("question", "no", "yes", "more"), self._cases)
        def test(question, no, yes, more):
            assert (question(no, *more), question(yes, *more)) == (False, True)

        return test
