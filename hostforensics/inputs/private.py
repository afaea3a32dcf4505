"""`report --private`: the pseudonyms that `collect --private` would have given, after the fact."""

from typing import cast

from hostforensics.inputs.recording import Recording
from hostforensics.privacy.pseudonyms import Pseudonyms
from hostforensics.records.oom import Dump, Log, Stamp
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation


def hide_names(recording: Recording) -> Recording:
    """Replace the names in a recording, unless it was made private already."""
    if recording.host and recording.host.is_private:
        return recording
    names = Pseudonyms()
    processes = recording.processes
    processes["name"] = processes["name"].map(names.process).astype(object)
    processes["cgroup"] = processes["cgroup"].map(names.cgroup, na_action="ignore").astype(object)
    recording.cgroups["path"] = recording.cgroups["path"].map(names.cgroup).astype(object)
    for kind, records in recording.records.items():
        recording.records[kind] = [
            new for each in records if (new := names.record(cast(Observation, each)))
        ]
    recording.host = recording.last(Host)
    _in_log(recording.log, names, keeps_hosts=recording.is_recorded)
    return recording


def _in_log(log: Log, names: Pseudonyms, keeps_hosts: bool) -> None:
    def lines(texts: list[str]) -> list[str]:
        return list(filter(None, map(names.line, texts)))

    def dump(each: Dump) -> None:
        each.trigger_name = each.trigger_name and names.process(each.trigger_name)
        each.trigger_cpuset, each.limited_cgroup, each.victim_cgroup = (
            path and names.cgroup(path)
            for path in (each.trigger_cpuset, each.limited_cgroup, each.victim_cgroup)
        )
        each.rows = [row._replace(name=names.process(row.name)) for row in each.rows]
        each.evidence = lines(each.evidence)

    # The kills of a group share one report, and lines may share one stamp.
    dumps = {
        id(each): each for each in (*log.unfinished, *(kill.dump for kill in log.kills)) if each
    }
    stamps: dict[int, Stamp] = {
        id(each.stamp): each.stamp
        for group in (log.kills, log.events, dumps.values())
        for each in group
    }
    for each in dumps.values():
        dump(each)
    for stamp in () if keeps_hosts else stamps.values():
        stamp.host = stamp.host and names.word("host", stamp.host)
    for kill in log.kills:
        kill.name, kill.chosen_name = (
            name and names.process(name) for name in (kill.name, kill.chosen_name)
        )
        kill.cgroup, kill.limited_cgroup = (
            path and names.cgroup(path) for path in (kill.cgroup, kill.limited_cgroup)
        )
        kill.evidence = lines(kill.evidence)
        kill.reason = kill.reason and "".join(kill.evidence).partition(" due to ")[2]
    for event in log.events:
        event.text = names.line(event.text) or ""
        if event.fields.get("name", "<unknown>") != "<unknown>":
            event.fields["name"] = names.process(event.fields["name"])
