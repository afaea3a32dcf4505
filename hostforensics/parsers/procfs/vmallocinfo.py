"""/proc/vmallocinfo: the kernel's virtually contiguous areas. No address is ever returned."""

import collections
import re

from hostforensics.records.scan import VmallocCaller

# Only an area with `pages=` owns RAM. A caller without a symbol is printed as an address.
_AREA = re.compile(
    rb"^\S+ +\d+ (?:([A-Za-z_]\w*)\S*|\S+)(?: \[([\w-]+)\])? pages=(\d{1,12})", re.MULTILINE
)
# Which function the kernel credits depends on what its compiler inlined.
_BPF_MAP = re.compile(
    rb"bpf_map_area|(?:array|htab|stack|queue_stack|bloom)_map_alloc|prealloc_init"
)
_STACK = re.compile(rb"_?do_fork|kernel_clone|copy_process|dup_task_struct|alloc_thread_stack|scs_")


def callers(raw: bytes, page_size: int) -> list[VmallocCaller]:
    """Return the bytes of each caller, largest first. Kernel stacks have their own counter."""
    pages: collections.Counter[tuple[bytes, bytes]] = collections.Counter()
    for function, module, count in _AREA.findall(raw):
        pages[function, module] += int(count)
    return [
        VmallocCaller(
            count * page_size,
            function.decode() or None,
            module.decode() or None,
            bool(_BPF_MAP.search(function)),
        )
        for (function, module), count in pages.most_common()
        if not _STACK.match(function)
    ]
