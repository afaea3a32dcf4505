"""The job's command, with all that is not plainly harmless turned into `***`.

No list of the shapes of secrets can be complete, so this lists what may stay: programs, the names
of options and variables, well-known words, small numbers and sizes, and files that exist.
"""

import os
import re
import shlex
import shutil
from collections.abc import Callable

from hostforensics.privacy.vocabulary import (
    COMMAND_WORDS,
    ONE_DASH_OPTIONS,
    SHELLS,
    suggests_secret,
)

MASK = "***"
_MOST_NESTED_SHELLS = 4
# Names are made of words. A generated secret mixes its cases and its digits more than that.
_WORD = r"[a-z]{1,20}(?:[A-Z][a-z]{1,20}){0,5}\d{0,2}"
_CAPITALS = r"[A-Z]{1,20}\d{0,2}"
_LONG_OPTION = re.compile(rf"--{_WORD}(?:[-_.](?:{_WORD}|\d{{1,2}})){{0,7}}")
_VARIABLE = re.compile(rf"{_CAPITALS}(?:_{_CAPITALS}){{0,7}}|{_WORD}(?:[_.]{_WORD}){{0,5}}")
_PROGRAM = re.compile(r"[a-z]{1,15}(?:[-_][a-z]{1,15}){0,3}(?:-?\d{1,2}(?:\.\d{1,2})?)?")
_JVM_OPTION = re.compile(r"-XX:[+-]?(?:[A-Z]\d?[a-z]{0,15}){2,12}|-Xm[xsn]|-Xss")
# A few digits or a round number, but not a PIN; a short decimal; a size or a duration.
_QUANTITY = re.compile(
    r"\d{1,3}|\d\d?0{2,5}|\d{1,3}\.\d{1,3}|\de-?\d"
    r"|\d{1,5}(?:\.\d\d?)?(?:[kmgtKMGT](?:i?[bB]|i)?|ms|[sh%])"
)
# A password or a user often follows these at once, as in `mysql -pPASSWORD`.
_LETTERS_WITH_SECRETS = "pPuU"
_SHORT_OPTIONS = re.compile(rf"-(?:(?![{_LETTERS_WITH_SECRETS}])[A-Za-z]){{0,3}}[A-Za-z]|-\d\d?")
# These are followed by NAME=VALUE, as in `docker run -e` and `pytest -o`.
_SET_VARIABLES = ("-c", "-e", "-o", "-v")
# The shell's strict mode, as in `bash -euo pipefail`.
_SHELL_OPTIONS = re.compile(r"-[celuvx]{1,5}o?")
# What these print is often piped into a program that asks for a password.
_PRINTERS = ("echo", "printf", "yes")
# A word with its quotes; the end of a command; or all from a here-document or an unclosed quote on.
_SCRIPT_PART = re.compile(
    r"""(?P<word>(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:\\.|[^"\\])*")+)"""
    r"""|(?P<end>[;|\n]|(?<![<>])&(?!>))|(?:<<|['"\\]).*""",
    re.DOTALL,
)
_DURATION = r"\d{1,5}(?:\.\d{1,3})?[smhd]?"
# Whether a SIGKILL came from timeout(1) is told by its options and its limit.
_TIME_LIMIT = re.compile(
    r"\btimeout(?: +(?:-[sk] *|--(?:signal|kill-after)[ =])(?:(?:SIG)?[A-Z]{3,4}|[\d.]{1,5}[smhd]?)"
    rf"| +(?:-[fpv]|--foreground|--preserve-status|--verbose))+ +{_DURATION}(?!\S)"
)


def masked(command: list[str], hide_names: Callable[[str], str]) -> list[str]:
    """Return what may be stored of a command. `hide_names` is applied to the paths that stay."""
    allowed = list(map(_Words(hide_names).take, command))
    # The program has to be named even if it is not installed, since that is then the verdict.
    if command and _PROGRAM.fullmatch(command[0]):
        allowed[0] = hide_names(command[0])
    return allowed


def time_limits(command: list[str]) -> list[str]:
    """Return the words of each `timeout` with options, which a verdict needs even in private."""
    return [word for each in _TIME_LIMIT.findall(" ".join(command)) for word in each.split()]


def is_quantity(text: str) -> bool:
    """Say whether a text is a small or round number, a size or a duration."""
    is_binary_round = bool(re.fullmatch(r"[0-9]{4,5}", text)) and int(text) % 256 == 0
    return is_binary_round or bool(text.isascii() and _QUANTITY.fullmatch(text))


class _Words:
    """Judges the words of a command in their order, since a word can cast doubt on the next."""

    def __init__(self, hide_names: Callable[[str], str], folder: str = "", depth: int = 0) -> None:
        self._hide_names, self._folder, self._depth = hide_names, folder, depth
        self.end_command()

    def end_command(self) -> None:
        """Forget what the words so far have said about those that follow."""
        self._before = ""
        self._is_shell = self._awaits_script = self._handles_secrets = False
        self._is_timeout = False

    def take(self, word: str) -> str:
        """Return what may be stored of the next word."""
        allowed = self._judge(word)
        name = os.path.basename(word)
        if self._before in ("cd", "pushd"):
            self._folder = os.path.join(self._folder, word)
        if self._is_shell and re.fullmatch(r"-[a-z]{0,4}c[a-z]{0,3}|--command", word):
            self._awaits_script = True
        self._is_shell |= name in SHELLS
        # Such as `wandb login KEY` and `sshpass`.
        self._handles_secrets |= name in _PRINTERS or (word.isalpha() and suggests_secret(word))
        self._is_timeout = name == "timeout" or (
            self._is_timeout and bool(re.fullmatch(rf"-.*|[A-Z]+|{_DURATION}", word))
        )
        self._before = word
        return allowed

    def _judge(self, word: str) -> str:
        before = self._before
        if self._awaits_script and not word.startswith("-"):
            self._awaits_script = self._is_shell = False
            return self._script(word)
        if before.startswith("-") and "=" not in before and _announces_secret(before):
            return MASK
        if re.fullmatch(r"-[A-Za-z]{0,3}[pP]", before) and before != "-cp":
            # It is a password for some programs, and a count or a folder for others.
            return word if re.fullmatch(r"[0-9]{1,2}", word) else self._file(word)
        is_limit = self._is_timeout and not self._handles_secrets and re.fullmatch(_DURATION, word)
        return word if is_limit else self._argument(word)

    def _argument(self, word: str) -> str:
        name, equals, value = word.partition("=")
        if word.startswith("-") and word not in COMMAND_WORDS:
            option = self._option(name)
            return option + equals + self._value_of(name, value) if option == name else option
        # Base64 ends in equals signs, and what stands before them is no variable.
        # After a short option, it is as likely a password with an equals sign in it.
        is_value = re.fullmatch(r"-[a-z]", self._before) and self._before not in _SET_VARIABLES
        if value.strip("=") and _VARIABLE.fullmatch(name) and not (is_value and name.islower()):
            return f"{name}={self._value_of(name, value)}"
        return MASK if self._handles_secrets else self._value(word)

    def _option(self, word: str) -> str:
        """Return an option's name, and a value that is joined to it if that is harmless."""
        if word.startswith("--"):
            return word if _LONG_OPTION.fullmatch(word) else MASK
        if word[1:] in ONE_DASH_OPTIONS or _SHORT_OPTIONS.fullmatch(word):
            return word
        if (self._is_shell or self._before == "set") and _SHELL_OPTIONS.fullmatch(word):
            return word
        if jvm := _JVM_OPTION.match(word):
            size = word[jvm.end() :]
            return word if not size or is_quantity(size) else "-X" + MASK
        letter, value = word[1:2], word[2:]
        if not (letter.isascii() and letter.isalpha()):
            return MASK
        if letter == "D" and _VARIABLE.fullmatch(value):
            return word  # A Java property, a CMake variable or a macro.
        is_doubtful = letter in _LETTERS_WITH_SECRETS and not re.fullmatch(r"[0-9]{1,2}", value)
        return f"-{letter}{MASK if is_doubtful else self._value(value)}"

    def _value_of(self, name: str, value: str) -> str:
        if not value:
            return ""
        if suggests_secret(name) or self._handles_secrets or name in ("-p", "-P"):
            return MASK
        if value.startswith("-") and self._depth < _MOST_NESTED_SHELLS:
            # Options for another program, as in JAVA_OPTS or NODE_OPTIONS.
            return " ".join(map(self._nested().take, value.split()))
        return self._value(value)

    def _value(self, word: str) -> str:
        if not word or word in COMMAND_WORDS or is_quantity(word):
            return word
        if "/" not in word and "\0" not in word and shutil.which(word):
            return self._hide_names(word)
        # Go and Bazel name all the packages below a folder with three dots.
        if word.endswith("/...") and self._file(word[:-3].lstrip("/") or ".") != MASK:
            return self._hide_names(word)
        path, colons, _ = word.partition("::")  # pytest's way to name a test in a file.
        found = self._file(path)
        return found + colons + MASK if colons and found != MASK else found

    def _file(self, path: str) -> str:
        exists = path and os.path.lexists(os.path.join(self._folder, path))
        return self._hide_names(path) if exists else MASK

    def _nested(self) -> "_Words":
        return _Words(self._hide_names, self._folder, self._depth + 1)

    def _script(self, script: str) -> str:
        """Judge each word of a shell script, and leave its operators and spaces as they are."""
        if self._depth >= _MOST_NESTED_SHELLS:
            return MASK
        words = self._nested()

        def judge(part: re.Match[str]) -> str:
            if part["end"]:
                words.end_command()
                return part[0]
            if not part["word"]:
                return MASK
            word = "".join(shlex.split(part[0]))
            allowed = words.take(word)
            if allowed == word:
                return part[0]
            return shlex.quote(allowed) if " " in allowed else allowed

        return _SCRIPT_PART.sub(judge, script.replace("\\\n", ""))


def _announces_secret(option: str) -> bool:
    """`--password` does. `--password-stdin` and `--no-auth` take no value."""
    takes_none = option.endswith("-stdin") or option.startswith("--no-")
    return suggests_secret(option) and not takes_none
