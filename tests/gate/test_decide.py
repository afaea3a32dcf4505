"""The rules, on any table of processes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostforensics.errors import HostforensicsError
from hostforensics.gate.decide import Rules, decide
from hostforensics.gate.folders import Folders
from hostforensics.gate.survey import Seen
from hostforensics.parsers import run_identity
from hostforensics.records.gate import Entry, Identity, Owner, Token

BOOT, OTHER_BOOT = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "ab")
US, UID = 5, 1000
PIDS, TICKS = st.integers(1, 9), st.integers(1, 3)
IDENTITIES = st.builds(Identity, PIDS, TICKS, st.sampled_from([BOOT, BOOT, OTHER_BOOT]))
OWNERS = st.builds(Owner, IDENTITIES, st.none())
PLACE = (("directory", "/ci/job"),)
RARELY = st.sampled_from([False, False, False, True])


@st.composite
def hosts(draw):
    processes = {
        pid: Seen(
            pid, "p", "S", draw(st.integers(0, pid - 1)), draw(PIDS), 1, draw(RARELY), draw(TICKS),
            uids=draw(st.sampled_from([(UID, UID), (UID, UID), (0, 0), (UID, 0)])),
            places=draw(st.sampled_from([(), PLACE])), lost=draw(st.sampled_from([None, "directory"])),
            tokens=tuple(draw(st.lists(st.builds(Token, st.sampled_from(["job", "other"]), OWNERS), max_size=1))),
            is_ours=draw(RARELY),
        )
        for pid in {US, *draw(st.sets(PIDS, min_size=4))}
    }  # fmt: skip
    entries = draw(st.lists(st.builds(Entry, IDENTITIES, st.none() | OWNERS), max_size=4))
    return processes, Rules(
        draw(st.sampled_from(["precheck", "reap"])), "job", entries, US, UID, BOOT
    )


def lives(owner, processes):
    return any(owner.process == (each.pid, each.start_ticks, BOOT) for each in processes.values())


@pytest.mark.slow
@settings(max_examples=400)
@given(hosts())
def test_the_rules(host):
    processes, rules = host
    decisions = {each.process.pid: each.action for each in decide(processes, rules)}
    line, pid = set(), US
    while pid in processes:
        line.add(pid)
        pid = processes[pid].ppid
    entries = [each for each in rules.entries if each.process.boot_id == BOOT]
    for pid, process in processes.items():
        named = any(each.process[:2] == (pid, process.start_ticks) for each in entries)
        in_group = any(each.process.pid == process.group for each in entries)
        own = [
            each.owner
            for each in process.tokens
            if each.job == "job" or each.owner in {entry.owner for entry in entries}
        ]
        if pid in line or process.is_ours or not (process.places or own or named or in_group):
            assert pid not in decisions
        elif process.places or own or named:
            assert pid in decisions
        if (
            pid == 1
            or process.has_terminal
            or process.uids != (UID, UID)
            or any(lives(each, processes) for each in own)
        ):
            assert decisions.get(pid) != "stop"
        elif pid in decisions and own and not (named or in_group):
            assert decisions[pid] == "stop"


def seen(pid, ppid, name="p", group=None, **fields):
    return Seen(pid, name, "S", ppid, group or pid, 1, False, pid, uids=(UID, UID), **fields)


def actions(*processes, mode="precheck", entries=()):
    table = {each.pid: each for each in (seen(1, 0, "systemd"), seen(US, 1), *processes)}
    return {
        each.process.pid: each.action
        for each in decide(table, Rules(mode, "job", list(entries), US, UID, BOOT, 1))
    }


def test_without_an_owner_only_signs_of_a_leak_count():
    found = actions(
        seen(10, 1, "bash"), seen(11, 10, places=PLACE), seen(12, 1, places=PLACE), seen(13, 12, places=PLACE),
        seen(14, 10, places=PLACE, lost="executable"), seen(15, 1, places=PLACE, cgroup="/system.slice/web.service"),
        seen(16, 1, "containerd-shim"), seen(17, 16, places=PLACE),
    )  # fmt: skip
    assert found == {11: "leave", 12: "stop", 13: "stop", 14: "stop", 15: "leave", 17: "stop"}


def test_a_live_owner_outweighs_a_deleted_executable_and_an_unseen_one_is_not_dead():
    alive, unseen = (
        Token("job", Owner(Identity(10, 10, BOOT), 1)),
        Token("job", Owner(Identity(77, 7, BOOT), 2)),
    )
    found = actions(
        seen(10, 1),
        seen(11, 1, tokens=(alive,), lost="executable"),
        seen(12, 11, places=PLACE),
        seen(13, 1, tokens=(unseen,)),
        mode="reap",
    )
    assert found == {11: "leave", 12: "leave", 13: "spare"}


def test_groups():
    dead = Owner(Identity(99, 1, BOOT), 1)
    entries = [
        Entry(Identity(20, 20, BOOT), None),
        Entry(Identity(30, 3, BOOT), None),
        Entry(Identity(40, 40, BOOT), dead),
    ]
    found = actions(
        seen(10, 1, places=PLACE), seen(11, 10, group=10), seen(21, 1, group=20), seen(30, 1), seen(31, 30, group=30), seen(41, 1, group=40),
        mode="reap", entries=entries,
    )  # fmt: skip
    assert found == {10: "stop", 21: "stop", 41: "spare"}


@pytest.mark.parametrize(
    "glob",
    [
        "/",
        "//",
        "/*",
        "/tmp",
        "/tmp/",
        "/tmp/*",
        "/t?p",
        "/tmp/job/..",
        "/home/ci",
        "/home/*",
        "~",
        "~/*",
        "/usr",
        "/var",
        "",
    ],
)
def test_wide_globs_are_refused(glob):
    with pytest.raises(HostforensicsError, match="--job-dir"):
        Folders([glob])


def test_globs_match_whole_components(tmp_path):
    (tmp_path / "link").symlink_to("/ci/real")
    folders = Folders(["/ci/job", "/ci/run-*/work", "/ci/odd[1]", str(tmp_path / "link")])
    inside = ["/ci/job", "/ci/job/bin/x", "/ci/run-7/work/a", "/ci/odd[1]/a", "/ci/real/a"]
    outside = ["/ci/job2", "/ci", "/ci/run-7/x/work", "/ci/job/../other", "ci/job", None]
    assert [path for path in inside + outside if folders.top_of(path)] == inside


@given(st.text(), OWNERS, IDENTITIES)
def test_marks_read_back(job, owner, process):
    assert run_identity.tokens("junk " + run_identity.token_text(Token(job, owner))) == (
        Token(job, owner),
    )
    assert run_identity.entries(
        f"# note\n{run_identity.entry_text(Entry(process, owner))}12\n"
    ) == (
        [Entry(process, owner)],
        [3],
    )


@pytest.mark.parametrize("wide", ["/", "/tmp", "/home/*"])
def test_a_wide_glob_is_refused_after_a_narrow_one(wide):
    with pytest.raises(HostforensicsError, match="too wide"):
        Folders(["/ci/job", wide])
