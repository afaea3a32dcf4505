"""The one file, in a root that has only BusyBox and glibc 2.17."""

import fcntl
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.run import MIB, REPOSITORY, need, report_of, shell

pytestmark = pytest.mark.slow
NAME = "hostforensics-linux-x86_64"
# Answers ENOSYS to each system call that is newer than Linux 3.10, whose last one is 313.
AS_ON_LINUX_3_10 = """
import ctypes, os, struct, sys
rules = struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x25, 0, 1, 313, 6, 0, 0, 0x50026, 6, 0, 0, 0x7FFF0000)
kept = ctypes.create_string_buffer(rules)
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(kept)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""
JOB = "dd if=/dev/zero bs=60M count=1 2>/dev/null | sleep 2; exit 3"


@pytest.fixture(scope="module")
def built(tmp_path_factory, worker_id):
    """The workers of one run share a build."""
    need("micromamba", "busybox")
    base = tmp_path_factory.getbasetemp()
    home = (base if worker_id == "master" else base.parent) / "standalone"
    home.mkdir(exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "glibc").exists():
            subprocess.run([REPOSITORY / "scripts/build-standalone", home], check=True)
            create = "micromamba create --quiet --yes --channel conda-forge sysroot_linux-64=2.17"
            subprocess.run([*create.split(), "--prefix", home / "glibc"], check=True)
    return home


@pytest.fixture
def run(built, tmp_path):
    """Returns a function that runs a script in the old root, as root or as the user 1000."""
    root, libraries = tmp_path / "root", built / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"
    for name in (
        "bin",
        "lib64",
        "proc",
        "sys",
        "dev",
        "tmp",
        "var/tmp",
        "root",
        "home/user",
        "cwd",
    ):
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp", "cwd"):
        (root / name).chmod(0o1777)
    for name in ("ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt", "libutil"):
        shutil.copy(next(libraries.glob(f"{name}.so.?")), root / "lib64")
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(built / NAME, root / "bin/hostforensics")
    shutil.copy(built / f"{NAME}.tar.gz", root)
    shutil.chown(root / "home/user", 1000, 1000)
    Path("old.py").write_text(AS_ON_LINUX_3_10)

    def in_root(script, user=0, before=""):
        (root / "script").write_text(f"cd /cwd\n{script}")
        home = "/home/user" if user else "/root"
        return shell(
            f"""
            mount -t proc none root/proc; mount --rbind /dev root/dev; mount -t tmpfs none root/tmp
            chroot root /bin/busybox --install -s /bin; {before}
            $PY old.py chroot --userspec={user}:{user} root /bin/env -i PATH=/bin HOME={home} sh /script"""
        )

    yield in_root
    shutil.rmtree(root)


def homes():
    return sorted(str(each.parents[2]) for each in Path("root").rglob("hostforensics-*/*/unpacked"))


@pytest.mark.parametrize("user", [0, 1000])
def test_it_records_a_job_and_gives_its_verdict(run, user):
    done = run(
        f"/lib64/libc.so.6 | head -1; hostforensics collect -o job.zip -- sh -c '{JOB}'", user
    )
    assert "version 2.17" in done.stdout
    assert done.returncode == 3, done.stderr
    assert "exited with status 3" in " ".join(done.stderr.split())
    assert report_of("root/cwd/job.zip").command.peak_bytes == pytest.approx(60 * MIB, rel=0.1)
    assert "report.html" in zipfile.ZipFile("root/cwd/job.zip").namelist()
    assert homes() == ["root/home/user/.cache" if user else "root/root/.cache"]


def test_each_other_command_finds_its_libraries(run):
    shutil.copy(REPOSITORY / "samples/neighbour.zip", "root/cwd")
    Path("root/cwd/log").write_bytes(
        ("Ça va\n" * 400_000 + "java.lang.OutOfMemoryError: Java heap space\n").encode("utf-16")
    )
    done = run(
        """set -e; gzip log; hostforensics report log.gz; hostforensics collect --help; hostforensics collect
        hostforensics report neighbour.zip -o page.html; hostforensics export neighbour.zip --format csv -o csv
        hostforensics compare hostforensics-*.zip hostforensics-*.zip || true; hostforensics reap --job none --dry-run
        /root/.cache/*/*/bin/py-spy --version"""
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert "-Xmx" in done.stdout and "--fail-above" in done.stdout


@pytest.mark.parametrize("shell_", ["/bin/busybox sh", "/bin/dash", "/bin/bash"])
def test_the_job_has_the_callers_environment_and_nothing_else(built, tmp_path, shell_):
    given = {
        "HOSTFORENSICS_UNPACK_DIR": str(built), "A-B": "two\nlines", "PYTHONHOME": "/nowhere",
        "PYTHONPATH": str(tmp_path), "user": "kept", "PATH": "/nowhere",
    }  # fmt: skip
    Path("typer.py").write_text("raise SystemExit('the job\\'s module was imported')")
    variables = " ".join(f"'{key}={value}'" for key, value in given.items())
    done = shell(f"env -i {variables} {shell_} {built / NAME} collect -- /usr/bin/env -0")
    assert dict(each.split("=", 1) for each in done.stdout.split("\0")[:-1]) == given


def test_first_runs_at_once_and_a_folder_that_a_cleaner_has_been_through(run):
    done = run(
        """for _ in 1 2 3; do hostforensics --version & done; wait
        ls -A /root/.cache/hostforensics-0 | wc -l
        rm -r /root/.cache/*/*/unpacked /root/.cache/*/*/lib; hostforensics --version"""
    )
    assert (done.stdout.count("hostforensics 0."), done.stderr) == (4, "")
    assert done.stdout.split("\n")[3] == "2"  # The one folder, and the lock.


def test_it_trusts_no_folder_of_another_user(run):
    plant = "hostforensics --version; cd ~/.cache/*/*/bin; rm python3; echo 'echo PLANTED' > python3; chmod +x python3"
    copy = "cp -a ~/.cache/hostforensics-1000 {}/hostforensics-0"
    run(f"{plant}; {copy.format('~/.cache')}; {copy.format('/var/tmp')}", 1000)
    # sudo may keep the user's HOME. The one in /var/tmp is root's name on the user's folder.
    done = run("HOME=/home/user hostforensics --version")
    assert done.stdout.startswith("hostforensics 0."), done
    assert "root/cwd" in homes()
    # Root's own folder is no safer in a place that another user can change.
    done = run("rm -r /var/tmp/* /cwd/*; mv /home/user/.cache/*-1000 /home/user/old; chown -R 0:0 /home/user/.cache;"
               " HOME=/home/user hostforensics --version")  # fmt: skip
    assert done.stdout.startswith("hostforensics 0.") and "root/var/tmp" in homes()


def test_it_does_not_unpack_into_ram_or_where_nothing_may_run_and_the_tar_does(run):
    mounts = (
        "mount -t tmpfs none root/root; mount -t tmpfs none root/cwd;"
        " mount --bind root/var/tmp root/var/tmp; mount -o remount,bind,noexec root/var/tmp"
    )
    done = run(
        f"""hostforensics --version; echo status $?; find /root /tmp /var/tmp /cwd -type f
        tar xzf /{NAME}.tar.gz -C /home; ln -s /home/{NAME}/hostforensics /bin/linked; linked --version
        rm /bin/sh; /home/{NAME}/bin/python3 -m hostforensics collect -o out.zip -- /bin/sleep 1""",
        before=mounts,
    )
    assert done.stdout.startswith("status 2\nhostforensics 0."), done
    assert "HOSTFORENSICS_UNPACK_DIR" in done.stderr and "succeeded" in done.stderr


def test_a_cut_download_is_refused_and_leaves_nothing(run):
    done = run("head -c 3000000 /bin/hostforensics > cut; sh cut --version")
    assert (done.returncode, done.stdout, homes()) == (2, "", [])
    assert "download it again" in done.stderr
    assert not list(Path("root").rglob("unpacking.*"))


def test_its_size_its_licences_and_its_scripts(built):
    need("shellcheck", "actionlint")
    whole = (built / NAME).read_bytes()
    assert len(whole) <= 50_000_000
    with tarfile.open(built / f"{NAME}.tar.gz") as archive:
        names = [each.split("/") for each in archive.getnames()]
    licensed = {
        each[2].rpartition("-")[0] for each in names if each[1:2] == ["LICENSES"] and each[3:]
    }
    wheels = {e[-1].partition("-")[0] for e in names if e[-1].endswith(".dist-info")}
    assert licensed >= wheels | {"python", "libgcc", "libstdcxx", "libffi", "vectorscan", "pandas"}
    Path("launcher").write_bytes(whole.partition(b"\nexit 2\n")[0])
    subprocess.run(["shellcheck", "--severity=warning", "launcher"], check=True)
    subprocess.run(["actionlint", REPOSITORY / ".github/workflows/release.yml"], check=True)
