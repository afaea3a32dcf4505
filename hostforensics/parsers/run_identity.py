"""The two marks by which a run's processes are found again: the token, and the pid file."""

import re
import urllib.parse

from hostforensics.records.gate import Entry, Identity, Owner, Token

VARIABLE = "HOSTFORENSICS_JOB"
_BOOT_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OWNER = re.compile(rf"([0-9]{{1,9}}):([0-9]{{1,18}}):({_BOOT_ID})(?::([0-9]{{1,18}}))?")
_ENTRY = re.compile(rf"([1-9][0-9]{{0,8}})\s+([0-9]{{1,18}})\s+({_BOOT_ID})((?:\s+\w+=\S*)*)")


def _owner_text(owner: Owner) -> str:
    return ":".join(str(part) for part in (*owner.process, owner.pid_namespace) if part is not None)


def _owner(text: str) -> Owner | None:
    match = _OWNER.fullmatch(text)
    if match is None:
        return None
    return Owner(
        Identity(int(match[1]), int(match[2]), match[3]), int(match[4]) if match[4] else None
    )


def token_text(token: Token) -> str:
    """Return one word of the variable. A run inside another adds its word to the outer one's."""
    job = urllib.parse.quote(token.job, safe="", errors="surrogateescape")
    return f"{job}@{_owner_text(token.owner)}"


def tokens(value: str) -> tuple[Token, ...]:
    """Return the tokens in the variable's value."""
    words = (word.rpartition("@") for word in value.split())
    return tuple(
        Token(urllib.parse.unquote(job, errors="surrogateescape"), owner)
        for job, _, rest in words
        if (owner := _owner(rest))
    )


def entry_text(entry: Entry) -> str:
    """Return a line of the pid file."""
    owner = f" owner={_owner_text(entry.owner)}" if entry.owner else ""
    return " ".join(map(str, entry.process)) + owner + "\n"


def entries(text: str) -> tuple[list[Entry], list[int]]:
    """Return the records of a pid file, and the numbers of its bad lines."""
    found, bad = [], []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = _ENTRY.fullmatch(line)
        fields = dict(word.split("=", 1) for word in match[4].split()) if match else {}
        owner = _owner(fields.get("owner", ""))
        # A record whose owner is unreadable must not pass for one that has none.
        if match and (owner or "owner" not in fields):
            found.append(Entry(Identity(int(match[1]), int(match[2]), match[3]), owner))
        else:
            bad.append(number)
    return found, bad
