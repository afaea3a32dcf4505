"""What becomes of each kind of text, by default and with `--private`.

docs/privacy.md has the same table in words, and a test holds the two together.
"""

import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

from hostforensics.parsers import registry
from hostforensics.privacy import command, harmless, testnames
from hostforensics.privacy.identities import Identities, Numbering
from hostforensics.privacy.pseudonyms import Pseudonyms
from hostforensics.privacy.walker import RecordRule, Rule, drop, keep
from hostforensics.records.text_kinds import TextKind

Table = dict[TextKind, Rule]

# A path that is the same on every host, or else any other path, which may hold spaces.
_PATH_IN_SENTENCE = re.compile(
    r"(?<![\w.*])(?:/(?:proc|sys|dev|etc|boot|usr|var/log)\b(?!/shm/|/fs/cgroup/\w)\S*"
    r"|(?P<top>/sys/fs/cgroup|)(?P<path>/\S.*?)(?=[:,;] | being |$))",
    re.DOTALL,
)
# An identifier of a language, or a plain file name. Generated code can have any name.
_CODE_NAME = re.compile(r"<\w+>|(?:[gs]et )?[\w$#.+-]{1,200}(?:\[\])*")
_DEVICE = re.compile(r"/dev/(?:zram|dm-|md|loop|nbd|[shv]d|xvd|nvme|mmcblk)[a-z\d]{1,8}")


def _cached(rule: Rule) -> Rule:
    """The same names come up in poll after poll."""
    return functools.lru_cache(maxsize=4096)(rule)


def _in_sentence(rule: Rule) -> Rule:
    return functools.partial(
        _PATH_IN_SENTENCE.sub,
        lambda match: match["top"] + rule(match["path"]) if match["path"] else match[0],
    )


def _swap_areas() -> Rule:
    """A device keeps its name. A file's path, or a volume's, is somebody's choice."""
    numbered = Numbering("file 1", "file {}")
    return lambda name: name if _DEVICE.fullmatch(name) else numbered(name)


def default(identities: Identities, host: Rule, job_pids: Callable[[], set[int]]) -> Table:
    """Return the rules for what was read from a host, or from its logs."""
    path, job_command = _cached(identities.hide), command.MaskedCommand(identities.hide)

    def subject(name: str) -> str:
        # Only the watcher sees a step's folder, so it has asked `command.keeps_name` already.
        return "" if name in job_command.masked_names else identities.hide(name)

    def code_name(name: str) -> str:
        return identities.hide(name) if _CODE_NAME.fullmatch(name) else harmless.MASK

    def job_file(name: str, record: Any) -> str:
        is_jobs = getattr(record, "pid", None) in job_pids()
        return identities.hide(harmless.harmless_part(name)) if is_jobs else ""

    return {
        TextKind.WORD: keep,
        TextKind.SENTENCE: _in_sentence(path),
        TextKind.LABEL: keep,
        TextKind.HOST: host,
        TextKind.USER: identities.login,
        TextKind.PROCESS: keep,
        TextKind.CGROUP: path,
        TextKind.CGROUP_GLOB: path,
        # A static pod's name ends in its node's, and many a namespace is named after a person.
        TextKind.WORKLOAD: path,
        TextKind.NAMESPACE: path,
        TextKind.POD: path,
        TextKind.MOUNT: path,
        TextKind.SWAP_AREA: _swap_areas(),
        TextKind.JOB_FILE: RecordRule(job_file),
        TextKind.INPUT_FILE: path,
        TextKind.COMMAND: job_command,
        TextKind.SUBJECT: subject,
        TextKind.CODE: code_name,
        TextKind.TEST: RecordRule(testnames.MaskedNames(identities)),
        TextKind.SUITE: path,
        TextKind.FREE: drop,
    }


def as_recorded() -> Table:
    """Return the rules for a bundle or a spool. What a recorder stored opens whole."""
    kinds = set(TextKind) - {TextKind.LOG_LINE, TextKind.LOG_PARTS}
    return {kind: drop if kind is TextKind.FREE else keep for kind in kinds}


def private() -> Table:
    """Return the rules that `--private` applies after the others."""
    names = Pseudonyms()
    cgroup = _cached(names.cgroup)

    def word(kind: str) -> Rule:
        return functools.partial(names.word, kind)

    return {
        TextKind.WORD: keep,
        TextKind.SENTENCE: _in_sentence(cgroup),
        TextKind.LABEL: keep,
        TextKind.HOST: word("host"),
        TextKind.USER: word("user"),
        TextKind.PROCESS: _cached(names.process),
        TextKind.CGROUP: cgroup,
        TextKind.CGROUP_GLOB: word("glob"),
        TextKind.WORKLOAD: names.workload,
        TextKind.NAMESPACE: word("namespace"),
        TextKind.POD: word("pod"),
        TextKind.MOUNT: names.mount,
        TextKind.SWAP_AREA: _swap_areas(),
        TextKind.JOB_FILE: drop,
        TextKind.INPUT_FILE: word("file"),
        TextKind.COMMAND: names.command,
        TextKind.SUBJECT: word("subject"),
        TextKind.CODE: word("code"),
        TextKind.TEST: word("test"),
        TextKind.SUITE: word("suite"),
        TextKind.FREE: drop,
    }


def combined(*tables: Table) -> Table:
    """Return the rules of several tables, one after the other, with those for log lines."""
    rules = {kind: functools.reduce(_then, (each[kind] for each in tables)) for kind in tables[0]}

    def part(kind: TextKind, text: str) -> str:
        return text and str(rules[kind](text))

    def parts(fields: dict[str, str], event: Any) -> dict[str, str]:
        kinds = map(registry.part_kind, itertools.repeat(event.kind), fields)
        return dict(zip(fields, map(part, kinds, fields.values()), strict=True))

    rules[TextKind.LOG_LINE] = lambda text: registry.rebuild(text, part) or ""
    rules[TextKind.LOG_PARTS] = RecordRule(parts)
    return rules


def _then(first: Rule, second: Rule) -> Rule:
    if second is keep or first is drop:
        return first
    if first is keep or second is drop:
        return second
    return lambda text: (allowed := first(text)) and second(allowed)
