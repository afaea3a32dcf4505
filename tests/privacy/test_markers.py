"""A marker is planted wherever something private can be. None may reach the disk or a report."""

import io
import json
import re
import zipfile
from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.bundle import reading
from tests.support import logs
from tests.support.hosts import Tree, docker
from tests.support.run import MIB, SAMPLES, cli, ids, report_of, shell


def everything(bundle, spool=None):
    """Return all that a receiver could read: the spool, each member, and fresh reports."""
    with zipfile.ZipFile(bundle) as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    report = report_of(bundle)
    texts |= {form: api.render(report, form) for form in ("text", "md", "html", "json")}
    if spool:
        texts["spool"] = repr(list(reading.read_spool(io.BytesIO(Path(spool).read_bytes()))))
    return texts


def leaks(texts, pattern=r"(?i)zq[a-z]+zq|198\.51\.100\.7"):
    return {name: found for name, text in texts.items() if (found := re.findall(pattern, text))}


STRANGER = """
import ctypes, os, time
held = [ctypes.CDLL(None).memfd_create(b"zqmemfdzq", 0), os.open("ram/zqopenzq", os.O_CREAT | os.O_RDWR)]
for fd in held:
    os.write(fd, bytes(30 << 20))
os.unlink("ram/zqopenzq")
os.chdir("zqcwdzq")
open("../ready", "w")
time.sleep(60)
"""


def test_a_live_host():
    Path("stranger.py").write_text(STRANGER)
    Path("inner.sh").write_text("""
        hostname zqhostzq
        echo zqloginzq:x:1234:1234::/home/zqloginzq:/bin/sh > passwd; mount --bind passwd /etc/passwd
        mkdir -p ram zqcwdzq zqexezq home/zqloginzq/cache
        mount -t tmpfs none ram; mount -t tmpfs none home/zqloginzq/cache; head -c 9M /dev/zero > home/zqloginzq/cache/a
        cp /bin/sleep zqexezq/sleep; zqexezq/sleep 60 &
        ZQENVZQ=zqvaluezq $PY stranger.py zqargumentzq &
        await '[ -e ready ]'
        $HF precheck --no-gpu --job-dir $PWD/zqexezq --dry-run --state state.json --quiet-window 1s --quiet-timeout 0 > /dev/null
        sed -i 's/live process/zqstatezq/; s/still running/zqstatezq/' state.json
        ZQOWNZQ=zqownzq $HF collect -o out.zip --host-state state.json -- sh -c 'ln out.zip.partial spool; sleep 1' \\
            ./home/zqloginzq/cache/a --token zqtokenzq PASSWORD=zqpasswordzq https://me:zqurlzq@198.51.100.7/x ghp_zqshapezq012345678901234
    """)
    done = shell("export HF PY; export -f await; unshare --uts bash inner.sh")
    assert done.returncode == 0, done.stderr
    assert Path("state.json").read_text().count("zqstatezq") == 2
    texts = everything("out.zip", "spool")
    assert leaks(texts) == {}
    # What was planted was in view.
    report = report_of("out.zip")
    assert {"memfd", "tmpfs"} <= {each.kind for each in report.memory.shmem_holders}
    assert any(each.path.endswith("/home/user1234/cache") for each in report.tmpfs)
    assert report.command.arguments[3:] == [
        "./home/user1234/cache/a",
        "--token",
        "***",
        "PASSWORD=***",
        "***",
        "***",
    ]
    assert report.quiet.precheck_passed is False


def made_up_host(victim, holder, unit):
    tree = (
        Tree()
        .process(500, victim, 210 * MIB, cgroup=docker("c"))
        .process(600, holder, 600 * MIB, cgroup=unit)
    )
    lines = [
        "Hardware name: Maker Model, serial zqserialzq",
        "eth0: link up at 198.51.100.7 zqnetworkzq",
        f"{holder}[600]: segfault at 0 ip 00007f sp 00007ffd error 4 in zqlibraryzq.so[7f00+1000]",
        *(
            line.replace("/ci.slice", unit)
            for line in logs.report([(500, victim, 210), (600, holder, 600), *logs.DAEMONS])
        ),
    ]
    tree.write("dev/kmsg", "".join(f"3,{n},{n}000,-;{line}\n" for n, line in enumerate(lines)))
    tree.write("etc/hostname", "zqhostzq.example\n").write("etc/machine-id", "zqmachinezq\n")
    tree.write("etc/passwd", "zqloginzq:x:1001:1001::/home/zqloginzq:/bin/sh\n")
    tree.write("proc/swaps", "Filename Type Size Used Priority\n/home/zqswapzq file 1024 0 -2\n")
    return tree.write(
        "var/log/syslog",
        f'2026-01-01T00:00:00+0000 zqhostzq earlyoom[9]: sending SIGTERM to process 77 uid 0 "{holder}": oom_score 900, VmRSS 900 MiB, cmdline "run --zqcommandzq"\n',
    )


def test_log_lines_and_cgroups():
    tree = made_up_host(
        "unit-tests",
        "server",
        "/user.slice/session-zqloginzq.scope/sshd@3-10.0.0.1:22-198.51.100.7:4000.service",
    )
    assert (
        cli("collect", "--root", tree.root, "--count", "1", "--no-gpu", "-o", "out.zip").returncode
        == 0
    )
    assert leaks(everything("out.zip")) == {}
    report = report_of("out.zip")
    assert {each.killer for each in report.kills} == {"kernel", "earlyoom"}
    assert report.processes[0].cgroup == "/user.slice/session-user1001.scope/sshd@3.service"


@pytest.mark.slow
def test_private_hides_names_in_the_same_way_when_collecting_and_when_reporting(monkeypatch):
    monkeypatch.setenv("HOSTFORENSICS_SALT", "a secret of ours")
    tree = made_up_host("zqvictimzq", "zqholderzq", "/system.slice/zqunitzq.service")
    for name, options in (("plain.zip", []), ("private.zip", ["--private"])):
        assert (
            cli(
                "collect", "--root", tree.root, "--count", "1", "--no-gpu", "-o", name, *options
            ).returncode
            == 0
        )
    assert leaks(everything("plain.zip"))
    assert leaks(everything("private.zip"), r"zq[a-z]+zq|c{12}") == {}
    early, late = report_of("private.zip"), api.report("plain.zip", private=True)
    assert leaks({"json": api.render(late, "json")}, r"zq[a-z]+zq|c{12}") == {}
    assert early.processes == late.processes
    assert [(each.victim, each.holder) for each in early.kills] == [
        (each.victim, each.holder) for each in late.kills
    ]


@pytest.mark.parametrize("name", ["neighbour.zip", "neighbour.log", "hidden.zip"])
def test_the_private_verdict_is_the_same_but_for_names(name):
    plain, private = api.report(SAMPLES / name), api.report(SAMPLES / name, private=True)

    def figures(report):
        kills = [
            (each.cause, each.scope, each.victim.pid, each.holder.bytes, each.holder.count)
            for each in report.kills
        ]
        return ids(report), kills, report.memory and report.memory.buckets

    assert figures(private) == figures(plain)
    assert leaks({"json": api.render(private, "json")}, r"cc1plus|unit-tests|a{12}|b{12}") == {}


def test_without_a_salt_a_guessed_name_cannot_be_confirmed():
    def pseudonym(salt):
        arguments = "report", SAMPLES / "neighbour.log", "--private", "--format", "json"
        report = json.loads(cli(*arguments, env={"HOSTFORENSICS_SALT": salt}).stdout)
        return report["kills"][0]["victim"]["name"]

    assert pseudonym("") != pseudonym("")
    # A baseline that an earlier release made with this salt has this very pseudonym.
    assert pseudonym("ours") == "proc-7a9e4557"
