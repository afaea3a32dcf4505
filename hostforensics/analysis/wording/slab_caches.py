"""What a large slab cache usually means."""

import re

from hostforensics.records.report.memory import Memory

_MEANINGS = [
    (re.compile(pattern), meaning)
    for pattern, meaning in (
        (r"^dentry", "cached file names, also of files that do not exist; freeable"),
        (r"^shmem_inode", "one for each file on tmpfs; freed when the files are deleted"),
        (r"^proc_inode", "cached entries of /proc; freeable"),
        (r"^sock_inode|^(TCP|UDP|UNIX|RAW|MPTCP)|_sock_", "open or lingering sockets"),
        (r"inode|^xfs_ili", "cached file metadata; freeable"),
        (r"^buffer_head|^xfs_buf|extent", "bookkeeping for cached disk blocks; freeable"),
        (r"^radix_tree|^xa_node", "indexes of the page cache; shrinks with it"),
        (r"^skbuff", "network packets that are queued, or that a driver has leaked"),
        (r"conntrack", "tracked network connections"),
        (
            r"^(task_struct|signal_cache|sighand_cache|mm_struct|pid|cred)",
            "processes, threads and zombies",
        ),
        (r"^(vm_area_struct|anon_vma|maple_node|vma_lock)", "memory mappings of processes"),
        (r"^(filp|files_cache|eventpoll)", "open files and descriptors"),
        (r"^kernfs", "entries of sysfs and of cgroups"),
        (r"^(zio_|dnode_t|dmu_|arc_|abd_t|zfs_|sa_cache)", "ZFS caches; they shrink with the ARC"),
        (r"^(zs_handle|zspage|zswap)", "bookkeeping for zram or zswap"),
        (r"^kmalloc-rcl", "general allocations for caches, such as long file names; freeable"),
        (r"^kmalloc-cg", "general allocations for processes, such as pipes and socket buffers"),
        (r"kmalloc|^size-\d", "general allocations; steady growth points at a driver's leak"),
    )
]


def explained(memory: Memory | None) -> Memory | None:
    """Give each of a host's slab caches its meaning."""
    for cache in memory.slab_caches if memory else []:
        cache.meaning = meaning(cache.name)
    return memory


def meaning(name: str) -> str | None:
    """Return the usual reason for a cache to be large."""
    return next((text for pattern, text in _MEANINGS if pattern.search(name)), None)
