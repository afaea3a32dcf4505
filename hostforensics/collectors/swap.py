"""Swap areas, zram devices and the zswap pool."""

from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import swaps
from hostforensics.records.poll import Compressed, Poll


def read(source: Source, poll: Poll) -> None:
    """Fill in a poll whose meminfo and vmstat are already there."""
    if poll.meminfo.get("SwapTotal") != 0:
        poll.swap = swaps.swaps(source.need("/proc/swaps", "swap devices") or b"")
    # zram keeps its data in these pages, so with none there is nothing to list.
    if poll.vmstat.get("nr_zspages") != 0 or not source.is_live:
        for name in source.glob("/sys/block/zram*"):
            raw = source.need(f"{name}/mm_stat", "zram")
            if device := swaps.zram(name.rpartition("/")[2], raw or b""):
                poll.compressed.append(device)
    if poll.meminfo.get("Zswap"):
        poll.compressed.append(
            Compressed("zswap", poll.meminfo.get("Zswapped"), poll.meminfo["Zswap"])
        )
