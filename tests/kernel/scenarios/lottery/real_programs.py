"""Debian's own programs in untidy incidents. Each is driven by a small process beside it."""

import contextlib
import os
import socket
import struct
import subprocess
import time
from pathlib import Path

from .actors import MIB, changes, is_over, leave, libc, ramp, say, wait_for_go

WORK = Path("/var/tmp/real")
_POSTGRES = "/usr/lib/postgresql/15/bin"
_APP = """
import os
kept = []
def app(environ, start):
    data = b"x" * (1 << 20)
    if os.environ["LEAKS"]:
        kept.append(data)
    start("200 OK", [])
    return []
"""


def prepare(kind):
    """Make a program's files, outside its cgroup."""
    WORK.mkdir(exist_ok=True)
    WORK.chmod(0o777)
    if kind == "postgres":
        subprocess.run(["rm", "-rf", WORK / "data"], check=True)
        subprocess.run(["tar", "-xf", "/exchange/postgres.tar", "-C", WORK], check=True)
        subprocess.run(["chown", "-R", "1", WORK / "data"], check=True)
    (WORK / "app.py").write_text(_APP)
    if kind == "compiler":
        (WORK / "table.c").write_text(f'const char table[] = "{"x" * (14 * MIB)}";\n')
        (WORK / "Makefile").write_text("%.o:\n\tgcc -fsyntax-only -w table.c\n")
    os.sync()


def _workers(program):
    return changes()["workers"].get(program.name, program.workers)


def _serve(*command, **options):
    libc.prctl(15, b"driver")
    subprocess.Popen(list(map(str, command)), cwd=WORK, stdout=subprocess.DEVNULL, **options)


def _connect(path):
    while True:
        with contextlib.suppress(OSError):
            line = socket.socket(socket.AF_UNIX)
            line.connect(str(WORK / path))
            return line
        time.sleep(0.2)


def _finish(command):
    """Run a command in this process's place, as far as the planter and the recorder can tell."""
    libc.prctl(15, b"driver")
    status = subprocess.run(command, shell=True, cwd=WORK, check=False).returncode
    if status == 0:
        say("done")
    leave(128 - status if status < 0 else status)


def postgres(program):
    def session():
        start = b"\0\3\0\0user\0app\0database\0postgres\0\0"
        while True:
            line = _connect(".s.PGSQL.5432")
            line.sendall(struct.pack("!i", len(start) + 4) + start)
            if _is_answered(line):
                return line
            time.sleep(0.2)

    def queries(lines):
        sql = f"select pg_sleep(3 + {len(lines)}), length(x) from"
        sql += f" (select repeat(repeat('x', 4096), {int(program.mib) * 256}) x offset 0) t\0"
        for line in lines:
            with contextlib.suppress(OSError):
                line.sendall(b"Q" + struct.pack("!i", len(sql) + 4) + sql.encode())
            time.sleep(0.7)
        return all(map(_is_answered, lines))

    settings = "shared_buffers=16MB", "listen_addresses=", "fsync=off", "restart_after_crash=off"
    options = [word for each in settings for word in ("-c", each)]
    _serve(f"{_POSTGRES}/postgres", "-D", "data", "-k", WORK, *options, user=1)
    lines = [session() for _ in range(_workers(program))]
    say("ready")
    wait_for_go()
    time.sleep(1)
    if queries(lines):
        say("done")


def _is_answered(line):
    """Read up to PostgreSQL's ReadyForQuery, and say whether it came."""
    with contextlib.suppress(OSError):
        said = b""
        while part := line.recv(4096):
            if (said := said + part).endswith(b"Z\0\0\0\5I"):
                return b"SERROR" not in said
    return False


def redis(program):
    def ask(command):
        line.sendall(f"{command}\r\n".encode())
        return line.recv(4096)

    def fill(keys):
        """Write all of the next value."""
        ask(f"BITOP NOT k{next(keys)} seed")

    _serve(
        "redis-server", "--port", 0, "--unixsocket", WORK / "redis", "--save", "",
        "--rdb-key-save-delay", 2_000_000, "--disable-thp", "yes",
    )  # fmt: skip
    line, count = _connect("redis"), int(program.mib) // 4
    ask(f"SETRANGE seed {4 * MIB - 4096} x")
    keys = iter([*range(count)] * 2)
    for _ in range(count):
        fill(keys)
    say("ready")
    wait_for_go()
    time.sleep(2.5)
    with contextlib.suppress(OSError):
        ask("BGSAVE")
        ramp(lambda: fill(keys), 4, program.rate, 4 * count)
        time.sleep(1)
        if b"rdb_bgsave_in_progress:1" in ask("INFO persistence"):
            say("done")


def gunicorn(program):
    def request():
        with contextlib.suppress(OSError), _connect("http") as line:
            line.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return line.recv(100)

    leaks = "" if program.name in changes()["mended"] else "yes"
    _serve(
        "gunicorn", "-w", _workers(program), "-b", f"unix:{WORK}/http", "--preload", "app:app",
        env=os.environ | {"LEAKS": leaks, "PYTHONPATH": "/usr/lib/python3/dist-packages"},
    )  # fmt: skip
    while not (request() or is_over()):
        pass
    time.sleep(1)
    say("ready")
    wait_for_go()
    say("done")
    ramp(request, 1, program.rate)


def xz(program):
    blocks = f"--block-size=3MiB --lzma2=dict=3MiB,mf=hc4,mode=fast -T{_workers(program)}"
    _finish(f"head -c {3 * program.workers}M /dev/zero | xz {blocks} > /dev/null")


def compiler(program):
    targets = " ".join(f"{number}.o" for number in range(program.workers))
    _finish(f"make -s -j{_workers(program)} {targets}")
