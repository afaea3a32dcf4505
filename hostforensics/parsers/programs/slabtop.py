"""`slabtop`, and /proc/slabinfo, which it reads."""

from collections.abc import Iterator

from hostforensics.parsers import kernel_tables
from hostforensics.parsers.printout import Table, regex, size_in
from hostforensics.records.statements import ListedSlabCache

_ROW = r"^\d+ \d+ \d{1,3}% [\d.,]+K \d+ \d+ (\d{1,15}(?:\.\d+)?[KMG]) ([\w:./-]{1,64})"
# A paste does not say its page size, and nearly every machine has this one.
_PAGE_BYTES = 4096


def _slabtop(text: str) -> Iterator[ListedSlabCache]:
    for size, name in regex(_ROW).findall(text):
        yield ListedSlabCache(name, size_in(size))


def _slabinfo(text: str) -> Iterator[ListedSlabCache]:
    for cache in kernel_tables.slabinfo(text.encode(), _PAGE_BYTES):
        # An old kernel puts a cgroup's name in brackets after the cache's.
        yield ListedSlabCache(cache.name.partition("(")[0], cache.bytes)


TABLES = [Table(["OBJ/SLAB", "K dentry", "K kmalloc"], _slabtop), Table([": slabdata"], _slabinfo)]
