"""From a seed to a tidy incident, which has one clear holder. Sizes are in MiB."""

import random
from typing import NamedTuple

# A guest that is to run out, and one that has room for any cgroup's limit to be raised.
SMALL_GUEST_MIB, LARGE_GUEST_MIB, SWAP_MIB = 512, 1024, 224
PARENT = "/ci.slice"
OWN, SIBLING = (f"{PARENT}/docker-{letter * 64}.scope" for letter in "ab")
NEXT_DOOR = "/system.slice/next-door.service"

HOLDERS = ("process", "workers", "forked", "short-lived", "tmpfs", "kernel", "swapped")
KILLS = ("largest", "oom_score_adj", "group")
STRAINS = ("throttled", "thrashing", "swapping")
NEIGHBOURS = ("nobody", "steady", "fork-family", "reader", "churn", "own-kill")
NAMES = (
    "java", "node", "rustc", "cc1plus", "postgres", "gunicorn", "redis-server", "ld", "ffmpeg",
    "trainer", "chrome", "indexer", "php-fpm", "dotnet", "webpack", "pytest",
)  # fmt: skip


class Draw(NamedTuple):
    seed: int
    kernel: str
    cgroups: str
    holder: str
    # host, own or parent: the limit that is set, whether or not it is then reached.
    limit: str
    limit_mib: int
    # One of KILLS or STRAINS, or kill-9, time-out, full-of-cache or roomy.
    ending: str
    neighbour: str
    # The recorder wraps the job, or else records the host.
    wrapped: bool
    holder_in_job: bool
    # How the job's first process ends when its child dies. With None, it is that child itself.
    wrapper_status: int | None
    ramp_seconds: float
    root: bool
    log: bool
    container: bool
    slow_polls: bool
    # Each role's process name.
    names: dict[str, str]
    # A holder that is killed needs this many times its room, unless it is the leaker.
    need: float
    # It maps all that it needs at once, and then touches it.
    asks_first: bool

    @property
    def guest_mib(self):
        return SMALL_GUEST_MIB if self.limit == "host" else LARGE_GUEST_MIB


def need(chance):
    """Return by how many times the work exceeds its room. Small excesses are the more common."""
    return 1.1 * (2 / 1.1) ** chance.random()


def draw(seed):
    chance = random.Random(seed)

    def pick(**weights):
        return chance.choices(list(weights), list(weights.values()))[0].replace("__", "-")

    cgroups = pick(v1=1, v2=2)
    limit = pick(host=2, own=2, parent=1.5)
    ending = pick(
        largest=8, oom_score_adj=4, group=2, kill__9=2, time__out=1.5, roomy=1, full__of__cache=1,
        throttled=1, thrashing=1, swapping=1,
    )  # fmt: skip
    holder = chance.choice(HOLDERS)
    if ending in ("group", "throttled"):
        cgroups = "v2"
    if ending in ("throttled", "swapping") and limit == "host":
        limit = "own"
    if ending in (*STRAINS, "full-of-cache") or (holder == "swapped" and ending not in KILLS):
        holder = "process"
    wrapped = ending in ("kill-9", "time-out") or chance.random() < 0.75
    neighbour = chance.choice(NEIGHBOURS)
    if neighbour == "own-kill" and not wrapped:
        neighbour = "steady"
    # A holder outside the job gets the job killed only if the kernel prefers the job.
    can_be_outside = limit != "own" and (
        ending == "oom_score_adj" or (ending in KILLS and holder in ("workers", "tmpfs"))
    )
    root, container = chance.random() < 0.7, chance.random() < 0.3
    roles = ("holder", "worker", "rival", "neighbour")
    return Draw(
        seed=seed,
        kernel="6.1" if cgroups == "v1" else chance.choice(("6.1", "6.12")),
        cgroups=cgroups,
        holder=holder,
        limit=limit,
        limit_mib=chance.randrange(190, 250, 10),
        ending=ending,
        neighbour=neighbour,
        wrapped=wrapped,
        holder_in_job=not (can_be_outside and chance.random() < 0.6),
        wrapper_status=chance.choice((None, 137, 137, 1, 101, 0)),
        ramp_seconds=chance.uniform(2, 4),
        root=root,
        log=root and chance.random() < (0.4 if container else 0.75),
        container=container,
        slow_polls=chance.random() < 0.15,
        names=dict(zip(roles, chance.sample(NAMES, len(roles)), strict=True)),
        need=need(chance),
        asks_first=chance.random() < 0.4,
    )
