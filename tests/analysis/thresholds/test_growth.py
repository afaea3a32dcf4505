"""Thresholds on growth, and on its shape."""

import numpy as np

from hostforensics.domain.growth import shape_of
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.run import MIB, ids

edge = Edges()


def leak(seconds, polls=12, size=120, start=100, total=8192):
    story = Story(interval=seconds / (polls - 1))
    for n in range(polls):
        story.poll([(40, "server", int((start + size * n / (polls - 1)) * MIB))], total=total * MIB)
    return story.report()


@edge(4.5, 5.5)
def growth_is_noted(seconds):
    return "growth" in ids(leak(seconds))


@edge(28, 32)
def growth_is_the_headline(seconds):
    return leak(seconds).verdict.finding == "growth"


@edge(290, 310)
def growth_is_a_leak(seconds):
    return "likely-leak" in ids(leak(seconds))


@edge(7, 8, "likely-leak")
@edge(3, 4, "growth")
def enough_polls(polls, name):
    return name in ids(leak(600, polls))


@edge(15, 17, 100, 8192)
@edge(95, 105, 100, 100_000)
@edge(95, 105, 2000, 8192)
def more_than_noise(size, start, total):
    return bool(leak(600, size=size, start=start, total=total).growth)


def shape(rises):
    values = np.cumsum([0, *rises], dtype=float)
    return shape_of(np.arange(len(values), dtype=float), values)


@edge(37, 43)
def sawtooth(fall):
    return shape([25, 25, 25, -fall, fall, 25]) == "sawtooth"


@edge(57, 63)
def step(jump):
    return shape([*[(100 - jump) / 7] * 7, jump]) == "step"


@edge(43, 37)
def plateau(pace):
    return shape([*[(800 - 2 * pace) / 6] * 6, pace, pace]) == "plateau"


@edge(17, 23, 3)
@edge(None, 0, 2)
def steady(slow, count):
    count, slow = (count + 1, 0) if slow is None else (count, slow)
    return shape([*[slow] * count, *[(800 - count * slow) / (8 - count)] * (8 - count)]) == "steady"


test_both_sides = edge.as_test()
