"""A recording as tidy tables, whose columns and types are the same for every input."""

from typing import Any

import msgspec
import pandas as pd

from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.wording.terms import BUCKETS
from hostforensics.inputs.recording import Recording
from hostforensics.records.report.job import Test
from hostforensics.records.report.kills import Kill

TEXT = "string"
_TEXTS = {
    "host", "recording", "name", "cgroup", "path", "uuid", "killer", "scope", "cause", "certainty",
    "suite", "runner", "outcome", "unmeasured", "kind", "victim", "trigger", "holder",
}  # fmt: skip
_FLAGS = {"in_job", "earlier", "peak_is_lower_bound", "alive"}
_COLUMNS = {
    "polls": [
        "total_bytes", "available_bytes", *(f"{name}_bytes" for name in BUCKETS), "swap_used_bytes",
        "runnable", "memory_stalled_microseconds",
    ],
    "processes": [
        "process_id", "pid", "ppid", "uid", "name", "cgroup", "in_job", "end_seconds",
        "peak_rss_bytes", "peak_anon_bytes", "peak_swap_bytes",
    ],
    "process_samples": [
        "process_id", "rss_bytes", "anon_bytes", "file_bytes", "shmem_bytes", "swap_bytes",
    ],
    "cgroups": [
        "path", "alive", "usage_bytes", "limit_bytes", "anon_bytes", "file_bytes", "shmem_bytes",
        "swap_bytes", "oom_kills",
    ],
    "kills": [
        "incident", "killer", "scope", "cause", "certainty", "earlier", "victim", "victim_pid",
        "victim_rss_bytes", "victim_cgroup", "trigger", "holder", "holder_kind", "holder_cgroup",
        "holder_bytes",
    ],
    "gpus": [
        "uuid", "index", "name", "total_bytes", "used_bytes", "utilization_percent",
        "temperature_celsius", "power_milliwatts",
    ],
    "gpu_processes": ["uuid", "pid", "name", "cgroup", "used_bytes"],
    "tests": [
        "name", "suite", "runner", "outcome", "duration_seconds", "start_bytes", "peak_bytes",
        "growth_bytes", "left_bytes", "gpu_peak_bytes", "unmeasured", "peak_is_lower_bound",
    ],
}  # fmt: skip


def tables(
    recording: Recording, kills: list[Kill], tests: list[Test], host: str, name: str
) -> dict[str, pd.DataFrame]:
    """Return every table. Each row starts with `host`, `recording`, `time` and `seconds`."""
    measures, times = Measures(recording), recording.polls["t"]
    frames = {
        "polls": _polls(measures),
        "processes": _processes(measures),
        "process_samples": recording.usage.rename(columns={"id": "process_id"}),
        "cgroups": recording.cgroups.rename(
            columns={
                "anon": "anon_bytes",
                "file": "file_bytes",
                "shmem": "shmem_bytes",
                "events_oom_kill": "oom_kills",
            }
        ),
        "kills": pd.DataFrame(map(_kill, kills), dtype=object),
        **_gpus(measures),
        "tests": (
            pd.DataFrame(map(msgspec.structs.asdict, tests), dtype=object).rename(
                columns={"start_seconds": "seconds"}
            )
        ),
    }
    start = (
        recording.host.started_unix_seconds if recording.host and recording.dated else float("nan")
    )
    for table, frame in frames.items():
        if "poll" in frame:
            frame = frame.assign(seconds=frame["poll"].map(times))
        frame = frame.assign(host=host, recording=name).reindex(
            columns=["host", "recording", "time", "seconds", *_COLUMNS[table]]
        )
        frame = frame.astype(
            {column: _type(column) for column in frame.columns if column != "time"}
        )
        by_seconds = pd.to_datetime(
            ((frame["seconds"] + start) * 1000).round(), unit="ms", utc=True, errors="coerce"
        )
        moments = (
            pd.to_datetime(frame["time"].astype(object), utc=True, errors="coerce")
            if table == "kills"
            else by_seconds
        )
        frames[table] = frame.assign(time=moments.astype("datetime64[ms, UTC]"))
    return frames


def _type(column: str) -> Any:
    ending = column.rpartition("_")[2]
    if column in _TEXTS or ending in ("cgroup", "kind"):
        return TEXT
    if column in _FLAGS:
        return "boolean"
    return "float64" if ending == "seconds" else "Int64"


def _polls(measures: Measures) -> pd.DataFrame:
    polls, ledger = measures.recording.polls, measures.ledger
    swap = measures.recording.meminfo.reindex(columns=["SwapTotal", "SwapFree"])
    return (
        ledger.buckets.add_suffix("_bytes")
        .reindex(polls.index)
        .assign(
            seconds=polls["t"],
            total_bytes=ledger.total,
            available_bytes=ledger.available,
            swap_used_bytes=swap["SwapTotal"] - swap["SwapFree"],
            runnable=polls["runnable"],
            memory_stalled_microseconds=polls.reindex(columns=["memory_some"])["memory_some"],
        )
    )


def _processes(measures: Measures) -> pd.DataFrame:
    table, peaks = measures.processes.table, measures.processes.peaks
    return table.assign(
        process_id=table.index,
        poll=table["first_poll"],
        end_seconds=table["end_poll"].map(measures.recording.polls["t"]),
        peak_rss_bytes=peaks["peak_bytes"],
        peak_anon_bytes=peaks["anon_bytes"],
        peak_swap_bytes=peaks["swap_bytes"],
    )


def _kill(kill: Kill) -> dict[str, object]:
    row = msgspec.structs.asdict(kill)
    for role in ("victim", "trigger", "holder"):
        fields = msgspec.structs.asdict(row[role]) if row[role] else {}
        row |= {f"{role}_{key}": value for key, value in fields.items()} | {
            role: fields.get("name")
        }
    return row


def _gpus(measures: Measures) -> dict[str, pd.DataFrame]:
    samples = [sample for history in devices.histories(measures) for sample in history.samples]
    gpus = (
        {**msgspec.structs.asdict(gpu), "poll": poll, "used_bytes": gpu.bytes_in_use}
        for poll, gpu in samples
    )
    users = (
        {
            "poll": poll,
            "uuid": gpu.uuid,
            "pid": user.pid,
            "used_bytes": user.bytes,
            "name": process and process.name,
            "cgroup": process and process.cgroup,
        }
        for poll, gpu in samples
        for user in gpu.processes or []
        for process in [devices.process_of(measures, user, poll)]
    )
    return {
        "gpus": pd.DataFrame(gpus, dtype=object),
        "gpu_processes": pd.DataFrame(users, dtype=object),
    }
