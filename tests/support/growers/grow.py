"""Takes more of one thing until it is refused: `native` memory, `threads`, `mappings` or `shm`."""

import mmap
import os
import sys
import tempfile
import threading
import time

what, kept = sys.argv[1], []
while True:
    if what == "native":
        kept.append(bytearray(8 << 20))
    elif what == "threads":
        threading.Thread(target=time.sleep, args=(3600,), daemon=True).start()
    elif what == "mappings":
        # Shared mappings are never merged with their neighbours.
        kept += [mmap.mmap(-1, 4096) for _ in range(50)]
        time.sleep(0.2)  # The limits are looked at once a second, so a faster climb is not seen.
    else:
        # The file has no name, so nothing is left for a scan after the job.
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            os.ftruncate(file.fileno(), 1 << 20)
            kept.append(mmap.mmap(file.fileno(), 1 << 20))
        kept[-1][:] = bytes(1 << 20)
    time.sleep(0.002)
