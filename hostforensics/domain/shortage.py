"""The shares from which a host, its swap or a cgroup counts as short of memory."""

# With more than this share of RAM available, a host had room: it held nobody up, and killed nobody.
ROOMY_SHARE = 0.25
# earlyoom acts below this share of RAM by default, and other watchdogs below it too.
WATCHDOG_SHARE = 0.1
# With swap full, nothing more can make room, so the host is in danger from this share already.
LOW_SHARE_WITHOUT_SWAP = 0.15
# Swap is handed out in clusters, so a little stays free when it has run out.
SWAP_LEFT_SHARE = 0.05
# Reclaim frees pages in batches, so a cgroup at its limit is read a little below it.
AT_LIMIT_SHARE = 0.9
