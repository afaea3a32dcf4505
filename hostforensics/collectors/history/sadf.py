"""sysstat's daily files. Their format changes with each version, so its own `sadf` reads them."""

import os
import re
import shutil
import subprocess

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.parsers import sysstat
from hostforensics.parsers.decoding import decode
from hostforensics.records.history import SarSample
from hostforensics.records.session import Host

_WHAT = "sysstat's history"
_FOLDERS = ("/var/log/sysstat", "/var/log/sa")
# Today's file and those of three days. Older files are left over from when sysstat last ran.
_MOST_FILES, _OLDEST_SECONDS = 4, 30 * 86400
_MOST_BYTES, _MOST_SAMPLES = 16 << 20, 3000
# sadf refuses a report that its version does not know.
_REPORTS = (["-r", "ALL", "-S", "-q", "MEM"], ["-r", "ALL", "-S"], ["-r", "-S"])


def samples(source: Source, host: Host) -> list[SarSample]:
    """Return the samples of the last days, by the recording's clock."""
    names = (each for folder in _FOLDERS for each in source.glob(f"{folder}/sa[0-9]*"))
    paths = filter(os.path.isfile, (source.path(e) for e in names if re.search(r"/sa\d+$", e)))
    oldest = host.started_unix_seconds - _OLDEST_SECONDS
    recent = sorted((e for e in paths if os.path.getmtime(e) > oldest), key=os.path.getmtime)
    if not recent:
        return []
    if not (program := shutil.which("sadf")):
        source.miss(_WHAT, "its files are there, but sadf is not on PATH", "Install sysstat.")
        return []
    reader = sysstat.SarReader()
    for path in recent[-_MOST_FILES:]:
        reader.add_json(_output(source, program, path))
    found = [each for each in reader.samples() if each.t < host.started_unix_seconds]
    for each in found:
        each.t = round(each.t - host.started_unix_seconds, 3)
    return found[-_MOST_SAMPLES:]


def _output(source: Source, program: str, path: str) -> str:
    """A file that a power cut left unfinished gives its samples, and then an error."""
    if not os.access(path, os.R_OK):
        source.miss(_WHAT, "permission denied", RUN_AS_ROOT)
        return ""
    for report in _REPORTS:
        with subprocess.Popen(
            [program, "-j", path, "--", *report],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"LC_ALL": "C"},
        ) as child:
            output = child.stdout.read(_MOST_BYTES) if child.stdout else b""
        if sysstat.JSON_ANCHOR in output or child.returncode == 0:
            return decode(output)
    why = "sadf cannot read a file that is damaged, or that another version wrote"
    source.miss(f"part of {_WHAT}", why, "Convert it with `sadf -c`.")
    return ""
