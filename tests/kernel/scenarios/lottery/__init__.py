"""Incidents that are drawn from a seed. docs/accuracy.md describes the lottery."""

from . import tidy, untidy


def draw(seed):
    """Return a seed's incident. The planter and the scorer both start from here."""
    return (untidy if seed % 2 else tidy).draw(seed)
