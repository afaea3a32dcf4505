"""Pseudonyms that keep a name's shape, so that the verdict stays the same."""

import hashlib
import os
import re

from hostforensics.domain import process_kinds
from hostforensics.parsers import cgroup_path, registry
from hostforensics.privacy.command import time_limits
from hostforensics.records.oom import UNNAMED

SALT_VARIABLE = "HOSTFORENSICS_SALT"
_COMMON_MOUNTS = ("/", "/dev", "/dev/shm", "/run", "/tmp")
_UUID = r"[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}"
# The last letter of `pod` is a hex digit too, and no part of the UID that follows it.
_ID = re.compile(rf"[0-9a-f]{{64}}|(?<!po){_UUID}|(?<=job_)\d+")
# A part of a path that is made of these alone says which runtime it is, and nothing more.
_RUNTIME_WORDS = re.compile(
    r"(?:system|user|machine|init|docker|libpod|parent|conmon|crio|cri|containerd|nerdctl|kubepods"
    r"|kubelet|burstable|besteffort|pod|lxc|nomad|share|reserve|slurmstepd|slurm|job|step|batch"
    r"|uid|slice|scope|service|[-_.:]|#)*"
)
# In any other part, these beginnings, endings and words say who sets its limit.
_SHAPE = re.compile(
    r"(lxc\.payload\.|lxc\.monitor\.|machine-|slurm(?:stepd)?|job_|actions\.runner\.)?"
    r".*?(\.service|\.scope|\.slice)?",
    re.DOTALL,
)
_RUNTIMES = re.compile(r"docker|libpod|nerdctl|kubepods|burstable|besteffort|slurmstepd|slurm")
_PSEUDONYM = re.compile(r"(.+)-[0-9a-f]{8}")
_OF_A_PROCESS_OR_TEST = re.compile(r"proc-[0-9a-f]{8}|test-[0-9a-f]{12}")
# With a known salt, anybody could confirm a guessed name. This one is never written down, and is
# drawn at import so that the workers that a command forks share it.
_RANDOM_SALT = os.urandom(32)


def is_pseudonym(name: str) -> bool:
    """Say whether the name of a process or a test is one that `--private` gave it."""
    return bool(_OF_A_PROCESS_OR_TEST.fullmatch(name))


class Pseudonyms:
    """Equal names get equal pseudonyms within one command, and wherever the salt is the same."""

    def __init__(self) -> None:
        salt = os.fsencode(os.environ.get(SALT_VARIABLE, "")) or _RANDOM_SALT
        self._key = hashlib.sha256(salt).digest()
        self._known_programs = {UNNAMED, "job", *registry.sources()}

    def _digits(self, text: str, count: int = 8) -> str:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._key).hexdigest()[:count]

    def word(self, kind: str, text: str) -> str:
        """Return a pseudonym such as `test-1a2b3c4d5e6f`."""
        return f"{kind}-{self._digits(text, 12)}"

    def process(self, name: str) -> str:
        """Return one that fits the kernel's 15 bytes. Names that a verdict turns on stay."""
        if name in self._known_programs or process_kinds.is_infrastructure(name):
            return name
        prefix = process_kinds.PRIVATE_COMPILER if process_kinds.is_compiler(name) else "proc-"
        if daemon := process_kinds.gpu_daemon_prefix(name):
            prefix = f"{daemon}-"
        has_one = (match := _PSEUDONYM.fullmatch(name)) and f"{match[1]}-" == prefix
        return name if has_one else (prefix + self._digits(name))[:15]

    def command(self, command: list[str]) -> list[str]:
        """Return the program, under the pseudonym that its process has, and any time limit."""
        program = [self.process(os.path.basename(each)[:15]) for each in command[:1]]
        limits = time_limits(command)
        return limits if program == limits[:1] else program + limits

    def _id(self, match: re.Match[str]) -> str:
        digits = self._digits(re.sub("[-_]", "", match[0]), 64)
        new = iter(str(int(digits, 16)) if len(match[0]) < 32 else digits)
        return "".join(each if each in "-_" else next(new, "0") for each in match[0])

    def cgroup(self, path: str) -> str:
        """Return a path that still shows its runtime, and which cgroups lie within which."""

        def part(name: str) -> str:
            if "#" not in name and _RUNTIME_WORDS.fullmatch(_ID.sub("#", name)):
                return _ID.sub(self._id, name)
            shape = _SHAPE.fullmatch(name)
            prefix, suffix = shape.groups("") if shape else ("", "")
            # A container's or a pod's id says what kind of thing it is, whatever stands beside it.
            ids = re.findall(rf"pod{_UUID}|(?<![^:-])[0-9a-f]{{64}}(?=(?:\.scope)?$)", name)
            words = _RUNTIMES.findall(name.removeprefix(prefix))
            kept = "".join(f"-{_ID.sub(self._id, each)}" for each in (*words, *ids))
            return f"{prefix}group-{self._digits(name)}{kept}{suffix}"

        return "/".join(map(part, path.split("/")))

    def workload(self, name: str) -> str:
        """Return an id as it stands in a cgroup's path, and a pseudonym for a name."""
        return _ID.sub(self._id, name) if _ID.fullmatch(name) else self.word("container", name)

    def mount(self, path: str) -> str:
        """Return a pseudonym, except for a mount point that every host has.

        That of an emptyDir or of a shared /dev/shm still shows whose it is.
        """
        if volume := cgroup_path.EMPTY_DIR.search(path):
            uid, name = map(self.workload, volume.groups())
            return f"/pods/{uid}/volumes/kubernetes.io~empty-dir/{name}"
        if shm := cgroup_path.SHARED_SHM.search(path):
            return f"/{self.workload(shm[1])}/shm"
        return path if path in _COMMON_MOUNTS else "/" + self.word("mount", path)
