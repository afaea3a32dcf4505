"""Each target takes bytes, and has a function that gives its first inputs."""

import contextlib
import functools
import io
import json
import struct
import tarfile
import tempfile
import zipfile

import msgspec

from hostforensics import api
from hostforensics.bundle import reading, spool_format
from hostforensics.inputs import dataframes, detect
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.parsers import (
    arguments,
    bpf_fdinfo,
    cgroup_path,
    class_histogram,
    container_names,
    counters,
    drm_fdinfo,
    hami_region,
    hsperfdata,
    kernel_tables,
    registry,
    run_identity,
    runners,
    sos_commands,
)
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import read
from hostforensics.parsers.procfs import (
    loadavg,
    meminfo,
    modules,
    mountinfo,
    pid_cgroup,
    pid_io,
    pid_limits,
    pid_stat,
    pid_statm,
    pid_status,
    smaps,
    stat,
    swaps,
    vmallocinfo,
)
from tests.support import everything, history, logs, regions, snapshots
from tests.support.hosts import docker
from tests.support.pods import Pod
from tests.support.printouts import EXAMPLES
from tests.support.run import GIB, SAMPLES

_VALUES = [None, 0, -1, 1, 2, 500, 600, 2**31, 2**62, -(2**62), 1e9, "", "/", "<\n", [], {}, True]
_RECORDS = [msgspec.json.encode(each) for each in everything.story().records]
_REGION = regions.region([(1, 9, GIB), (0, 9, GIB)])
_FILES = {
    "proc/meminfo": (SAMPLES / "hidden.meminfo").read_bytes(),
    "proc/slabinfo": b"dentry 100 120 192 21 1 : tunables 0 0 0 : slabdata 6 6 0\n",
    "proc/swaps": b"Filename Type Size Used Priority\n/dev/zram0 partition 1024 8 -2\n",
    "proc/1/status": b"Name:\ta\nState:\tS (x)\nPPid:\t0\nUid:\t0\t0\nVmRSS:\t4 kB\nNSpid:\t1\n",
    "proc/self/mountinfo": b"22 1 0:20 / /dev/sh\\040m rw - tmpfs tmpfs rw,size=4k\n",
    "proc/sysvipc/shm": b"key shmid perms size cpid lpid nattch uid rss\n0 3 600 9 7 7 0 0 4096\n",
    "proc/net/sockstat": b"TCP: inuse 1 mem 40\n",
    "sos_commands/process/ps_auxwww": b"USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND\n"
    b"root 1 0.0 0.1 900 400 ? Ss 10:00 0:01 /sbin/init\n",
    "sos_commands/filesys/df_-al": b"Filesystem 1K-blocks Used Available Use% Mounted on\n"
    b"tmpfs 100 40 60 40% /run\n",
    "sys/fs/cgroup/a/memory.current": b"4096\n",
}


def _report(recording):
    report = api.analyse(recording)
    api.render(report, "json")
    api.render(report, "md")


def _open(data, analyse):
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(api.HostforensicsError):
        file.write(data)
        file.flush()
        recording = detect.open_input(file.name)
        if analyse:
            _report(recording)


def _edits(data):
    return struct.iter_unpack("<HBB", data[: min(len(data), 40) // 4 * 4])


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def records(data):
    """Edits fields of well-formed records, which gets past the checksums and the JSON reader."""
    found = [json.loads(each) for each in _RECORDS]
    for place, value, _ in _edits(data):
        places = list(_places(found))
        node, key = places[place % len(places)]
        if value % 20 < len(_VALUES):
            node[key] = json.loads(json.dumps(_VALUES[value % 20]))
        else:
            del node[key]

    def valid():
        for each in found:
            with contextlib.suppress(api.HostforensicsError):
                yield reading.decode(json.dumps(each).encode(), "")

    with contextlib.suppress(api.HostforensicsError):
        recording = dataframes.build("bundle", valid())
        _report(Scrubber(private=len(data) % 5 == 0).scrub(recording))
        api.tables(recording)


def region(data):
    content = bytearray(_REGION)
    for place, value, end in _edits(data):
        content[-1 - place % 128 if end % 2 else place % 8192] = value
    with contextlib.suppress(hami_region.RegionError):
        hami_region.region(
            hami_region.snapshot(len(content), lambda n, at: bytes(content[at : at + n]))
        )


def sos(data):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in zip(_FILES, data.split(b"\xff"), strict=False):
            (member := tarfile.TarInfo(f"sosreport-a/{name}")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    _open(packed.getvalue(), analyse=True)


def small_files(data):
    for parse in (
        meminfo.parse, counters.pairs, counters.number, counters.pressure, loadavg.parse,
        counters.per_cpu_free_pages, stat.cpus, drm_fdinfo.client, kernel_tables.colon_values,
        kernel_tables.sysv_segments, mountinfo.mounts, pid_status.parse, pid_limits.parse,
        pid_stat.parse, pid_statm.parse, pid_cgroup.path, pid_status.sizes, pid_io.written_bytes,
        sos_commands.processes,
        sos_commands.names, sos_commands.df, swaps.swaps, modules.out_of_tree,
    ):  # fmt: skip
        parse(data)
    for parse in (kernel_tables.slabinfo, kernel_tables.sockstat, kernel_tables.allocinfo):
        parse(data, 4096)
    for parse in (run_identity.tokens, run_identity.entries, cgroup_path.owner):
        parse(decode(data))
    cgroup_path.ids_of_mount(decode(data))
    container_names.of_pod_folder(decode(data))
    container_names.of_container_link(decode(data), decode(data))
    container_names.of_docker_config(data)
    list(container_names.of_podman_list(data))
    hsperfdata.heap(b"\xca\xfe\xc0\xc0" + data)
    smaps.split(1, smaps.mappings(data), None)
    smaps.rollup(data)
    class_histogram.parse(data)
    for read_words in (arguments.subject, arguments.threads_asked, arguments.node_heap_bytes):
        read_words(decode(data).split(" "))
    vmallocinfo.callers(data, 4096)
    bpf_fdinfo.parse(data, 2, 4096)
    swaps.zram("zram0", data)
    kernel_tables.zfs(data, data)


def _logs():
    limited = logs.report(state=logs.cgroup_block("/a", 300, anon=290), limited="/a")
    yield from (logs.dmesg(logs.report(logs.DAEMONS, layout=each)).encode() for each in logs.HEADS)
    yield logs.journal(limited).encode()
    yield json.dumps({"MESSAGE": limited[-1], "__REALTIME_TIMESTAMP": "17"}).encode()
    yield b"__REALTIME_TIMESTAMP=17\n_TRANSPORT=kernel\nMESSAGE=" + limited[-1].encode()
    yield b'Dec 25 10:00:00 h earlyoom[9]: sending SIGTERM to process 7 uid 0 "a": VmRSS 9 MiB'
    yield b"Killed /a due to memory pressure for /b being 60.0% > 50.0% for > 20s"
    yield b"NVRM: Xid (PCI:0000:01:00): 31, pid=600, name=a, x\nCUDA out of memory. Tried to"
    used = [2000, 3000, 4000, 5000, 6000, 7000, 9500]
    yield from (history.sar([*used, None, 900]).encode(), history.sadf(used).encode())
    yield b"$ date\nFri Dec 25 10:00:00 UTC 2026\n" + _FILES["proc/meminfo"]


def _printouts():
    """The fuzzer could not guess a wording, so it is given each of them, and each literal."""
    yield from (text.encode() for _, text, _ in EXAMPLES)
    yield from (text.encode() for text in snapshots.ALL)
    pod = Pod("shop", "web", {"app": (200, 256)})
    kill = logs.journal(logs.report(limited=pod.path("app")))
    yield from ((pod.printed(form, "app") + kill).encode() for form in ("describe", "yaml", "json"))
    yield from registry.anchors()


def _containers():
    story = everything.story()
    yield b"".join(map(spool_format.Encoder().frame, story.records[:3]))
    yield (bundle := (SAMPLES / "hidden.zip").read_bytes())
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.zip", bundle)
    yield packed.getvalue()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("sosreport-a/proc/meminfo"))
    yield packed.getvalue()[:1024]


_OUTPUT = (
    b"running 1 test\ntest m::a ... ok\nt.py::b[x] PASSED [ 50%]\n=== RUN   A\n--- PASS: A (0.8s)\n"
    b'[ RUN      ] S.A\n[       OK ] S.A (4 ms)\n{"Action":"fail","Test":"B","Elapsed":1}\n'
    b"        PASS [   0.406s] (1/3) demo m::c\n"
)
_MARKS = [
    b"12 34 ab-cd owner=1:2:ab:4\n",
    b"job@1:2:ab:4",
    docker("a").encode(),
    b"drm-driver: x\n",
]
TARGETS = {
    "log": (lambda data: read.parse_blocks([data]), _logs),
    "text": (functools.partial(_open, analyse=True), _logs),
    "printouts": (functools.partial(_open, analyse=True), _printouts),
    "containers": (functools.partial(_open, analyse=False), _containers),
    "records": (records, lambda: [bytes(range(40))]),
    "region": (region, lambda: [bytes(range(40))]),
    "sos": (sos, lambda: [b"\xff".join(_FILES.values())]),
    "small-files": (small_files, lambda: [*_FILES.values(), *_MARKS]),
    "runners": (lambda data: list(runners.RunnerEventReader().feed(data)), lambda: [_OUTPUT]),
}
