"""The job's command, with all that is not plainly harmless turned into `***`.

Beside the harmless words, its programs, the names of its options and variables, and the files that
exist may stay. A step's subject is a word of that step's command, and is judged in the same way.
"""

import dataclasses
import itertools
import os
import re
import shlex
import shutil
from collections.abc import Callable

from hostforensics.privacy.harmless import MASK, is_harmless, is_quantity
from hostforensics.privacy.vocabulary import (
    COMMAND_WORDS,
    ONE_DASH_OPTIONS,
    SHELLS,
    suggests_secret,
)

# The job waits while its words are looked up on the disk. One mask stands for all after these.
_MOST_WORDS = 300
_MOST_NESTED_SHELLS = 4
# Names are made of words. A generated secret mixes its cases and its digits more than that.
_WORD = r"[a-z]{1,20}(?:[A-Z][a-z]{1,20}){0,5}\d{0,2}"
_CAPITALS = r"[A-Z]{1,20}\d{0,2}"
_LONG_OPTION = re.compile(rf"--{_WORD}(?:[-_.](?:{_WORD}|\d{{1,2}})){{0,7}}")
_VARIABLE = re.compile(rf"{_CAPITALS}(?:_{_CAPITALS}){{0,7}}|{_WORD}(?:[_.]{_WORD}){{0,5}}")
_PROGRAM = re.compile(r"[a-z]{1,15}(?:[-_][a-z]{1,15}){0,3}(?:-?\d{1,2}(?:\.\d{1,2})?)?")
_JVM_OPTION = re.compile(r"-XX:[+-]?(?:[A-Z]\d?[a-z]{0,15}){2,12}|-Xm[xsn]|-Xss")
# A password or a user often follows these at once, as in `mysql -pPASSWORD`.
_LETTERS_WITH_SECRETS = "pPuU"
_SHORT_OPTIONS = re.compile(rf"-(?:(?![{_LETTERS_WITH_SECRETS}])[A-Za-z]){{0,3}}[A-Za-z]|-\d\d?")
# These are followed by NAME=VALUE, as in `docker run -e` and `pytest -o`.
_SET_VARIABLES = ("-c", "-e", "-o", "-v")
_CLASS_PATH_OPTIONS = ("-cp", "-classpath", "--class-path")
_MODULE = re.compile(r"\w+(?:\.\w+)*")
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


class MaskedCommand:
    """The rule for the job's command. `hide_names` is applied to the paths that stay."""

    def __init__(self, hide_names: Callable[[str], str]) -> None:
        self._hide_names = hide_names
        # The base names of the words that were masked, which no other field may bring back.
        self.masked_names: set[str] = set()

    def __call__(self, command: list[str]) -> list[str]:
        whole = _Command(self._hide_names, self.masked_names)
        words = _Words(whole)
        allowed = [words.take(word) for word in command if whole.words_left > 0]
        # The program has to be named even if it is not installed, since that is then the verdict.
        if command and _PROGRAM.fullmatch(command[0]):
            allowed[0] = self._hide_names(command[0])
        return allowed + [MASK] * (len(allowed) < len(command))


def keeps_name(command: list[str], name: str, folder: str, root: str = "") -> bool:
    """Say whether a word that holds a name would stay in a command, which runs in `folder`.

    `root` is where that command's file system is seen from here. A crate's name has underscores
    where its folder's has dashes.
    """
    words, wanted = _Words(_Command(str, set(), root), folder), name.replace("_", "-")
    for word in command[1:]:
        if wanted not in word.replace("_", "-"):
            words.pass_over(word)
        elif words.take(word) == word:
            return True
    return False


def time_limits(command: list[str]) -> list[str]:
    """Return the words of each `timeout` with options, which a verdict needs even in private."""
    return [word for each in _TIME_LIMIT.findall(" ".join(command)) for word in each.split()]


@dataclasses.dataclass
class _Command:
    """What a command has in common with the scripts inside it."""

    hide_names: Callable[[str], str]
    masked_names: set[str]
    root: str = ""
    words_left: int = _MOST_WORDS


class _Words:
    """Judges the words of a command in their order, since a word can cast doubt on the next."""

    def __init__(self, whole: _Command, folder: str = "", depth: int = 0) -> None:
        self._whole, self._hide_names = whole, whole.hide_names
        self._folder, self._depth = folder, depth
        self.end_command()

    def end_command(self) -> None:
        """Forget what the words so far have said about those that follow."""
        self._before = ""
        self._is_shell = self._awaits_script = self._handles_secrets = False
        self._is_timeout = False
        self._class_path = [""]

    def take(self, word: str) -> str:
        """Return what may be stored of the next word."""
        if self._whole.words_left <= 0:
            return MASK
        self._whole.words_left -= 1
        is_script = self._awaits_script
        allowed = self._judge(word)
        if MASK in allowed and not is_script:
            value = word[2:] if word.startswith("-") else word
            self._whole.masked_names.add(os.path.basename(value.rpartition("=")[2]))
        self.pass_over(word)
        return allowed

    def pass_over(self, word: str) -> None:
        """Note what the next word says about those that follow."""
        name = os.path.basename(word)
        if self._before in _CLASS_PATH_OPTIONS:
            self._class_path = word.split(":")[:_MOST_WORDS]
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
        is_program = "/" not in word and "\0" not in word and shutil.which(word)
        # A word with spaces may be a command for another shell, in which the order matters.
        if is_program or (" " not in word and is_harmless(word)) or self._is_module(word):
            return self._hide_names(word)
        # Go and Bazel name all the packages below a folder with three dots.
        if word.endswith("/...") and self._file(word[:-3].lstrip("/") or ".") != MASK:
            return self._hide_names(word)
        path, colons, _ = word.partition("::")  # pytest's way to name a test in a file.
        found = self._file(path)
        return found + colons + MASK if colons and found != MASK else found

    def _file(self, path: str) -> str:
        return self._hide_names(path) if path and self._exists(path) else MASK

    def _is_module(self, word: str) -> bool:
        """Say whether a word names a Python module or a Java class whose file exists."""
        stem = word.replace(".", "/")
        classes = (os.path.join(each, f"{stem}.class") for each in self._class_path)
        files = (stem, f"{stem}.py", *classes) if _MODULE.fullmatch(word) else ()
        return any(map(self._exists, files))

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._whole.root + os.path.join(self._folder, path))

    def _nested(self) -> "_Words":
        return _Words(self._whole, self._folder, self._depth + 1)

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

        script, most = script.replace("\\\n", ""), max(self._whole.words_left, 0)
        beyond = next(itertools.islice(_SCRIPT_PART.finditer(script), most, None), None)
        if beyond is None:
            return _SCRIPT_PART.sub(judge, script)
        return _SCRIPT_PART.sub(judge, script[: beyond.start()]) + MASK


def _announces_secret(option: str) -> bool:
    """`--password` does. `--password-stdin` and `--no-auth` take no value."""
    takes_none = option.endswith("-stdin") or option.startswith("--no-")
    return suggests_secret(option) and not takes_none
