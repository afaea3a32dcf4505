"""burst.py WORKERS MIB SECONDS [SHARED_MIB [rewrite]]: forks hold memory together, for a moment."""

import mmap
import os
import sys
import time

workers, mib, seconds, shared = (float(each) for each in [*sys.argv[1:5], 0][:4])
inherited = bytearray(b"x") * (int(shared) << 20)
time.sleep(0.2)
(ready, tell_ready), (end, tell_end) = os.pipe(), os.pipe()
for _ in range(int(workers)):
    if os.fork() == 0:
        os.close(tell_end)
        own = mmap.mmap(-1, int(mib) << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        if "rewrite" in sys.argv:
            inherited[::4096] = bytes(len(inherited) // 4096)
        os.write(tell_ready, b".")
        os.read(end, 1)
        os._exit(0)
for _ in range(int(workers)):
    os.read(ready, 1)
time.sleep(seconds)
os.close(tell_end)
for _ in range(int(workers)):
    os.wait()
