"""Real jobs whose sizes are planted, recorded as a user would."""

import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest

from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare
from hostforensics.records.comparison import Run
from hostforensics.records.stream import Observation
from hostforensics.records.watched_job import JobSample
from tests.support.run import (
    MIB,
    assert_refused,
    cli,
    finding,
    ids,
    isolated,
    missing,
    need,
    report_of,
    shell,
)

JOBS = Path(__file__).with_name("jobs")
# What a Python holds before it has done anything.
PYTHON_MIB = 4
pytestmark = [pytest.mark.slow, pytest.mark.long]


def record(command, options="", before="", status=0, prefix=""):
    done = shell(f"{before}\n{prefix} $HF collect --no-gpu --force -o run.zip {options} {command}")
    assert done.returncode == status, done.stderr
    return report_of("run.zip")


def burst(*arguments):
    return f"-- $PY -S {JOBS / 'burst.py'} {' '.join(map(str, arguments))}"


def python(code):
    return f"-- $PY -S -c {shlex.quote(code)}"


def near(mib):
    return pytest.approx((mib + PYTHON_MIB) * MIB, rel=0.1)


def test_a_burst_of_a_tenth_of_a_second_in_forks_that_share_memory():
    report = record(burst(4, 40, 0.1, 100))
    sizing = report.sizing
    assert sizing.peak_bytes == report.command.peak_bytes == near(100 + 4 * 40)
    assert (sizing.at_peak[0].count, sizing.steps[0].subject) == (5, "burst.py")
    assert {each.count: each.peak_bytes for each in sizing.workers}[2] == near(100 + 2 * 40)
    assert sizing.peak_bytes < sizing.limit_bytes < 1.3 * sizing.peak_bytes
    assert f"limit of {sizing.limit_bytes // MIB} MiB" in report.headline


def test_pages_that_forks_rewrite_are_shared_no_longer():
    assert record(burst(3, 1, 0.3, 60, "rewrite")).sizing.peak_bytes == near(4 * 60 + 3)


def test_without_root():
    drop = "setpriv --bounding-set=-all --inh-caps=-all --securebits=+noroot"
    assert record(burst(4, 60, 0.1), prefix=drop).sizing.peak_bytes == near(240)


def test_starting_programs_does_not_double_a_large_parent():
    code = (
        "import subprocess\nheld = b'x' * (150 << 20)\nfor _ in range(300): subprocess.run('true')"
    )
    assert record(python(code)).sizing.peak_bytes == near(152)


def test_an_orphan_and_a_process_that_ends_at_its_largest():
    hog = "$PY -S -c 'import os; held = b\"x\" * (120 << 20); os._exit(0)'"
    Path("job.sh").write_text(f"({hog} &) | cat; sleep 0.3")
    assert record("-- sh job.sh", before="export PY").sizing.peak_bytes == near(120)


@pytest.mark.parametrize(
    "command",
    [
        "-- sh -c 'head -c 64M /dev/zero > /dev/shm/a; head -c 64M /dev/zero > /dev/shm/b'",
        python(
            "import ctypes, os, time; fd = ctypes.CDLL(None).memfd_create(b'a', 0)\n"
            "for _ in range(120): os.write(fd, bytes(1 << 20))\ntime.sleep(0.2)"
        ),
        python(
            "import mmap, os, time; fd = os.open('/dev/shm/a', os.O_RDWR | os.O_CREAT)\n"
            "os.ftruncate(fd, 120 << 20); held = mmap.mmap(fd, 0); os.fork()\n"
            "held[::4096] = bytes(120 << 8); time.sleep(0.5)"
        ),
    ],
    ids=["files", "memfd", "a file that two map"],
)
def test_memory_in_files_counts_once(command):
    report = record(command, before="mount -t tmpfs none /dev/shm")
    assert report.sizing.peak_bytes == near(120)


def test_a_neighbours_files_are_not_the_jobs():
    neighbour = "(await '[ -e began ]'; head -c 80M /dev/zero > /dev/shm/a; touch done) &"
    job = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('done'): time.sleep(0.3)"
    report = record(python(job), before=f"mount -t tmpfs none /dev/shm\n{neighbour}")
    assert report.sizing.peak_bytes < 20 * MIB


@pytest.mark.parametrize("fault", ["kill -9 $w; BURST", "kill -STOP $w; BURST; kill -CONT $w"])
def test_a_burst_that_was_not_watched_makes_it_at_least(fault):
    script = fault.replace("BURST", burst(4, 60, 0.1).removeprefix("-- "))
    Path("job.sh").write_text(f"sleep 0.2; w=$(pgrep -x hf-watch); {script}; sleep 0.2")
    report = record("-- sh job.sh", "--interval 1h", before="export PY")
    assert report.sizing.at_least and "a peak of at least" in report.headline
    assert report.sizing.peak_bytes >= 60 * MIB


def test_identical_bursty_runs_do_not_regress():
    same = [msgspec.convert(record(burst(4, 60, 0.1)), Run, from_attributes=True) for _ in range(3)]
    assert not any(compare([old], new, Tolerance()).regressed for old in same for new in same)


@pytest.mark.parametrize(
    ("budget", "ending", "status"), [("60M", 0, 1), ("90M", 0, 0), ("60M", 7, 7)]
)
def test_a_budget(budget, ending, status):
    job = python(f"held = b'x' * (64 << 20); raise SystemExit({ending})")
    report = record(job, f"--fail-above {budget}", status=status)
    assert ("over-budget" in ids(report), report.command.exit_status) == (budget == "60M", ending)


def test_a_build_names_its_source_files():
    need("g++", "make")
    Path("large.cc").write_text("#include <iostream>\n#include <future>\nint large;")
    Path("small.cc").write_text("#include <vector>\nint small;")
    command = "-- make -j2 CPPFLAGS=-DTOKEN=zqsecret.c large.o small.o"
    steps = record(command).sizing.steps
    assert [(each.name, each.subject) for each in steps[:2]] == [
        ("cc1plus", "large.cc"),
        ("cc1plus", "small.cc"),
    ]
    private = record(command, "--private", before="rm *.o")
    assert "large" not in str(private.sizing.steps) and "zqsecret" not in str(steps)


def test_a_running_process_and_its_descendants():
    child = (
        '$PY -S -c \'import time; held = b"x" * (50 << 20); open("ready", "w"); time.sleep(99)\''
    )
    later = burst(2, 40, 0.2).removeprefix("-- ")
    report = record(
        "--pid $job",
        before=f"""
        $PY -S -c 'import time; held = b"x" * (300 << 20); open("other", "w"); time.sleep(99)' &
        ({child} & await 'pgrep -x hf-watch'; sleep 0.3; {later}; kill $!) & job=$!
        await '[ -e ready -a -e other ]'
        """,
    )
    assert report.sizing.peak_bytes == near(50 + 2 * 40 + 5)
    assert (report.command.exit_status, report.sizing.steps[0].subject) == (None, None)
    assert report.command.pid and "abrupt-end" not in ids(report)


def test_the_shell_that_started_us_until_we_are_stopped():
    report = record("--pid $$ & await 'pgrep -x hf-watch'; kill $!; wait $!")
    names = {each.name for each in report.processes if each.in_job}
    assert "bash" in names and "hostforensics" not in names
    assert report.sizing.peak_bytes < 15 * MIB


def test_wrong_usage():
    assert_refused(isolated("collect", "--pid", "99999"), "no process with pid 99999")
    assert_refused(cli("collect", "--pid", "1", "--", "true"), "--pid goes with no command")
    assert_refused(cli("collect", "--fail-above", "1G"), "needs a command or --pid")
    assert not list(Path().iterdir())


def test_a_command_that_did_not_start_is_the_verdict():
    report = record("31", status=127)
    assert (report.verdict.finding, "job-failed" in ids(report)) == ("job-not-started", False)
    assert "--pid 31" in report.findings[0].advice
    assert "could not be run" in record("-- /etc/passwd", status=126).headline
    assert "job-not-started" not in ids(record("-- sh -c 'exit 127'", status=127))


@pytest.mark.parametrize(
    ("leak", "collector", "part", "named", "next_step"),
    [
        ("heap", "Serial", "heap", "Java heap", "heap dump"),
        ("direct", "G1", "other_anon", "direct buffers", "MaxDirectMemorySize"),
        ("malloc", "Parallel", "arenas", "malloc", "heaptrack"),
        ("threads", "Serial", "stacks", "thread stacks", "Thread.print"),
    ],
)
def test_leaks_in_a_jvm(leak, collector, part, named, next_step):
    need("java", "javac")
    report = record(
        f"-- java -Xmx300m -XX:+Use{collector}GC -Dkey=zqsecret -cp . Leak {leak}",
        before=f"javac -d . {JOBS / 'Leak.java'}",
    )
    (java,) = (each for each in report.inside if each.name == "java")
    found = finding(report, "grew-inside")
    assert (java.grew, named in found.title, next_step in found.advice) == (part, True, True)
    heap = next(each.heap for each in report.processes if each.name == "java")
    assert heap.limit_bytes == 300 * MIB and heap.peak_bytes > (100 if leak == "heap" else 5) * MIB
    assert report.sizing.steps[0].subject == "Leak" and "zqsecret" not in str(report)


@pytest.mark.parametrize(
    ("kept", "part"),
    [
        ("Array.from({length: 4e4}, (_, i) => ({i}))", "heap"),
        ("Buffer.alloc(2e6, 1)", "other_anon"),
    ],
)
def test_leaks_in_node(kept, part):
    need("node")
    Path("leak.js").write_text(
        f"const all = []; setInterval(() => all.push({kept}) < 60 || process.exit(), 50)"
    )
    node = record("-- node --max-old-space-size=400 leak.js").inside[0]
    assert (node.grew, node.heap.limit_bytes) == (part, 400 * MIB)


def test_a_leak_in_malloc_in_python():
    code = "import time\nall = []\nfor _ in range(60): all += [bytes(9000) + b'x' for _ in range(200)]; time.sleep(0.05)"
    found = finding(record(python(code)), "grew-inside")
    assert "malloc's heap" in found.title and "collect --why" in found.advice


FOUND_LATE = """
import os, subprocess, sys, time
from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.recorder.watch.size_watch import SizeWatch
job = subprocess.Popen(["sh", "-c", sys.argv[1]], stdout=subprocess.PIPE)
job.stdout.readline()
sampler = JobSampler(JobTracker(Source(), OwnPids()))
watch = SizeWatch(sampler, os.getpid())
def sample(*found_by_a_poll):
    sampler.sample(now := time.monotonic(), found_by_a_poll)
    watch.follow(now, time.thread_time())
    return now
sample()
while job.poll() is None:
    sample(job.pid)
    time.sleep(0.01)
*_, peak = watch.last(sample, 0, 0)
print(peak.peak_bytes, peak.most_bytes)
"""


@pytest.mark.parametrize("earlier_mib", [0, 200])
def test_a_process_that_only_a_poll_finds(earlier_mib):
    """That is how a container's processes join, with `--job-cgroup`."""
    Path("watch.py").write_text(FOUND_LATE)
    Path("hold.py").write_text(
        "import sys, time; x = b'x' * (int(sys.argv[1]) << 20); time.sleep(0.5)"
    )
    done = shell(f'$PY watch.py "$PY -S hold.py {earlier_mib}; echo; exec $PY -S hold.py 80"')
    peak, most = map(int, done.stdout.split())
    assert peak == near(80) and (most > 200 * MIB if earlier_mib else most < 1.1 * peak)


def samples():
    lines = zipfile.ZipFile("run.zip").read("events.jsonl").splitlines()
    records = (msgspec.json.decode(line, type=Observation) for line in lines)
    return [each for each in records if isinstance(each, JobSample)]


COPY_AND_LEAK = """
import os, subprocess, sys, time
table = bytearray(b"x") * (60 << 20)
leak = "import time\\nheld = []\\nfor _ in range(4): time.sleep(0.4); held.append(b'x' * (10 << 20))\\ntime.sleep(1)"
leaker = subprocess.Popen([sys.executable, "-Sc", leak])
if (copier := os.fork()) == 0:
    for part in range(4):
        time.sleep(0.4)
        table[part * 10 << 20 : (part + 1) * 10 << 20 : 4096] = bytes(10 << 8)
    time.sleep(1)
    os._exit(0)
print(os.getpid(), copier, leaker.pid, file=open("pids", "w"))
os.waitpid(copier, 0); leaker.wait(); time.sleep(0.5)
"""


def test_each_process_s_private_memory_and_who_forked_it():
    record(python(COPY_AND_LEAK))
    parent, copier, leaker = map(int, Path("pids").read_text().split())
    seen = [each for sample in samples() for group in sample.running for each in group.processes]
    for pid, forked_by, start in ((copier, parent, 0), (leaker, 0, PYTHON_MIB)):
        own = [each for each in seen if each.pid == pid]
        tens = [round((each.private_bytes / MIB - start) / 10) for each in own]
        assert (own[-1].forked_by, {1, 2, 3, 4} <= set(tens), max(tens)) == (forked_by, True, 4)
    assert max(each.size_bytes for each in samples()) == near(60 + 40 + 40 + PYTHON_MIB)
    assert samples()[-2].size_bytes < 70 * MIB


def test_a_quiet_job_writes_next_to_no_samples():
    report = record("-- sleep 3")
    assert len(samples()) <= 4 and report.sizing.peak_bytes < MIB


def test_threads_cost_their_kernel_stacks():
    code = (
        "import os, threading, time\nthreading.stack_size(64 << 10)\n"
        "for _ in range(3000): threading.Thread(target=time.sleep, args=[99]).start()\n"
        "time.sleep(0.3); os._exit(0)"
    )
    sizing = record(python(code)).sizing
    assert sizing.limit_bytes > sizing.peak_bytes > 3000 * (16 + 16 << 10)
    assert sizing.kernel_bytes > 3000 * (16 << 10)


@pytest.mark.parametrize(
    "ending", ["time.sleep(0.2)", "mapped.close(); time.sleep(0.2)", "os._exit(0)"]
)
def test_a_mapped_file_is_kept_apart_from_the_peak(ending):
    code = (
        "import mmap, os, time; mapped = mmap.mmap(os.open('large', 0), 0, prot=mmap.PROT_READ)\n"
        f"for at in range(0, 600 << 20, 8 << 20): mapped[at : at + (8 << 20) : 4096]; time.sleep(0.002)\n{ending}"
    )
    sizing = record(python(code), "--fail-above 50M", before="truncate -s 600M large").sizing
    assert sizing.peak_bytes < 15 * MIB and sizing.mapped_bytes > 400 * MIB
    assert sizing.steps[0].peak_bytes <= sizing.peak_bytes and sizing.limit_bytes < 100 * MIB


def test_a_script_that_ran_a_client_and_then_did_work_of_its_own():
    shutil.copy(shutil.which("sleep"), "kubectl")
    code = "import subprocess, time; subprocess.run(['./kubectl', '0.3']); held = b'x' * (240 << 20); time.sleep(0.2)"
    report = record(python(code))
    assert report.sizing.peak_bytes == near(240) and "was not measured" not in report.headline
    assert "part of the job was not measured: kubectl only asks" in missing(report)


def test_a_program_of_the_job_that_has_one_of_our_names_is_the_job_s():
    Path("hf-scan").symlink_to(sys.executable)
    hog = (
        f"{Path.cwd()}/hf-scan -S -c 'import time; held = bytes([1]) * (90 << 20); time.sleep(0.5)'"
    )
    Path("job.sh").write_text(f"({hog} &) | cat")
    assert record("-- sh job.sh").sizing.steps[0].name == "hf-scan"


def test_a_peak_that_a_process_of_the_job_s_cgroup_had_before_the_command_is_not_the_job_s():
    code = "import time; bytes([1]) * (300 << 20); held = bytes([1]) * (40 << 20); open('ready', 'w'); time.sleep(99)"
    before = f"$PY -S -c {shlex.quote(code)} & await '[ -e ready ]'"
    assert record("-- sleep 0.3", "--job-cgroup '*'", before).sizing.peak_bytes == near(40)
