"""A forking pool whose workers read their parent's table, and each build a result of their own."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

table = bytes(range(256)) * (40 << 12)


def work(start):
    result = table[start : start + (20 << 20)]
    time.sleep(0.7)
    return len(result)


# multiprocessing.Pool would wait for ever for a worker that was killed.
with ProcessPoolExecutor(int(sys.argv[1]), multiprocessing.get_context("fork")) as pool:
    list(pool.map(work, range(4)))
