"""Arguments, mappings and a JVM's counters, on made-up inputs."""

import os
import struct

import pytest

from hostforensics.collectors import address_space
from hostforensics.collectors.source import Source
from hostforensics.parsers import arguments, hsperfdata
from hostforensics.parsers.procfs import smaps
from hostforensics.records.composition import Heap
from tests.support.hosts import Tree
from tests.support.run import MIB


@pytest.mark.parametrize(
    ("command", "subject"),
    [
        ("/usr/lib/gcc/cc1plus -quiet -I inc.c -D A=b.c /home/me/dfa.cc -o /tmp/x.s", "dfa.cc"),
        ("x86_64-linux-gnu-gcc-12 -o out.c -c src/main.c", "main.c"),
        ("rustc --crate-name serde_json --edition=2021 src/lib.rs", "serde_json"),
        ("/go/pkg/tool/compile -o a.a -p example.com/m/store x.go", "store"),
        ("ld.gold -o bin/server a.o", "server"),
        ("python3.12 -u -W ignore tools/train.py --token abc", "train.py"),
        ("python -Im pytest tests", "pytest"),
        ("python -mpip install", "pip"),
        ("python /venv/bin/gunicorn app", "gunicorn"),
        ("python -c password", None),
        ("python - password", None),
        ("java -Xmx1g -cp lib/a.jar -Dp=x org.shop.Main hunter2", "org.shop.Main"),
        ("java -jar /opt/app.jar hunter2", "app.jar"),
        ("java -m shop/org.shop.Main", "shop"),
        ("java --unknown hunter2", None),
        ("node -r ./hook.js --max-old-space-size=99 dist/server.mjs", "server.mjs"),
        ("node --key hunter2 server.js", None),
        ("node -e hunter2", None),
        ("perl -le$a=1 hunter2.pl", None),
        ("ruby -ne$_ hunter2.rb", None),
        ("php -rrun(); hunter2.php", None),
        ("node -p1+1 hunter2.js", None),
        ("java @options Hunter2", None),
        ("perl -w -Mfeature=say run.pl", "run.pl"),
        ("bash -ec hunter2", None),
        ("bash -eo pipefail ci/run.sh", "run.sh"),
        ("mysql -p hunter2.py", None),
        ("python https://user:pw@host/?key=1", None),
    ],
)
def test_subjects(command, subject):
    assert arguments.subject(command.split()) == subject


def test_figures_in_arguments():
    commands = ("xz -6T4 a", "zstd --threads=0", "sort --parallel 3", "xz a-T4")
    assert [arguments.threads_asked(each.split()) for each in commands] == [4, 0, 3, None]
    assert (
        arguments.node_heap_bytes(["--max_old_space_size=9", "--max-old-space-size=64"]) == 64 * MIB
    )


def counters(**values):
    """Write the file from its published layout. `__` in a name stands for a dot."""
    body = b""
    for key, value in values.items():
        name = key.replace("gen", "sun.gc.generation").replace("__", ".").encode() + b"\0"
        data = value + b"\0" if isinstance(value, bytes) else struct.pack("<q", value)
        vector = len(data) * isinstance(value, bytes)
        body += (
            struct.pack("<iii4xi", 20 + len(name + data), 20, vector, 20 + len(name)) + name + data
        )
    return (
        b"\xca\xfe\xc0\xc0\x01\x02\x00\x01" + struct.pack("<iiqii", 0, 0, 0, 32, len(values)) + body
    )


GENERATIONS = {
    "gen__0__maxCapacity": MIB, "gen__1__maxCapacity": 2 * MIB + 24, "gen__0__space__0__used": 30,
    "gen__0__space__1__used": 5, "gen__1__space__0__used": 40,
}  # fmt: skip


def test_a_heap_limit_by_collector_and_by_who_chose_it():
    serial = hsperfdata.heap(counters(**GENERATIONS, sun__gc__policy__name=b"Copy:MSC"))
    assert (serial.limit_bytes, serial.used_bytes, serial.retained_bytes) == (3 * MIB, 75, 45)
    options = (b"", b"-XX:MaxRAMPercentage=75.0", b"-ea -Xmx1g")
    others = [hsperfdata.heap(counters(**GENERATIONS, java__rt__vmArgs=each)) for each in options]
    assert [(each.limit_bytes, each.limit_percent) for each in others] == [
        (2 * MIB, 25),
        (2 * MIB, 75),
        (2 * MIB, None),
    ]


def test_damaged_counters_give_nothing_or_a_heap():
    whole = counters(**GENERATIONS)
    for place in range(len(whole)):
        for raw in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            found = hsperfdata.heap(raw)
            assert found is None or 0 <= found.used_bytes < 1 << 56


def mappings(*rows, start=0x7F00_0000_0000):
    """Each row is KiB of size, permissions, KiB resident and a name. They follow one another."""
    text = ""
    for kib, permissions, rss, name in rows:
        anon = 0 if name.startswith("/") else rss
        text += (
            f"{start:x}-{start + (kib << 10):x} {permissions} 0 00:00 0    {name}\nSize: {kib} kB\n"
        )
        text += f"Rss: {rss} kB\nPss: 0 kB\nAnonymous: {anon} kB\nVmFlags: rd\n"
        start += kib << 10
    return text.encode()


def test_each_shape():
    raw = mappings(
        (65536 + 1024, "rw-p", 1, ""), (65536 - 1024, "---p", 0, ""),
        (65536 - 8, "rw-p", 2, ""), (8, "---p", 0, ""), (900, "rw-p", 4, ""),
        (4, "---p", 0, ""), (8192, "rw-p", 8, ""), (132, "rw-p", 16, "[stack]"),
        (68, "---p", 0, ""), (8192, "rw-p", 32, ""), (400, "rw-p", 64, "[heap]"),
        (400, "r-xp", 128, "/usr/lib/a b.so"), (400, "rw-s", 256, "/dev/shm/a"),
    )  # fmt: skip
    found = smaps.split(1, smaps.mappings(raw), None)
    parts = "arena", "stack", "other", "malloc", "file", "shared"
    assert [getattr(found, f"{each}_bytes") >> 10 for each in parts] == [3, 24, 36, 64, 128, 256]
    assert found.arenas == 3


@pytest.mark.parametrize("planted", ["file", "link", "linked folder", "pipe"])
def test_counters_are_read_only_from_a_plain_file(planted):
    tree = Tree().write("elsewhere/9", counters(**GENERATIONS))
    path = "/tmp/hsperfdata_a/9"
    tree.write("proc/9/smaps", mappings((32, "rw-s", 4, path), (32, "r-xp", 4, "/jdk/libjvm.so")))
    if planted == "link":
        tree.link(f"proc/9/root{path}", tree.root / "elsewhere/9")
    elif planted == "linked folder":
        tree.link("proc/9/root/tmp/hsperfdata_a", tree.root / "elsewhere")
    else:
        tree.write(f"proc/9/root{path}", counters(**GENERATIONS))
    if planted == "pipe":
        os.unlink(pipe := tree.root / f"proc/9/root{path}")
        os.mkfifo(pipe)
    heap = address_space.read(Source(tree.root), 9).heap
    assert heap.limit_bytes == 2 * MIB if planted == "file" else heap == Heap("jvm")


def test_a_mapping_that_changed_during_the_read_counts_once():
    raw = mappings((400, "rw-p", 400, "")) + mappings((800, "rw-p", 700, ""), (8, "rw-p", 8, ""))
    assert [each.rss_bytes >> 10 for each in smaps.mappings(raw)] == [700, 8]


@pytest.mark.parametrize(
    ("kib", "flags", "part"),
    [
        (5000, "gu nh", "stack"),
        (3 * 8196, "nh", "stack"),
        (3 * 8192, "nh", "other"),
        (8196, "", "other"),
    ],
)
def test_stacks_whose_guards_are_no_mappings(kib, flags, part):
    raw = mappings((kib, "rw-p", 64, "")).replace(b"VmFlags: rd", f"VmFlags: rd {flags}".encode())
    assert getattr(smaps.split(1, smaps.mappings(raw), None), f"{part}_bytes") == 64 << 10


def test_class_space_at_a_low_address_is_not_zgcs_heap():
    raw = mappings((1024, "rw-p", 16, ""), start=1 << 30) + mappings(
        (307200, "rw-s", 307200, "/memfd:java_heap")
    )
    found = smaps.split(1, smaps.mappings(raw), Heap("jvm", committed_bytes=300 * MIB))
    assert (found.heap_bytes, found.other_bytes) == (300 * MIB, 16 << 10)


def test_gos_heap_at_a_random_address_is_no_arena():
    arena = (65536, "rw-p", 900, "")
    raw = mappings(arena, start=0x3D26_0800_0000) + mappings(
        (65536, "rw-p", 20, ""), (8, "r-xp", 0, "[vdso]")
    )
    found = smaps.split(1, smaps.mappings(raw), None, "go")
    assert (found.heap_bytes >> 10, found.arena_bytes >> 10) == (900, 20)


def test_nodes_cap_is_from_its_arguments_before_its_environment():
    tree = Tree().write("proc/9/smaps", mappings((32, "r-xp", 4, "/usr/bin/node")))
    tree.write("proc/9/environ", "A=--max-old-space-size=1\0NODE_OPTIONS=--max-old-space-size=64\0")
    assert address_space.read(Source(tree.root), 9).heap == Heap("node", 64 * MIB)
    tree.write("proc/9/cmdline", "node\0--max-old-space-size=48\0")
    assert address_space.read(Source(tree.root), 9).heap == Heap("node", 48 * MIB)
