"""Which place is named, from made-up tables. Sizes are in MiB."""

import pytest

from hostforensics.parsers import class_histogram
from hostforensics.recorder.why.agents.read_capture import Line, place_of
from hostforensics.records.profiles import Place, Profile
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobPeak, JobSample
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.run import MIB, ids

edge = Edges()


def profiled(
    places, outside=lambda t: 0, status=137, pooled=lambda t: 0, sampled=None, untouched=0
):
    """`places` and `sampled` give each function's size, and its sample in KiB, at a time."""
    story, peak = Story().add(JobStart(0, ["python3"], 40)), 0
    for t in range(21):
        sizes, samples = places(t), sampled(t) if sampled else {}
        rows = [
            Place(
                int(sizes.get(name, 0) * MIB),
                name,
                "app.py",
                7,
                sampled_bytes=samples.get(name, 0) << 10,
            )
            for name in {*sizes, *samples}
        ]
        total, sample = sum(each.bytes for each in rows), sum(samples.values()) << 10
        size = int(total + (10 + outside(t) + pooled(t) - untouched * bool(t)) * MIB)
        story.poll([(40, "python3", size, {"in_job": True})])
        story.add(
            JobSample(t, size),
            Profile(t + 0.01, 40, "python", "memray", 0, total, rows, pooled(t) * MIB, sample),
        )
        peak = max(peak, size)
    return story.add(JobPeak(20, peak, peak, is_final=True), JobEnd(20.5, status)).report()


def named(report):
    is_named = "allocated-in" in ids(report)
    assert is_named == ("was allocated in" in report.headline)
    return report.allocations[0].function if is_named else None


def model(t):
    return {"model": 500 * (t > 0)}


@pytest.mark.parametrize(
    ("places", "status", "place", "mib"),
    [
        (lambda t: model(t) | {"leak": 5 * t}, 137, "leak", 95),
        (lambda t: model(t) | {"leak": 5 * t}, 0, "leak", 95),
        (lambda t: model(t) | {"leak": 3 * t, "scratch": 200 * (t % 4 == 0 < t)}, 137, "leak", 48),
        (lambda t: model(t) | {"spike": 200 * (t > 17)}, 137, "spike", 200),
        (lambda t: model(t) | {"spike": 200 * (t > 17)}, 0, "model", 500),
        (lambda t: {"spike": 300 * (7 < t < 10), "rest": 20 * (t > 0)}, 0, "spike", 300),
    ],
    ids=["leak", "leak-ends-well", "beneath-scratch", "spike", "peak-of-a-success", "freed"],
)
def test_the_place_that_grew_is_named(places, status, place, mib):
    report = profiled(places, status=status)
    assert (named(report), report.allocations[0].bytes) == (
        place,
        pytest.approx(mib * MIB, rel=0.1),
    )


def test_growth_that_no_table_has_names_no_start_up():
    report = profiled(model, outside=lambda t: 10 * t)
    assert (report.allocations, "allocations-elsewhere" in ids(report)) == ([], True)


def test_pools_go_to_the_line_whose_objects_live():
    report = profiled(
        model, pooled=lambda t: 8 * t, sampled=lambda t: {"keeper": 100 * t, "ring": 900 * (t > 0)}
    )
    assert (named(report), report.allocations[0].bytes) == (
        "keeper",
        pytest.approx(154 * MIB, rel=0.05),
    )


def test_a_block_that_is_filled_slowly_is_named():
    assert named(profiled(model, outside=lambda t: (25 * t - 500) * (t > 0))) == "model"


def test_a_reservation_is_not_named_over_what_grew():
    report = profiled(
        lambda t: {"reserve": 900 * (t > 0), "load": 100 * (t > 0)}, untouched=900, status=0
    )
    assert named(report) is None


@edge(55, 65)
def a_place_holds_most(percent):
    return (
        named(profiled(lambda t: {"one": percent * t / 10, "other": (100 - percent) * t / 10}))
        == "one"
    )


@edge(45, 55)
def the_tables_explain_the_growth(percent):
    report = profiled(
        lambda t: {"one": percent * t / 10}, outside=lambda t: (100 - percent) * t / 10
    )
    return bool(report.allocations)


@edge(6, 10)
def a_sample_speaks_for_its_pools(kib):
    return bool(
        named(profiled(lambda t: {}, pooled=lambda t: 8 * t, sampled=lambda t: {"one": kib * t}))
    )


def test_the_place_of_a_python_stack_is_the_programs_own_line():
    library = Line("loads", "/usr/lib/python3.11/json/__init__.py", 346)
    package = Line("read_csv", "/venv/lib/python3.11/site-packages/pandas/io.py", 9)
    inner, outer = Line("<listcomp>", "/app/main.py", 5), Line("load", "/app/main.py", 4)
    script = Line("<module>", "/venv/bin/gunicorn", 8)
    assert place_of([library, package, inner, outer, script]) == Line("load", "/app/main.py", 5)
    assert place_of([library, package, script]) == package
    assert place_of([library]) is None


def test_a_histogram_in_javas_spelling():
    text = b"""7:
 num     #instances         #bytes  class name (module)
   1:          5000        9000000  [B (java.base@17.0.15)
   2:            20            800  [[Lshop.Cart$Line;
   3:             1             16  shop.Main$$Lambda$1/0x00007f0000000a08
Total          5021        9000816
"""
    found = [(each.type, each.objects, each.bytes) for each in class_histogram.parse(text)]
    assert found == [
        ("byte[]", 5000, 9000000),
        ("shop.Cart$Line[][]", 20, 800),
        ("shop.Main$$Lambda$1", 1, 16),
    ]


test_both_sides = edge.as_test()
