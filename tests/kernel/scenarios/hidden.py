"""Memory that no process shows, planted singly and together. Each planter returns what it made."""

import contextlib
import ctypes
import mmap
import os
import re
import resource
import socket
import time
from pathlib import Path

from scenarios.plant import MIB, Collect, container, end, libc, meminfo, sh, snapshot, spawn, touch

CLONE_NEWNS, MADV_PAGEOUT, SYS_BPF = 0x20000, 21, 321


def _stuff(fd):
    """Write until the buffer is full, and return how much went in."""
    os.set_blocking(fd, False)
    total = 0
    with contextlib.suppress(BlockingIOError):
        while True:
            total += os.write(fd, bytes(65536))
    return total


def _owner(name, letter, work):
    """Run `work` in a container. It returns the bytes that it planted, and what to keep."""
    group = container(letter)

    def report():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20000, 20000))
        count, kept = work()
        Path("/var/tmp/planted").write_text(str(count))
        return kept

    pid = spawn(name, report, group)
    return {"pid": pid, "cgroup": group, "bytes": int(Path("/var/tmp/planted").read_text())}


def _buffers(size, make):
    def work():
        total, kept = 0, []
        while total < size * MIB:
            kept.append(ends := make())
            total += _stuff(ends[1] if isinstance(ends[1], int) else ends[1].fileno())
        return total, kept

    return work


def pipes(size):
    return _owner("relay", "1", _buffers(size, os.pipe))


def unix_sockets(size):
    return _owner("broker", "2", _buffers(size, socket.socketpair))


def tcp(size):
    sh("sysctl -q net.ipv4.tcp_mem='200000 200000 200000'")

    def connect():
        with socket.create_server(("127.0.0.1", 0)) as server:
            client = socket.create_connection(server.getsockname())
            return server.accept()[0], client

    return _owner("proxy", "3", _buffers(size, connect))


def zram(size):
    sh(
        "modprobe zram && echo 400M > /sys/block/zram0/disksize && mkswap -q /dev/zram0 && swapon"
        " /dev/zram0"
    )

    def work():
        memory, noise = touch(size), os.urandom(MIB)
        for _ in range(size):
            memory.write(noise)
        memory.madvise(MADV_PAGEOUT)
        return size * MIB, memory

    return {
        **_owner("java", "4", work),
        "undo": "swapoff /dev/zram0; echo 1 > /sys/block/zram0/reset",
    }


def _file(size, make):
    def work():
        os.posix_fallocate(fd := make(), 0, size * MIB)
        return size * MIB, fd

    return work


def memfd(size):
    return _owner("browser", "5", _file(size, lambda: os.memfd_create("private-memfd-name")))


def deleted(size):
    def make():
        fd = os.open("/dev/shm/private-file-name", os.O_RDWR | os.O_CREAT)
        os.unlink("/dev/shm/private-file-name")
        return fd

    return _owner("logger", "6", _file(size, make))


def namespace(size):
    def make():
        libc.unshare(CLONE_NEWNS)
        sh("busybox mount --make-rprivate / && busybox mount -t tmpfs none /srv")
        return os.open("/srv/data", os.O_RDWR | os.O_CREAT)

    return _owner("sandbox", "7", _file(size, make))


def sysv(size):
    def work():
        libc.shmat.restype = ctypes.c_void_p
        address = libc.shmat(libc.shmget(0, size * MIB, 0o1600), None, 0)
        ctypes.memset(address, 1, size * MIB)
        return size * MIB, None

    return {**_owner("oracle", "8", work), "undo": "ipcrm -a"}


def abandoned_sysv(size):
    planted = sysv(size)
    end([planted.pop("pid")])
    return planted


def shared_anonymous(size):
    def work():
        return size * MIB, mmap.mmap(-1, size * MIB, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)

    return _owner("postgres", "9", work)


def huge_pages(size):
    sh(f"sysctl -q vm.nr_hugepages={size // 2}")
    return {"bytes": size * MIB, "undo": "sysctl -q vm.nr_hugepages=0"}


def dentries(size):
    count = size * MIB // 192
    folder = os.open("/var/tmp", os.O_RDONLY)
    for number in range(count):
        os.access(str(number), os.F_OK, dir_fd=folder)
    return {"bytes": count * 192, "undo": "echo 3 > /proc/sys/vm/drop_caches"}


def bpf_map(kind, key, value, entries, flags=0):
    attributes = (ctypes.c_uint32 * 32)(kind, key, value, entries, flags)
    fd = libc.syscall(SYS_BPF, 0, attributes, ctypes.sizeof(attributes))
    assert fd >= 0, os.strerror(ctypes.get_errno())
    return fd


def _free_bytes():
    """MemFree, with the pages that the CPU's own lists hold."""
    listed = re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())
    return meminfo("MemFree") + 4096 * sum(map(int, listed))


def _map_owner(*shape, filled=0, pin=None):
    """The truth is how far free memory fell. A second descriptor must not count again."""

    def work():
        before, fd = _free_bytes(), bpf_map(*shape)
        key, value = ctypes.c_uint64(), ctypes.create_string_buffer(shape[2])
        update = (ctypes.c_uint64 * 16)(fd, ctypes.addressof(key), ctypes.addressof(value))
        for key.value in range(filled):
            assert libc.syscall(SYS_BPF, 2, update, ctypes.sizeof(update)) == 0
        if pin:
            path = ctypes.create_string_buffer(pin.encode())
            assert (
                libc.syscall(SYS_BPF, 6, (ctypes.c_uint64 * 2)(ctypes.addressof(path), fd), 16) == 0
            )
        return before - _free_bytes(), (fd, os.dup(fd))

    return _owner("cilium-agent", "c", work)


def bpf_array(size):
    return _map_owner(2, 4, 8, size * MIB // 8)


def bpf_hash(size):
    return _map_owner(1, 16, 200, size * MIB // 280)


def bpf_ring(size):
    return _map_owner(27, 0, 0, size * MIB)


def bpf_per_cpu(size):
    """The allocator's own tables come on top, and are not the map's."""
    return {**_map_owner(6, 4, 4096, size * MIB // 4096), "bytes": size * MIB}


def bpf_growing(size):
    return _map_owner(1, 8, 4000, size * MIB // 4096, 1, filled=size * MIB // 4096)


def bpf_empty(size):
    return _map_owner(1, 8, 4000, size * MIB // 4096, 1)


def bpf_pinned(size):
    sh("busybox mount -t bpf none /sys/fs/bpf")
    planted = _map_owner(2, 4, 8, size * MIB // 8, pin="/sys/fs/bpf/kept")
    end([planted.pop("pid")])
    return {**planted, "undo": "rm /sys/fs/bpf/kept"}


def bpf():
    return _singly((bpf_array, 128), (bpf_hash, 128), (bpf_ring, 128), (bpf_pinned, 128))


def other_bpf():
    return _singly((bpf_empty, 128), (bpf_growing, 128), (bpf_per_cpu, 128))


def _singly(*planters):
    truth = {}
    for planter, size in planters:
        truth[planter.__name__] = planted = planter(size)
        snapshot(planter.__name__)
        end([planted["pid"]] if "pid" in planted else [])
        sh(planted.get("undo", ":"))
    return truth


def buffers():
    snapshot("idle")
    return _singly((pipes, 150), (unix_sockets, 150), (tcp, 150), (zram, 100))


def buffers_v1():
    return _singly((pipes, 150), (unix_sockets, 150))


def shared():
    return _singly(
        *((each, 150) for each in (memfd, deleted, namespace, abandoned_sysv, huge_pages)),
        (dentries, 40),
    )


def together():
    planters = (huge_pages, zram, pipes, tcp, memfd, deleted, namespace, sysv, shared_anonymous)
    truth = {each.__name__: each(60) for each in planters} | {"dentries": dentries(30)}
    snapshot("together")
    sh("cat /proc/meminfo > /exchange/together.meminfo")
    return truth


def in_a_container():
    """One container is full of tmpfs though its process is small; another only warms its cache."""
    recorder = Collect("containers")
    full, reader = container("a", limit=200), container("b", limit=120)
    spawn("web", lambda: sh("dd if=/dev/zero of=/dev/shm/cache bs=1M count=185 status=none"), full)

    def warm():
        with open("/dev/vda", "rb", buffering=0) as disk:
            for _ in range(20):
                disk.read(8 * MIB)
                time.sleep(0.4)
            time.sleep(1.5)

    spawn("backup", warm, reader)
    recorder.finish()
    return {"full": full, "reader": reader, "total": meminfo("MemTotal")}
