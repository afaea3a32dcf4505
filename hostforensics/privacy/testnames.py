"""Masking the secrets that a test's parameters can hold.

A test's name comes from source code and stays, since runs are compared by it. Its parameters may
come from anywhere, so the values among them stay only if they read like words or numbers.
"""

import re

from hostforensics.privacy.command import MASK
from hostforensics.privacy.identities import Identities, Numbering
from hostforensics.privacy.vocabulary import suggests_secret

# What source code names: a pytest id up to its bracket, a Rust path, or a Go or gtest name.
_FROM_SOURCE = re.compile(r"[^\s\[=@]*?\.\w+(?:::\w+)+|\w+(?:(?:::|\.)\w+)*")
# All of an address but its scheme and its host, since webhooks keep their secret in the path.
_URL = re.compile(r"(?<=://)(?P<user>.*@)?(?P<host>[\w.-]*(?::\d{1,5}\b)?)(?P<rest>\S*)")
_USER_AND_PASSWORD = re.compile(r"(?<![\w.:])(\w+:)(?!:|//)[^\s@]+(?=@)")
# Go writes the spaces of a subtest's name as underscores.
_NAMED_VALUE = re.compile(
    r"""(?<![\w.-])([\w.-]+)\\?["']?[ _]*(?:=>?|:(?!:|//))"""
    r"|(?<![A-Za-z0-9])(--[a-z-]+|[Bb]earer|Basic)[ _]"
    # pytest joins parameters with dashes, and Go joins subtests with slashes. Plain words after
    # such a name, as in `token-expired`, say what is tested.
    r"|(?<![A-Za-z0-9])((?i:password|passwd|passphrase|secret|token|api[-_]?key))"
    r"[-_/ ](?![\w-]*[ _]*[=:]|[a-z_ -]*(?:$|/))"
)
# Such as the values in `code=404` and `token=None`.
_NO_SECRET = re.compile(r"(?:\d{1,3}|None|nil|null|[Tt]rue|[Ff]alse)?(?:$|[-,/](?=\w+=))")
_TOKEN = re.compile(r"[A-Za-z0-9+]{8,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Keys of some services are cut by dashes or underscores into parts that are too short to judge.
_PREFIXED_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk[-_]|hf_|npm_|pypi-|AIza|eyJ)"
    r"[\w.-]{16,}|A[KS]IA[0-9A-Z]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_FIGURES = re.compile(r"[a-z]{0,12}\d{1,5}(?:[a-zA-Z]{1,3}\d{1,5}){0,3}[a-zA-Z]{0,3}")


def _looks_generated(token: str) -> bool:
    """Words and figures, such as `Float32Array` or `1920x1080`, have longer or fewer pieces."""
    if _FIGURES.fullmatch(token) and len(token) < 16 and not _has_mixed_case(token):
        return False
    pieces = _PIECE.findall(token)
    is_choppy = len(pieces) > 3 and len(token) < 3 * len(pieces)
    return is_choppy or any(len(each) >= 20 for each in pieces) or _is_long_hex(token)


def _has_mixed_case(token: str) -> bool:
    return token not in (token.lower(), token.upper())


def _is_long_hex(token: str) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{16,}", token.lower()))


def without_secrets(text: str) -> str:
    """Return a text that a job chose, less the values that may be secrets."""
    text = _URL.sub(
        lambda url: (
            f"{MASK + '@' if url['user'] else ''}{url['host']}"
            + (f"/{MASK}" if url["rest"].strip("/") else url["rest"])
        ),
        text,
    )
    text = _USER_AND_PASSWORD.sub(rf"\1{MASK}", text)
    for match in _NAMED_VALUE.finditer(text):
        # Nothing says where such a value ends, so all that follows goes with it.
        is_doubtful = suggests_secret(match[1] or match[2] or match[3]) or match[2] == "Basic"
        if is_doubtful and not _NO_SECRET.match(text, match.end()):
            text = text[: match.end()] + MASK
            break
    text = _PREFIXED_KEY.sub(MASK, text)
    return _TOKEN.sub(lambda token: MASK if _looks_generated(token[0]) else token[0], text)


class MaskedNames:
    """The rule for test names. Tests that differ only in what is masked are numbered."""

    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        self._numberings: dict[str, Numbering] = {}

    def __call__(self, name: str) -> str:
        source = _FROM_SOURCE.match(name)
        # A name that goes on with an equals sign or a colon is a parameter itself.
        end = source.end() if source and name[source.end() :][:1] in ("", "[", "/", " ") else 0
        parameters = name[end:]
        close = "]" if parameters.startswith("[") and parameters.endswith("]") else ""
        allowed = without_secrets(parameters.removesuffix(close)) + close
        shown = self._identities.hide_in_homes(name[:end]) + self._identities.hide(allowed)
        if allowed == parameters:
            return shown
        return shown + self._numberings.setdefault(shown, Numbering("", "#{}"))(name)
