"""Hiding login names, host names and network addresses where a path or a name holds them."""

import re
from collections.abc import Iterable, Mapping

from hostforensics.parsers.home_folders import ABOVE_HOMES
from hostforensics.privacy.vocabulary import ORDINARY_NAMES

_FIRST_LOGIN_UID, _NOBODY = 1000, 65534
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_ADDRESS = re.compile(
    rf"(?<![^\W_])(?<!\d\.)(?:{_OCTET}\.){{3}}{_OCTET}(?!\.?\d)"
    r"|(?<![\w:])(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?![\w:])"
    r"|(?<![\w:])(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?<=\[)[0-9a-f:]*::[0-9a-f:]*(?=\])"
    r"|(?<![\w:])(?:2[0-9a-f]{3}|f[cde][0-9a-f]{2})(?::[0-9a-f]{1,4}){0,6}::[0-9a-f:]*(?!\w)",
    re.IGNORECASE,
)
# systemd names a socket's unit after a counter and both ends of the connection.
_SOCKET_UNIT = re.compile(r"(@\d+)(?:-\d+)?-[0-9a-f.:\[\]]+:\d+-[0-9a-f.:\[\]]+:\d+(?=\.service)")
# Places that hold a login name, even that of an account which /etc/passwd does not list.
_LOGIN_PLACE = re.compile(
    rf"({ABOVE_HOMES}|/pytest-of-|^/user/(?!\d)|^~)([^/*?\n]+)"
    r"|(/home-|\\Users\\+)((?<=-)[^/-]+?(?=(?:-[^/]*)?\.mount)|(?<=\\)[^/\\\n]+)"
)
# Places that hold one only if it is an account's name.
_POSSIBLE_LOGIN_PLACE = re.compile(
    r"(/(?:media|scratch|var/mail)/)([^/]+)|(/(?:session|user|jupyter)-)([^/]+)(?=\.s[a-z]+\b)"
)


def login_names(passwd: bytes) -> dict[str, str]:
    """Return a stand-in for the name of each login account. System accounts keep theirs."""
    accounts = re.findall(rb"^([^:\n]+):[^:\n]*:(\d{1,10}):", passwd, re.MULTILINE)
    return {
        name.decode(errors="replace"): f"user{int(uid)}"
        for name, uid in accounts
        if int(uid) >= _FIRST_LOGIN_UID and int(uid) != _NOBODY
    }


class Numbering:
    """Gives each different text its own stand-in, so that two things never become one."""

    def __init__(self, first: str, later: str) -> None:
        """`later` is the stand-in from the second on, with `{}` for its number."""
        self._first, self._later = first, later
        self._numbers: dict[str, int] = {}

    def __call__(self, text: str) -> str:
        number = self._numbers.setdefault(text, len(self._numbers) + 1)
        return self._first if number == 1 else self._later.format(number)


def _is_distinctive(name: str) -> bool:
    """Say whether a name is unlikely to occur unless it stands for its user or its host."""
    # A part of a pod's id looks like that, and so does a uid.
    is_number = re.fullmatch(r"[\d._-]*|(?=.*\d)[0-9a-f]{4}", name)
    return len(name) > 2 and not (is_number or name.lower() in ORDINARY_NAMES)


class Identities:
    """The names of one host and of its users.

    A name such as `test` or `docker` is replaced only in a place that holds a login name. A
    distinctive one is replaced as a whole word anywhere, except as the whole name of a service,
    which is its program's.
    """

    def __init__(self, logins: Mapping[str, str], host_names: Iterable[str]) -> None:
        self._logins = logins
        self._other_login = Numbering("USER", "USER{}")
        self._address = Numbering("ADDRESS", "ADDRESS{}")
        host = Numbering("HOST", "HOST{}")
        hosts = {
            form: host(name.partition(".")[0])
            for name in host_names
            for form in (name, name.partition(".")[0])
            if not name.startswith("localhost")
        }
        self._stand_ins = {
            # systemd writes a dash inside a name as \x2d.
            form: new
            for name, new in (hosts | dict(logins)).items()
            for form in (name, name.replace("-", r"\x2d"))
            if _is_distinctive(name)
        }
        words = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\x2d))(?:{words})(?![A-Za-z0-9])")

    def login(self, name: str) -> str:
        """Return the stand-in for what is known to be a login name."""
        if name in self._logins:
            return self._logins[name]
        return name if name in ORDINARY_NAMES else self._other_login(name)

    def hide_in_homes(self, text: str) -> str:
        """Replace only the names in places that hold a login name, such as `/home/NAME`."""
        text = _LOGIN_PLACE.sub(lambda m: (m[1] or m[3]) + self.login(m[2] or m[4]), text)
        return _POSSIBLE_LOGIN_PLACE.sub(
            lambda m: (m[1] or m[3]) + self._logins.get(m[2] or m[4], m[2] or m[4]), text
        )

    def hide(self, text: str) -> str:
        """Replace the names and addresses in a path, or in another name that people choose."""
        text = self._names.sub(self._stand_in, self.hide_in_homes(text))
        return _ADDRESS.sub(lambda match: self._address(match[0]), _SOCKET_UNIT.sub(r"\1", text))

    def _stand_in(self, match: re.Match[str]) -> str:
        before, after = match.string[: match.start()], match.string[match.end() :]
        is_service = before[-1:] in ("", "/") and after.startswith(".service")
        return match[0] if is_service else self._stand_ins[match[0]]
