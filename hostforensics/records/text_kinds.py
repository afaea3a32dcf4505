"""The kinds of text that a record or a part of a log line can hold.

Every text field is annotated with one of the aliases below, as in `name: ProcessName`, and
`privacy/policy.py` says what becomes of each kind. A `Literal` needs no declaration. A plain `str`
fails a test, and its value is never written.
"""

import enum
from typing import Annotated


class TextKind(enum.Enum):
    """What a text stands for. The values are the names that docs/privacy.md uses."""

    # From the vocabulary of the kernel, a driver or this program: a counter's key, a version, a
    # figure with its unit, a GPU's model or address. Nobody who uses the host chooses it.
    WORD = "fixed word"
    # A sentence of ours, which may quote a system error or the path of a system file.
    SENTENCE = "our sentence"
    # What the user gave as `--label`, in order that it be shown.
    LABEL = "label"
    HOST = "host name"
    USER = "login name"
    PROCESS = "process name"
    # A whole path, or one part of it such as a unit's or a cpuset's name.
    CGROUP = "cgroup"
    CGROUP_GLOB = "cgroup pattern"
    # The name or the id of a container, a volume or a batch job, or a pod's UID.
    WORKLOAD = "workload"
    NAMESPACE = "namespace"
    POD = "pod name"
    MOUNT = "mount point"
    SWAP_AREA = "swap area"
    # A file, memfd, module or the like that belongs to the job.
    JOB_FILE = "job's file"
    # A log's path inside the folder or the archive that `report` was given.
    INPUT_FILE = "input's file"
    COMMAND = "job's command"
    # The base name of the source file, crate, script, module or jar that a step of the job is on.
    SUBJECT = "step's subject"
    # The name of a function or a class in the job's code, or the base name of its file.
    CODE = "name in the code"
    TEST = "test name"
    SUITE = "test suite"
    # A line that is taken apart into these kinds, and put together again.
    LOG_LINE = "log line"
    # The named parts of such a line, each of the kind that the line's declaration gives it.
    LOG_PARTS = "parts of a log line"
    # Anything that somebody else can have written, such as another process's arguments.
    FREE = "free text"


Word = Annotated[str, TextKind.WORD]
Sentence = Annotated[str, TextKind.SENTENCE]
Label = Annotated[str, TextKind.LABEL]
HostName = Annotated[str, TextKind.HOST]
ProcessName = Annotated[str, TextKind.PROCESS]
CgroupPath = Annotated[str, TextKind.CGROUP]
CgroupGlob = Annotated[str, TextKind.CGROUP_GLOB]
WorkloadName = Annotated[str, TextKind.WORKLOAD]
Namespace = Annotated[str, TextKind.NAMESPACE]
PodName = Annotated[str, TextKind.POD]
MountPoint = Annotated[str, TextKind.MOUNT]
SwapArea = Annotated[str, TextKind.SWAP_AREA]
JobFile = Annotated[str, TextKind.JOB_FILE]
InputFile = Annotated[str, TextKind.INPUT_FILE]
# The arguments are judged together, since an option decides what its value may be.
Command = Annotated[list[str], TextKind.COMMAND]
Subject = Annotated[str, TextKind.SUBJECT]
CodeName = Annotated[str, TextKind.CODE]
TestName = Annotated[str, TextKind.TEST]
SuiteName = Annotated[str, TextKind.SUITE]
LogLine = Annotated[str, TextKind.LOG_LINE]
LogParts = Annotated[dict[str, str], TextKind.LOG_PARTS]
FreeText = Annotated[str, TextKind.FREE]
