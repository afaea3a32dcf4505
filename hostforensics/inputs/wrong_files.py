"""Files that people hand us in place of the one that they meant, and how to get the right one."""

import re

from hostforensics.errors import HostforensicsError
from hostforensics.inputs.byte_streams import Stream

_JOURNAL_MAGIC, _NO_FORMAT = b"LPKSHHRH", "application/octet-stream"
_KNOWN = "a bundle, a spool, a log, a program's output, an sos report or a vGPU region"
_GET_THE_LOG = "sudo journalctl -k --no-pager > kernel.log, or sudo dmesg > kernel.log"
_FINISHED = f"it is a finished report of ours; give its input: {_KNOWN}"
# These hold the lines that they rest on, which would be read as though they were the whole log.
_FULL_REPORT = re.compile(
    rb'\W{0,9}\{\s*"schema_version"|<!doctype html>.{0,400}content="hostforensics', re.DOTALL
)
# The number 0xd596, and then that of the format, which lies between 0x2170 and 0x217f.
_SYSSTAT_MAGIC = tuple(b"\x96\xd5%c\x21" % version for version in range(0x70, 0x80))
# The last line of a report in text or Markdown, which people also paste beside new evidence.
_FOOTER = re.compile(
    rb"Made by hostforensics\.</sub>|\nFrom (?:a log(?: or a paste)?|a pasted /proc/meminfo"
    rb"|sysstat's samples|an sos report|a bundle|a spool|a HAMi vGPU region)"
    rb"(?:\.\s*\Z|(?: of .{1,80})?,\s\d)"
)
# These count only in a text where nothing was recognised.
_EMPTY_HANDED = {
    rb"read kernel buffer failed|klogctl: (?:Operation not permitted|Permission denied)": (
        f"it holds dmesg's refusal, and not the kernel's log. Run it as root: {_GET_THE_LOG}."
        " A container cannot read that log: run it on the host"
    ),
    rb"\A(?s:.{0,300})(?:No journal files were|not seeing messages from other users)"
    rb"(?s:.{0,400})\Z": (
        f"journalctl had no permission or no journal, and printed no log. Run: {_GET_THE_LOG}"
    ),
    rb"(?i)\A\W{0,9}(?:\?xml[^>]*>\s*<)?(?:doctype html|html\b)": (
        "it is a web page (HTML) with no log in it, perhaps a login page or an error page."
        " Download the file again, signed in"
    ),
    rb"\A\s*(?:[A-Za-z0-9+/]{60,}\r?\n){2,}[A-Za-z0-9+/=]*\s*\Z": (
        "it is in base64. Decode it first: base64 -d FILE | hostforensics report -"
    ),
}


class WrongFile(HostforensicsError):
    """A file that is known to be something other than a log."""


def check_is_no_other_format(stream: Stream) -> None:
    """Refuse a known binary format. Control bytes alone, as of progress bars, are no reason."""
    if stream.head.startswith(_JOURNAL_MAGIC):
        raise WrongFile(
            "it is binary data, a file of systemd's journal. Print it first:"
            " journalctl --file FILE | hostforensics report -"
        )
    if stream.head.startswith(_SYSSTAT_MAGIC):
        raise WrongFile(
            "it is binary data, a daily file of sysstat. Print it first, on its own host:"
            " sadf -j FILE -- -r -S | hostforensics report -"
        )
    mime_type = stream.content["mime_type"] or _NO_FORMAT
    if stream.content["encoding"] is None and mime_type != _NO_FORMAT:
        if mime_type.startswith("image/"):
            raise WrongFile("it is binary data, a picture. Paste the text that it shows")
        raise WrongFile(f"it is binary data ({mime_type}), and not {_KNOWN}")


def check_is_no_report(text: bytes) -> None:
    """Refuse one of our own reports in JSON or HTML."""
    if _FULL_REPORT.match(text):
        raise WrongFile(_FINISHED)


def check_is_no_verdict(text: bytes) -> None:
    """Refuse a text with no kill and no failure in it, if it is one of our own shorter reports."""
    if _FOOTER.search(text):
        raise WrongFile(_FINISHED)


def check_is_no_mistake(text: bytes) -> None:
    """Refuse a text in which nothing was recognised, if it is plain what it is instead."""
    for pattern, explanation in _EMPTY_HANDED.items():
        if re.search(pattern, text):
            raise WrongFile(explanation)
