"""A forking pool whose workers read their parent's table, and each build a result of their own."""

import multiprocessing
import sys
import time

table = bytes(range(256)) * (40 << 12)


def work(start):
    result = table[start : start + (20 << 20)]
    time.sleep(0.7)
    return len(result)


with multiprocessing.get_context("fork").Pool(int(sys.argv[1])) as pool:
    pool.map(work, range(4), chunksize=1)
