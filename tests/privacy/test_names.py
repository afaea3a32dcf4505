"""A name is replaced where it stands for the user or the host, and nowhere else."""

import json
import tarfile
from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.parsers.cgroup_path import owner, platform
from hostforensics.parsers.programs import nvidia_smi
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records import measured_tests
from hostforensics.records.poll import Poll
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from tests.support import everything, logs
from tests.support.hosts import Story, docker, meminfo, meminfo_text
from tests.support.run import MIB, finding, ids


def privacy(login="zqlogin", host="zqhost.example", private=False):
    return Privacy(Identities({login: "user1001"}, [host]), lambda: {500, 600}, private)


@pytest.mark.parametrize(
    "name", ["test", "docker", "system", "make", "kernel", "scope", "dev", "a", "hog", "1000"]
)
def test_a_login_or_a_host_with_a_common_name_changes_nothing(name):
    story = everything.story()
    story.add(
        measured_tests.TestRun(2, 1, "test_plain.py::test_a[docker-test]", "pytest", "passed")
    )

    def recorded(rules):
        return list(map(rules.filter, story.records))

    assert recorded(privacy(name, name)) == recorded(privacy())


@pytest.mark.parametrize(
    ("login", "host", "path", "expected"),
    [
        ("test", "docker", "/home/test/test/docker", "/home/user1001/test/docker"),
        ("test", "docker", "/user.slice/session-test.scope", "/user.slice/session-user1001.scope"),
        ("zqann", "minio", "/system.slice/minio.service", "/system.slice/minio.service"),
        (
            "zqann",
            "ci-7",
            r"/a/backup@ci\x2d7.service/zqann_1",
            "/a/backup@HOST.service/user1001_1",
        ),
        ("zqann", "ci-7", "/mnt/zqannex/ci-70", "/mnt/zqannex/ci-70"),
        ("zqann", "ci-7", "/home/in.ldap/a/home/other", "/home/USER/a/home/USER2"),
        ("zqann", "ci-7", "/a@10.0.0.1.service/10.0.0.2", "/a@ADDRESS.service/ADDRESS2"),
        ("zqann", "ci-7", "/a@2001:db8::7.service/v1.300.2.4", "/a@ADDRESS.service/v1.300.2.4"),
        ("zqann", "ci-7", "/home/Bob Smith/my cache", "/home/USER/my cache"),
        ("zqann", "ci-7", "/mnt/c/Users/Bob van Smith", "/mnt/c/Users/USER"),
        ("zqann", "ci-7", r"/mnt/C:\Users\Bob Smith\a", r"/mnt/C:\Users\USER\a"),
        ("zqann", "ci-7", "/a/home-bob.smith-cache.mount", "/a/home-USER-cache.mount"),
        ("zqann", "ci-7", r"/a/home-Bob\x20Smith.mount", "/a/home-USER.mount"),
    ],
)
def test_paths(login, host, path, expected):
    assert privacy(login, host).filter(Poll(0, 0, removed_cgroups=[path])).removed_cgroups == [
        expected
    ]


ID, POD = "c" * 64, "pod11111111_2222_3333_4444_555555555555"


@pytest.mark.parametrize(
    "path",
    [
        f"/zq-docker.slice/{ID}",
        f"/zq.slice/zq-kubepods.slice/zq-kubepods-burstable-{POD}.slice/crio-{ID}.scope",
        f"/system.slice/containerd.service/kubepods-{POD}.slice:cri-containerd:{ID}",
        "/zq.slice/zq-kubepods.slice",
        f"/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{ID}.scope/container",
        f"/lxc.payload.zq/system.slice/docker-{ID}.scope",
        "/lxc.payload.zq/system.slice/zq.service",
        "/lxc/zq",
        "/nomad.slice/share.slice/zq.scope",
        "/slurm_zq/uid_1000/job_41/step_0",
        "/system.slice/zq_slurmstepd.scope/zq/step_0",
        "/machine.slice/machine-zq.scope",
        "/zq/zq",
    ],
)
def test_a_pseudonym_still_says_who_sets_the_limit(path):
    (hidden,) = privacy(private=True).filter(Poll(0, 0, removed_cgroups=[path])).removed_cgroups
    assert (platform(hidden), owner(hidden).kind) == (platform(path), owner(path).kind)
    assert not any(each in hidden for each in ("zq", ID[:12], "11111111"))


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize(
    ("limit", "verdict"), [("-s KILL 1234", "job-timed-out"), ("-k 9 1299", "job-killed")]
)
def test_a_time_limit_is_still_known(limit, verdict, private):
    story = Story().add(JobStart(0, ["timeout", *limit.split(), "zq"], 9), JobEnd(1234, 137))
    story.poll()
    story.poll(after=1234)
    story.records = list(map(privacy(private=private).filter, story.records))
    assert verdict in ids(story.report())


MISMATCH = "NVRM: API mismatch: the client 'zqclient' (pid 42) has the version 580.95.05"


def test_a_process_in_a_drivers_line_gets_its_pseudonym():
    line = privacy(private=True).filter(KernelLine(0, MISMATCH))
    assert line.text.startswith("NVRM: API mismatch: the client 'proc-")
    # Release 0.1.0 left that name in its private bundles.
    story = Story(is_private=True).add(KernelLine(0, MISMATCH))
    story.poll([(42, "proc-0123abcd", MIB)])
    Path("log").write_text(MISMATCH)
    for source in ("log", story.bundle()):
        assert "zqclient" in api.render(api.report(source), "json")
        assert "zqclient" not in api.render(report := api.report(source, private=True), "json")
    assert [each.name for each in report.processes] == ["proc-0123abcd"]


def test_plain_lines_long_after_a_report_are_not_stored():
    rules = privacy()
    lines = [(0, "Mem-Info:"), (1, "anon 4096"), (60, "port zqbridge 3")]
    assert [bool(rules.filter(KernelLine(*each))) for each in lines] == [True, True, False]


UNIT = "/user.slice/home-zqlogin.mount/sshd@3-10.0.0.1:22-198.51.100.7:4000.service/zqhost-job"


def kill_on(host, pid=500):
    lines = logs.report([(pid, "hog", 900), *logs.DAEMONS])
    return logs.journal([each.replace("/ci.slice", UNIT) for each in lines], host=host)


def outputs(*inputs):
    report = api.report(*inputs)
    return report, "".join(api.render(report, form) for form in ("text", "md", "json"))


def test_a_paste_shows_no_host_login_or_address():
    Path("log").write_text(kill_on("zqhost") + kill_on("zqhost2", 501))
    report, text = outputs("log")
    assert [each.host for each in report.kills] == ["host-1", "host-2"]
    assert report.kills[0].victim.cgroup == "/user.slice/home-USER.mount/sshd@3.service/HOST-job"
    assert not any(each in text for each in ("zq", "198.51"))
    assert api.report("log", host_names=True).kills[1].host == "zqhost2"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/home/Zq Smith/app/run --now", "run"),
        ("/mnt/c/Users/Zq van Smith/run", "run"),
        ("/home/zqlo+", "?"),
        ("/usr/bin/java /home/Zq Smith/a.jar", "java"),
    ],
)
def test_a_listed_process_is_not_named_after_its_home_folder(command, name):
    Path("ps").write_text(
        "USER PID %CPU %MEM    VSZ   RSS TTY STAT START TIME COMMAND\n"
        f"root  42  1.0 60.0 999999 99999 ?   Sl   10:00 0:01 {command}\n"
    )
    report, text = outputs("ps")
    assert "zq" not in text.lower() and name in finding(report, "process-list").title


def test_nor_is_one_whose_path_nvidia_smi_has_cut():
    row = "|    0   N/A  N/A      4242      C   ...qlogin Smith/env/bin/python      20000MiB |"
    assert [each.name for each in nvidia_smi.TABLES[0].read(" ".join(row.split()))] == ["python"]


def test_nor_does_an_sos_report_or_an_overview_of_them():
    for n in (1, 2):
        top = Path(f"sosreport-zqhost{n}-2026-01-02-abcdefg")
        for name, content in {
            "proc/meminfo": meminfo_text(meminfo(shmem=900 * MIB, SwapTotal=MIB)),
            "proc/swaps": "Filename Type Size Used Priority\n/zqswap file 1024 0 -2\n",
            "proc/sys/kernel/hostname": f"zqhost{n}.example\n",
            "etc/passwd": "zqlogin:x:1001:1001::/data/zqlogin:/bin/sh\n",
            "sos_commands/filesys/df_-al": f"tmpfs 999999 900000 9 90% /data/zqlogin/zqhost{n}\n",
            f"sys/fs/cgroup{docker('a')}/zqhost{n}/memory.current": "1000000000",
        }.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(content)
        with tarfile.open(f"{top}.tar", "w") as archive:
            archive.add(top)
    report, text = outputs(f"{top}.tar")
    assert [each.path for each in report.tmpfs] == ["/data/user1001/HOST"]
    overview, more = outputs(*Path().glob("*.tar"))
    assert len(overview.hosts) == 2
    assert "zq" not in repr(api.load(top).swap) + text + more


def test_a_private_overview_keeps_no_path():
    Path("zqfolder").mkdir()
    for name in ("a", "b"):
        story = Story(label=name)
        story.poll()
        story.bundle(f"zqfolder/{name}.zip")
    Path("zqfolder/cut.zip").write_bytes(Path("zqfolder/a.zip").read_bytes()[:300])
    Path("zqfolder/open.zip.partial").touch()
    text = api.render(api.report("zqfolder", "zqfolder/open.zip", private=True), "json")
    assert ("zq" in text, "truncated or damaged" in text) == (False, True)


@pytest.mark.parametrize("name", ["##[error]x", "###[group]", "##vso[a.b]", "##teamcity[a]"])
def test_json_holds_no_command_for_a_ci_runner(name):
    story = Story()
    story.poll([(42, name, MIB)])
    text = api.render(story.report(), "json")
    assert ("##" in text, json.loads(text)["processes"][0]["name"]) == (False, name)
