"""`--warn` and `--stop-below` of `collect`."""

import os

from typer import BadParameter

from hostforensics.cli import common
from hostforensics.errors import reason
from hostforensics.recorder.options import Options

# Nearly every service sets the first. Azure Pipelines, Jenkins and TeamCity set their own.
_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION")


def warns(given: bool | None, asked: Options) -> bool:
    """Say whether to print warnings. A detached recorder has to let go of a pipe or a terminal."""
    if asked.detach and not os.path.isfile("/dev/stderr"):
        if given:
            common.warn(["with --detach, --warn prints only if standard error is a file"])
        return False
    if given is None:
        values = (os.environ.get(name, "").lower() for name in _CI_VARIABLES)
        return any(value not in ("", "0", "false", "no") for value in values)
    return given


def threshold(text: str, asked: Options) -> int:
    """Return the bytes of `--stop-below`, or refuse it where it could not keep its promise."""
    try:
        count = _bytes_in(text.strip(), asked.root)
        if not asked.command:
            raise BadParameter(
                "it ends only a job that collect has started, so it needs a command, and goes with"
                " no --pid, --detach or --keep"
            )
        _check_pidfds()
    except BadParameter as error:
        raise BadParameter(error.message, param_hint="--stop-below") from error
    return count


def _bytes_in(text: str, root: str) -> int:
    from hostforensics.collectors.source import Source
    from hostforensics.parsers.procfs import meminfo

    source = Source(root)
    total = meminfo.parse(source.read("/proc/meminfo")).get("MemTotal")
    if not total:
        raise BadParameter(f"{source.path('/proc/meminfo')} does not show the host's memory")
    if not text.endswith("%"):
        count = common.size(text)
    elif (count := int(common.share(text) * total)) > total:
        raise BadParameter(f"{text} is more than all of the RAM")
    if count == 0:
        raise BadParameter("it must be above zero, such as 500M or 10%")
    return count


def _check_pidfds() -> None:
    from hostforensics.collectors.source import Source
    from hostforensics.util import syscalls

    if not Source().is_native:
        raise BadParameter("/proc is not that of our own pid namespace; mount it anew")
    try:
        os.close(syscalls.pidfd(os.getpid()))
    except OSError as error:
        raise BadParameter(f"it needs the pidfds of Linux 5.3 ({reason(error)})") from error
