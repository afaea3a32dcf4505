"""The compact table and the decoder's shortcut give what plain arithmetic on the polls gives."""

import math

import msgspec
import numpy as np
import pytest

from hostforensics import api
from hostforensics.analysis.measures.core import Measures
from hostforensics.bundle import archive
from hostforensics.inputs import dataframes, process_usage, quick_polls
from hostforensics.records.poll import Poll, Process, Usage
from hostforensics.records.session import Host

HOST = Host(0, 0, 1, 4096)


def test_figures_stay_exact_as_they_outgrow_each_narrow_type():
    sizes = [0, 255, 256, 65_536, 2**24 + 1, 2**36 + 4096, 2**53 - 1, None, 7]
    polls = [Poll(n, n, usage=[Usage(70_000, 1, 0, size, size, 9)]) for n, size in enumerate(sizes)]
    polls[0].processes = [Process(70_000, 5, "job")]
    # The rows of a process that no poll describes are left out. Here they fill a block each poll.
    for poll in polls:
        poll.usage += [Usage(3, 0, 0, 0, 0, 0)] * process_usage.BLOCK_ROWS
    archive.seal_records(lambda: [HOST, *polls], HOST, "a.zip")
    usage = api.load("a.zip").usage
    assert [None if math.isnan(each) else each for each in usage["swap_bytes"]] == sizes
    assert usage["rss_bytes"].tolist() == [1 + (size or 0) for size in sizes]
    assert (usage["id"].tolist(), usage["poll"].tolist()) == ([70_000] * 9, list(range(9)))


def test_sums_and_peaks_over_many_blocks_match_a_table_of_polls_by_processes():
    chance = np.random.default_rng(1)
    table, changed = chance.integers(1, 1 << 30, (200, 600)), chance.random((200, 600)) < 0.7
    polls = [Poll(n, n) for n in range(200)]
    polls[0].processes = [Process(key, key + 1, f"name-{key % 40}") for key in range(600)]
    for n, poll in enumerate(polls):
        table[n] = np.where(changed[n] | (n == 0), table[n], table[n - 1])
        keys = np.flatnonzero(changed[n] | (n == 0)).tolist()
        poll.usage = [Usage(key, int(table[n, key]), 0, 0, 0, None) for key in keys]
    processes = Measures(dataframes.build("bundle", [HOST, *polls])).processes
    assert processes.summed(range(600)).tolist() == table.sum(axis=1).tolist()
    assert processes.peaks["peak_bytes"].to_dict() == dict(enumerate(table.max(axis=0)))
    assert processes.usage_at(150)["rss_bytes"].to_dict() == dict(enumerate(table[150]))
    by_name = {f"name-{n}": table[:, n::40].sum(axis=1).max() for n in range(40)}
    largest = sorted(by_name.items(), key=lambda each: -each[1])[:25]
    assert [(each.name, each.peak_rss_bytes) for each in processes.groups("name")] == largest


@pytest.mark.parametrize(
    "rows",
    [
        "[[1,2,3,4,5]]", "[[1,2,3,4,5,6,7]]", "[[1,2,3,4,5],[6,7,8,9,10,11,12]]", "[[1,2,3,4,5,null]]",
        "[[1,-2,3,4,5,6]]", "[[1,2.5,3,4,5,6]]", '[[1,"2",3,4,5,6]]', "[[1,,3,4,5,6]]", "7",
        f"[[1,{2**62 + 1},3,4,5,6]]", f"[[1,{2**64 + 5},3,4,5,6]]", "[[1,2,3,4,5,6]],\"new\":1",
    ],
)  # fmt: skip
def test_only_plain_rows_take_the_shortcut(rows):
    line = msgspec.json.encode(Poll(0, 0, usage=[Usage(1, 2, 3, 4, 5, 6)]))
    assert quick_polls.decode(line).figures.tolist() == [1, 2, 3, 4, 5, 6]
    assert quick_polls.decode(line.replace(b"[[1,2,3,4,5,6]]", rows.encode())) is None


def test_a_full_poll_that_repeats_an_earlier_one_still_undoes_what_came_between():
    steady = [Process(1, 1, "daemon")]
    polls = [Poll(n, n, n != 2, processes=steady) for n in range(5)]
    polls[2].processes = [Process(1, 1, "renamed"), Process(2, 2, "brief")]
    archive.seal_records(lambda: [HOST, *polls], HOST, "a.zip")
    rows = api.load("a.zip").processes[["name", "first_poll", "end_poll"]]
    assert rows.to_numpy().tolist() == [["daemon", 0, 5], ["brief", 2, 3]]
