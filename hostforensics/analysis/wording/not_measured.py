"""The list of what an input does not show, why, and what would allow it."""

import collections
import os
from collections.abc import Iterator

from hostforensics.analysis.evidence import notable_part
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures import job_ending, job_peak, per_test, program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.coverage import BlindSpot, lost_polls
from hostforensics.analysis.measures.gpu import devices, presence, vgpu_quotas
from hostforensics.analysis.measures.kills import gather, inferred, join
from hostforensics.analysis.wording import failure_sentences, part_advice, remedies
from hostforensics.analysis.wording.terms import at_most, listing, vgpu_container, where
from hostforensics.domain import budget
from hostforensics.records.base import Missing
from hostforensics.records.profiles import Profile
from hostforensics.records.report.verdict import NotMeasured
from hostforensics.records.scan import DescriptorScan
from hostforensics.records.session import Damage, JobStart, Thinned
from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import plural, size

BLIND_SPOTS: dict[BlindSpot, str] = {
    "host": "the host's memory was not measured",
    "only-gpus": "only vGPU regions were read",
    "available": "how much was available is not known",
    "gap": "a shortage could hide in the stretch that has no polls",
    "samples": "a spike can hide between sysstat's samples",
    "end": "the recording lacks its end",
    "kills": "this kernel counts no OOM kills, and its log could not be read",
    "kill-elsewhere": "the host counted an OOM kill outside our view",
    "stall": "work stalled on memory for a moment, perhaps at a limit that is out of view",
    "remainder": "this /proc/meminfo is cut or emulated, so it may hide a holder",
    "cgroups": "no cgroup's limit could be read",
    "outer-limits": "the limits above this container are out of view",
}
_MOST_FILES = 5
_VIEWS = {
    "container": (
        "only a container's processes were in view, while the ledger is the host's",
        "Run collect on the host, or with the host's /proc and /sys mounted under --root.",
    ),
    "own-processes": ("/proc hides other users' processes (hidepid)", "Run collect as root."),
}
_FOR_NAMES = {
    "pytest": "Run pytest with -v, and without -q.",
    "cargo": "Run cargo test without -q, and with `-- --test-threads 1`.",
    "go": "Run go test with -json or -v, and with -count=1.",
}
_SAME_SALT = (
    " The names in a private bundle match only with --private and the HOSTFORENSICS_SALT that it"
    " was recorded with."
)
_FOR_SERIAL = {
    "libtest": "Add `-- --test-threads 1`, or use cargo nextest.",
    "pytest": "Record it again: the local workers of -n are measured apart.",
    "go": "Run go test with -parallel 1.",
}


def of(measures: Measures, kills: list[JudgedKill], withdrawn: list[str]) -> list[NotMeasured]:
    """Return each thing once."""
    found: dict[str, NotMeasured] = {}
    for notes in (
        _input,
        _job,
        _code,
        _tests,
        _recording,
        _gpus,
        _pods,
        lambda _: _kills(measures, kills),
    ):
        for note in notes(measures):
            found.setdefault(note.what, note)
    why = "its figures contradict each other, so it is withdrawn"
    remedy = "This is a fault in the input or in hostforensics. Please report it."
    return [
        *found.values(),
        *(NotMeasured(f"the {n} finding", why, remedy) for n in dict.fromkeys(withdrawn)),
    ]


def _input(measures: Measures) -> Iterator[NotMeasured]:
    recording, ledger = measures.recording, measures.ledger
    for each in recording.all(Missing):
        if presence.lacks_only_the_library(recording, each):
            yield NotMeasured(each.what, f"{each.why}, and nothing else shows such a GPU")
        yield NotMeasured(each.what, each.why, each.remedy)
    if recording.host and recording.host.view in _VIEWS:
        why, remedy = _VIEWS[recording.host.view]
        yield NotMeasured(
            "processes outside our view", f"the process list is partial: {why}", remedy
        )
    if ledger.emulation and len(ledger.total):
        why = (
            f"this /proc/meminfo is made up by {ledger.emulation}, so its lines do not add up to a"
            " real machine"
        )
        yield NotMeasured("the unaccounted remainder", why, "Record on the real host.")
    elif not ledger.is_whole and recording.kind != "sar":
        why = "this /proc/meminfo is incomplete: lines that the ledger needs are missing"
        yield NotMeasured("the unaccounted remainder", why, "Paste all of: cat /proc/meminfo")
    for scan in recording.all(DescriptorScan):
        if scan.processes_read + scan.processes_denied < scan.processes:
            why = (
                f"a scan reached its deadline after {plural(scan.descriptors_read, 'descriptor')}"
                f" in {scan.processes_read:,} of {plural(scan.processes, 'process')}, largest first"
            )
            yield NotMeasured("some pipes, memfds and deleted files", why)
    skipped: dict[str, list[str]] = {}
    for file in (each for log in measures.logs for each in log.skipped):
        skipped.setdefault(file.why, []).append(file.name)
    for why, names in skipped.items():
        yield NotMeasured(f"the contents of {listing(at_most(names, _MOST_FILES))}", why)
    if shown_by := {"meminfo": "/proc/meminfo", "sar": "sysstat"}.get(recording.kind):
        what = "processes, cgroups and hidden holders"
        yield NotMeasured(what, f"{shown_by} does not show them", f"Run: {remedies.RECORD}")
    log, said = recording.log, program_statements.said(measures)
    is_told = log.kills or log.snapshots or any(each.printout.outcome != "setting" for each in said)
    if recording.kind == "log" and not is_told:
        yield NotMeasured(
            "whether memory ran out",
            "a killed process prints nothing, and an error's name does not count in source code, in"
            " a manual or in a test that passed",
            f"On that host, run: {failure_sentences.KERNELS_LOG}",
        )
    if recording.kind == "log" and recording.log.kills:
        yield NotMeasured(
            "which container held the memory",
            "the kernel's task table has no cgroup column",
            f"Record the job: {remedies.RECORD_JOB}",
        )
    if recording.is_recorded and recording.polls.empty:
        yield NotMeasured("polls", "the spool holds no whole poll")


def _code(measures: Measures) -> Iterator[NotMeasured]:
    """The recorder notes a profiler that failed. This is for a job that none of them fits."""
    recording = measures.recording
    if not (recording.host and recording.host.is_profiled) or recording.last(Profile):
        return
    largest = next((each for each in notable_part.table(measures) if each.in_job), None)
    if largest and not (largest.heap or largest.language == "python"):
        why = f"--why has no profiler for {largest.name}, which is no Python, JVM or Node"
        yield NotMeasured("the code that allocated", why, part_advice.advice(largest))
    elif not largest:
        why = "no Python, JVM or Node process of the job grew large enough, or lasted long enough"
        yield NotMeasured("the code that allocated", why)


def damage(lost_bytes: int) -> str:
    """Return why part of a spool is missing."""
    if lost_bytes:
        return f"{size(lost_bytes)} of the spool failed its checksums"
    return "the disk was full or did not answer"


def _recording(measures: Measures) -> Iterator[NotMeasured]:
    recording = measures.recording
    lost_bytes = sum(each.lost_bytes for each in recording.all(Damage))
    if recording.is_recorded and (lost_bytes or lost_polls(recording)):
        yield NotMeasured("part of the recording", f"the spool is damaged: {damage(lost_bytes)}")
    if thinned := recording.last(Thinned):
        why = (
            f"the bundle was thinned to fit --max-size: {thinned.polls_kept:,} of"
            f" {plural(thinned.polls_recorded, 'poll')} are kept, with full detail around kills and"
            " peaks"
        )
        counts = (thinned.lines_dropped, "log lines"), (thinned.tests_dropped, "tests")
        if dropped := [f"{count:,} {what}" for count, what in counts if count]:
            why += f"; {listing(dropped)} from its middle are left out"
        yield NotMeasured("the quiet stretches in full", why, "Record with a larger --max-size.")


def _job(measures: Measures) -> Iterator[NotMeasured]:
    recording, what = measures.recording, "the job's memory"
    if job_ending.command(measures) is None:
        return
    start = recording.last(JobStart)
    if start and start.is_attached:
        yield NotMeasured(
            "the job's exit status, and its peak before the recording",
            "it was running already, and is not our child",
        )
    elif job_peak.outlasts_recording(measures):
        yield NotMeasured("how the command ended", "the recording stops before the command does")
    if (watched := recording.last(JobPeak)) and watched.left_running:
        yield NotMeasured("the rest of the job", *budget.explain("launched", budget.Seen(watched)))
    peak = job_peak.of(measures)
    other = peak.container
    if recording.host and recording.host.job_cgroups:
        if not measures.processes.job_cgroups:
            yield NotMeasured(
                what,
                "the job was not measured: no process was in a cgroup that --job-cgroup names",
                "Compare the glob with /proc/PID/cgroup of one of the job's processes.",
            )
    elif peak.client or other:
        why = f"{peak.client} only asks a daemon to run it"
        if other:
            why = (
                f"the command stayed small, while {other.name}"
                f"{where(other.cgroup, other.workload)} came and went with it"
            )
        yield NotMeasured(
            what,
            f"{'part of the job' if peak.bytes else 'the job'} was not measured: {why}",
            "Name the container's cgroup with --job-cgroup GLOB, such as '*docker-*'.",
        )
    elif peak.bytes is None:
        why = "the command ended before a poll saw it, and stayed smaller than the recorder"
        if job_peak.outlasts_recording(measures):
            why = "the recording ended before a poll saw the command"
        yield NotMeasured(what, why)


def _tests(measures: Measures) -> Iterator[NotMeasured]:
    recording = measures.recording
    runs = per_test.runs(measures)
    if recording.host and recording.host.follows_tests and not runs:
        command = " ".join(word for start in recording.all(JobStart) for word in start.command)
        words = {
            *map(os.path.basename, command.split()),
            *(e.name for e in measures.processes.of_job),
        }
        hints = [text for name, text in _FOR_NAMES.items() if name in words] or [
            *_FOR_NAMES.values(),
            "For any other runner, give --test-start and --test-end.",
        ]
        yield NotMeasured("memory per test", "the runner printed no test names", " ".join(hints))
    for (why, runner), count in collections.Counter((r.unmeasured, r.runner) for r in runs).items():
        what = f"the memory of {plural(count, f'{runner} test')}"
        if why == "overlapped":
            how = "they ran at once" if runner == "pytest" else "they overlapped in one process"
            yield NotMeasured(what, how, _FOR_SERIAL.get(runner))
        elif why == "no-process":
            remedy = "Keep buffers out of the pipe; for a container, give --job-cgroup."
            if runner == "go":
                remedy = "Run go test with -json or -p 1, and with -count=1."
            yield NotMeasured(what, "the output came late, or their process was not found", remedy)
        elif why == "too-short":
            yield NotMeasured(f"{what} of under 10 ms", "they were too short to measure")


def _gpus(measures: Measures) -> Iterator[NotMeasured]:
    for history in devices.histories(measures):
        if not (device := history.fullest[1]).processes_complete:
            yield NotMeasured(
                f"some processes on GPU {device.index}",
                "the driver leaves out processes of other pid namespaces",
                "Run collect on the host, or with --pid=host.",
            )
    for _, region in vgpu_quotas.peaks(measures):
        if region.error:
            yield NotMeasured(f"the vGPU region of {vgpu_container(region)}", region.error)


def _pods(measures: Measures) -> Iterator[NotMeasured]:
    workloads = measures.workloads
    pods = [workloads.of(path) for path, ids in workloads.paths.items() if ids.pod]
    if pods and not any(each and each.pod for each in pods):
        yield NotMeasured(
            "the names of pods",
            "a cgroup's path has only a pod's UID",
            "Give the output of `kubectl get pods -A -o yaml` beside this input, or run collect"
            " where it can list the node's /var/log/pods and /var/log/containers.",
        )
    is_beside = measures.sees_host and (measures.recording.is_recorded or gather.cases(measures))
    if workloads.described and is_beside and not any(map(workloads.described_pod, workloads.paths)):
        names = listing([each.name or "that pod" for each in workloads.described[:3]])
        yield NotMeasured(
            f"what happened to {names}",
            "no UID, container id or time of a kill ties kubectl's output to the other input",
            "Check that both are from one node. `kubectl get pod -o yaml` has the ids that"
            " `kubectl describe` lacks.",
        )


def _kills(measures: Measures, kills: list[JudgedKill]) -> Iterator[NotMeasured]:
    if apart := join.logged_kills(measures)[1]:
        yield NotMeasured(
            "how the other log relates to the recording",
            f"{plural(len(apart), 'kill')} in the other log could not be joined: the time or the"
            " task rows do not agree with the recording",
            "Give a log of the same host and boot, with its times."
            + _SAME_SALT * bool(measures.recording.host and measures.recording.host.is_private),
        )
    if any(inferred.is_out_of_view(measures, *each[:2]) for each in inferred.rises(measures)):
        yield NotMeasured(
            "a kill elsewhere on the host",
            "the host's counter of OOM kills rose, but no process or cgroup in our view was hit",
            "Read the host's kernel log: sudo dmesg",
        )
    explained = {
        each.kill.incident for each in kills if each.kill.tasks and each.kill.tasks.complete
    }
    remedy = f"Run: {remedies.WHOLE_REPORT}. The sysctl vm.oom_dump_tasks must be 1."
    for kill, case in ((each.kill, each.case) for each in kills):
        if kill.killer == "kernel" and kill.incident not in explained and not case.counted_between:
            why = "the task table is cut" if kill.tasks else "the log has no task table for it"
            yield NotMeasured("what else held memory at a kill", why, remedy)
        if kill.tasks and not kill.buckets:
            why = "the report has neither Mem-Info nor the cgroup's statistics"
            yield NotMeasured("the ledger at a kill", why, remedy)
        if kill.page_size_assumed:
            why = "nothing in the report shows it, so 4 KiB is assumed"
            yield NotMeasured("the page size", why, "Check: getconf PAGESIZE")
        if kill.time and not case.logged.stamp.has_zone:
            yield NotMeasured("the log's time zone", "its dates have none, and are read as UTC")
