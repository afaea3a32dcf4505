"""From a seed to an untidy incident: programs, their limits, and who is at fault. Sizes are MiB."""

import random
from typing import NamedTuple

from .tidy import LARGE_GUEST_MIB, NAMES, OWN, PARENT, SIBLING, SMALL_GUEST_MIB, need

REAL = ("postgres", "redis", "gunicorn", "xz", "compiler")
USER = "/user.slice/user-1001.slice"
# What the small guest has for programs, beside its kernel, the planter and the recorder.
_HOST_ROOM = 330
# The recorder, and the process that drives a real program.
_BESIDE_A_JOB = 35
_SERVICES = (*NAMES, "grafana", "haproxy", "sidekiq", "envoy", "celery", "mysqld", "puma", "etcd")


class Program(NamedTuple):
    """`does` is a function of programs.py or of real_programs.py."""

    name: str
    does: str
    cgroup: str
    mib: float
    # Seconds into the recording. With None, it is up and steady before that.
    start: float | None = None
    # MiB a second, for what grows or leaks.
    rate: float = 0
    workers: int = 0
    adj: int = 0
    uid: int | None = None

    @property
    def leaks(self):
        return self.does in ("leak", "pool", "gunicorn")


class Draw(NamedTuple):
    seed: int
    kind: str
    kernel: str
    cgroups: str
    root: bool
    log: bool
    programs: list[Program]
    # The cgroup that runs out, or None for the host; and every limit that is set.
    limited: str | None = None
    limits: dict[str, int] = {}  # noqa: RUF012
    # The place in `programs` of the one at fault, and each reason for it that is true.
    culprit: int | None = None
    reasons: tuple[str, ...] = ()
    # The place of the one that `collect` wraps.
    job: int | None = None
    # The incident is over after this many kills.
    kills: int = 1
    # The place of one that dies at a limit of its own, before the incident.
    earlier: int | None = None
    floors: dict[str, int] = {}  # noqa: RUF012
    hidepid: bool = False
    container: bool = False
    slow_polls: bool = False

    @property
    def guest_mib(self):
        return LARGE_GUEST_MIB if self.limited else SMALL_GUEST_MIB


def draw(seed):
    chance = random.Random(seed)
    kind = chance.choice(sorted(_KINDS))
    cgroups = "v2" if kind == "protected" or chance.random() < 0.7 else "v1"
    root = kind != "hidden" and chance.random() < 0.75
    return Draw(
        seed,
        kind,
        kernel="6.1" if cgroups == "v1" else chance.choice(("6.1", "6.12")),
        cgroups=cgroups,
        root=root,
        log=root and chance.random() < 0.8,
        **_KINDS[kind](chance, iter(chance.sample(_SERVICES, len(_SERVICES)))),
    )


def _unit(name):
    return f"{PARENT}/{name}.service"


def _place(chance, host_share=0.4, cgroup=OWN):
    """Return the MiB that there are, and the fields that say whose limit that is."""
    if chance.random() < host_share:
        return _HOST_ROOM, {}
    limit = chance.randrange(200, 330, 10)
    return limit, {"limited": cgroup, "limits": {cgroup: limit}}


def _crowd(chance, names):
    """Different services, none of them large, start one after another."""
    room, fields = _place(chance, 0.6, PARENT)
    sizes, wanted = [0.16 * room], need(chance) ** 0.5 * (room + 20 + 50 * (not fields))
    while sum(sizes) < wanted:
        sizes.append(chance.uniform(0.07, 0.12) * room)
    early = chance.randint(1, 4)
    programs = [
        Program(name, "steady", _unit(name), mib, None if place < early else 0.6 * (place - 2))
        for place, (mib, name) in enumerate(zip(sizes, names, strict=False))
    ]
    return {"programs": programs, **fields}


def _pair(chance, names):
    """Two end up alike in size. Either both grow, or one was steady all along."""
    room, fields = _place(chance, cgroup=PARENT)
    first, second, whole = next(names), next(names), need(chance) * (room + 50 * (not fields))
    if chance.random() < 0.5:
        pair = [
            Program(name, "grow", _unit(name), whole / 2, 1, room / 10) for name in (first, second)
        ]
        return {"programs": pair, **fields}
    steady = chance.uniform(0.48, 0.56) * room
    pair = [
        Program(first, "steady", _unit(first), steady),
        Program(second, "grow", _unit(second), whole - steady, 1, room / 10),
    ]
    return {"programs": pair, "culprit": 1, "reasons": ("grew",), **fields}


def _namesakes(chance, names):
    """Separate programs share a name, and one of them leaks."""
    room, fields = _place(chance, 0.3)
    name, count = chance.choice(("python3", "java", "node", "ruby")), chance.randint(4, 8)
    each = chance.uniform(0.4, 0.55) * room / count
    programs = [Program(name, "steady", OWN, each * chance.uniform(0.8, 1.2)) for _ in range(count)]
    rate = (room - each * (count + 1)) / chance.uniform(12, 16)
    programs.append(Program(name, "leak", OWN, each, None, rate))
    return {"programs": programs, "culprit": count, "reasons": ("grew",), **fields}


def _sawtooth(chance, names):
    """A large batch passes again and again, until a small agent has leaked its room away."""
    room, fields = _place(chance, 0.25)
    batch = chance.uniform(0.5, 0.62) * room
    programs = [
        Program(next(names), "batches", OWN, batch, 0, batch / 1.5),
        Program(next(names), "leak", OWN, 8, None, (room - batch) / chance.uniform(14, 18)),
    ]
    return {"programs": programs, "culprit": 1, "reasons": ("grew",), **fields}


def _crash_loop(chance, names):
    """Workers leak, and their parent replaces each one that is killed."""
    room, fields = _place(chance, 0)
    count = chance.randint(2, 4)
    pool = Program(next(names), "pool", OWN, 10, None, room / count / 12, count)
    other = Program(next(names), "steady", OWN, 0.12 * room)
    return {"programs": [pool, other], "culprit": 0, "reasons": ("grew",), "kills": 3, **fields}


def _fork_save(chance, names):
    """A server forks to save its data, and goes on writing to it."""
    room, fields = _place(chance, 0.25)
    server = Program(next(names), "saver", OWN, chance.uniform(0.62, 0.8) * room, None, room / 10)
    return {"programs": [server], "culprit": 0, "reasons": ("grew", "largest"), **fields}


def _squeezed(chance, names, neighbour, **fields):
    """A job that would fit the host well is killed for what a neighbour keeps."""
    job = Program(next(names), "grow", OWN, chance.uniform(0.55, 0.7) * _HOST_ROOM, 0, 40, adj=900)
    return {"programs": [neighbour, job], "culprit": 0, "job": 1, **fields}


def _locked(chance, names):
    name, mib = next(names), chance.uniform(0.62, 0.72) * _HOST_ROOM
    locker = Program(name, "locker", _unit(name), mib, adj=-900)
    return _squeezed(chance, names, locker, reasons=("protected",))


def _protected(chance, names):
    name, mib = next(names), chance.uniform(0.62, 0.72) * _HOST_ROOM
    reader = Program(name, "reader", f"/{name}.slice", mib, adj=-900)
    floors = {reader.cgroup: int(mib) + 40}
    return _squeezed(chance, names, reader, reasons=("protected",), floors=floors)


def _hidden(chance, names):
    other = Program(next(names), "steady", USER, chance.uniform(0.75, 0.82) * _HOST_ROOM, uid=1001)
    return _squeezed(chance, names, other, reasons=("largest",), hidepid=True)


def _two_incidents(chance, names):
    """A small container reaches its own limit. Later, files in a tmpfs fill the host."""
    small, service, writer = next(names), next(names), next(names)
    programs = [
        Program(small, "grow", SIBLING, 80, 1, 30),
        Program(service, "steady", _unit(service), chance.uniform(0.2, 0.3) * _HOST_ROOM),
        Program(writer, "spool", _unit(writer), need(chance) * _HOST_ROOM, 14, 70),
    ]
    fields = {"limits": {SIBLING: 50}, "earlier": 0, "kills": 2}
    return {"programs": programs, "culprit": 2, "reasons": ("grew", "largest"), **fields}


def _alone(program, limit, reasons=("grew", "largest"), **fields):
    limits = {"limited": OWN, "limits": {OWN: round(limit / 10) * 10}}
    return {"programs": [program], "culprit": 0, "reasons": reasons, **limits, **fields}


def _postgres(chance, names):
    """Each connection's query takes much, and the connections come one after another."""
    count, each = chance.randint(5, 8), chance.randint(30, 44)
    server = Program("postgres", "postgres", OWN, each, workers=count)
    return _alone(server, count * each / need(chance))


def _redis(chance, names):
    mib = chance.randrange(120, 180, 4)
    return _alone(Program("redis-server", "redis", OWN, mib, None, 30), 2 * mib / need(chance) + 30)


def _gunicorn(chance, names):
    limit, count = chance.randint(200, 300), chance.randint(2, 4)
    server = Program("gunicorn", "gunicorn", OWN, 0, None, (limit - 50) / 14, count)
    return _alone(server, limit, ("grew",), kills=2)


def _xz(chance, names):
    count = chance.choice((8, 10, 12))
    packer = Program("xz", "xz", OWN, 20, 0, 0, count)
    return _alone(packer, (20 * count + _BESIDE_A_JOB) / need(chance), job=0)


def _compiler(chance, names):
    count = chance.randint(4, 6)
    build = Program("cc1", "compiler", OWN, 56, 0, 0, count)
    return _alone(build, (56 * count + _BESIDE_A_JOB) / need(chance), job=0)


_KINDS = {
    "crowd": _crowd, "pair": _pair, "namesakes": _namesakes, "sawtooth": _sawtooth,
    "crash-loop": _crash_loop, "fork-save": _fork_save, "locked": _locked,
    "protected": _protected, "hidden": _hidden, "two-incidents": _two_incidents,
    "postgres": _postgres, "redis": _redis, "gunicorn": _gunicorn, "xz": _xz,
    "compiler": _compiler,
}  # fmt: skip
