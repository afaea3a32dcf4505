"""What a process's arguments say about its work. Whatever is not recognised is left unread.

A subject is taken only from the place where its program expects one, and only as a base name. That
place can hold a secret too, so `privacy.command` decides whether it stays.
"""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator

from hostforensics.util.units import MIB

_PLAIN_NAME = re.compile(r"\w[\w.+ -]{0,99}")
_SOURCE = re.compile(
    r"\.(?:c|cc|cp|cpp|cxx|c\+\+|C|cppm|ii?|mm?|cu|[fF](?:90|95|03|08)?|swift|hs|zig|d|adb|java|kt"
    r"|scala|tsx?)$"
)
_SCRIPT = re.compile(r"\.(?:py[cz]?|[cm]?[jt]s|rb|pl|php|sh|bash|R|lua|jl)$")
_JAVA_CLASS = re.compile(r"(?:[a-z_]\w*\.)*[A-Z]\w*")
_COMPILER_VALUES = ("-o", "-D", "-U", "-I", "-MF", "-MT", "-MQ", "-include", "-dumpbase-ext")
_JAVA_VALUES = (
    "-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-opens", "--add-exports",
    "--add-modules", "--add-reads", "--patch-module", "--source",
)  # fmt: skip
_THREADS = re.compile(
    r"(?:^| )(?:-\w*?T|-[jp@]|--(?:threads|parallel|jobs|workers))[ =]?(\d{1,4})\b"
)
_NODE_HEAP = re.compile(r"--max[-_]old[-_]space[-_]size[= ](\d{1,8})\b")


def _positional(arguments: list[str], take_values: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each argument that is neither an option nor its value, after the one before it."""
    for before, each in zip(["", *arguments], arguments, strict=False):
        if not each.startswith(("-", "@")) and before not in take_values:
            yield before, each


def _value_of(option: str) -> Callable[[list[str]], str | None]:
    return lambda arguments: dict(itertools.pairwise(arguments)).get(option)


def _source_file(arguments: list[str]) -> str | None:
    found = (each for _, each in _positional(arguments, _COMPILER_VALUES) if _SOURCE.search(each))
    return next(found, None)


def _script(arguments: list[str], take_values: tuple[str, ...], inline: str) -> str | None:
    """`inline` matches the options after which comes a program's text, and not its name."""
    before, first = next(_positional(arguments, take_values), ("", None))
    if first is None or any(re.match(inline, each) for each in arguments[: arguments.index(first)]):
        return None
    # After an option that we do not know, a word may be that option's value.
    is_value = before.startswith("--") and "=" not in before
    return first if _SCRIPT.search(first) or not is_value else None


def _interpreter(take_values: tuple[str, ...], inline: str) -> Callable[[list[str]], str | None]:
    return lambda arguments: _script(arguments, take_values, inline)


def _python(arguments: list[str]) -> str | None:
    for each in arguments:
        if module := re.fullmatch(r"-[bBdEIOPqsSuv]*m([\w.]+)", each):
            return module[1]
        if not each.startswith("-"):
            break
    # The name after a separate `-m` stands where a script's would.
    return _script(arguments, ("-W", "-X"), r"-[bBdEIOPqsSuv]*c|-$")


def _java(arguments: list[str]) -> str | None:
    before, first = next(_positional(arguments, _JAVA_VALUES), ("", ""))
    if first and any(each.startswith("@") for each in arguments[: arguments.index(first)]):
        return None  # That file may name the class, and all after it is then the program's own.
    if before in ("-m", "--module"):
        return first.partition("/")[0]
    is_named = before == "-jar" or first.endswith(".java") or _JAVA_CLASS.fullmatch(first)
    return first if is_named else None


_PROGRAMS: list[tuple[str, Callable[[list[str]], str | None]]] = [
    (r"python|pypy", _python),
    (r"java", _java),
    (
        r"node(?:js)?|bun|ruby",
        _interpreter(
            ("-r", "--require", "--import", "-I"), r"-[acdlnpsvwy0-9]*[ep]|--eval|--print|-$"
        ),
    ),
    (
        r"perl|php|Rscript|lua|julia",
        _interpreter(("-I", "-d"), r"-[aclnpstwTWX0-9]*[eE]|-n?[rRB]|--eval|--run|-$"),
    ),
    (r"(?:ba|da|z|k)?sh", _interpreter(("-o", "-eo", "-euo"), r"-\w*[cs]")),
    (r"rustc|clippy-driver|rustdoc", _value_of("--crate-name")),
    (r"compile", _value_of("-p")),
    (r"(?:.*-)?(?:ld(?:\.\w+)?|lld|mold|collect2|link)", _value_of("-o")),
    (
        r"(?:.*-)?(?:cc1(?:plus|obj)?|f951|g?cc|[gc]\+\+|clang(?:\+\+)?|gfortran|nvcc|cicc|javac"
        r"|kotlinc|scalac|swiftc|swift-frontend|ghc|zig|tsc)",
        _source_file,
    ),
]


def subject(arguments: list[str]) -> str | None:
    """Return the source file, crate, script, module or jar that a process works on."""
    program = posixpath.basename(arguments[0]) if arguments else ""
    for pattern, find in _PROGRAMS:
        if re.fullmatch(rf"(?:{pattern})(?:-?[\d.]+t?)?", program):
            name = posixpath.basename(find(arguments[1:]) or "")
            return name if _PLAIN_NAME.fullmatch(name.lstrip(".")) else None
    return None


def implied_files(arguments: list[str], name: str) -> list[str]:
    """Return the files of a crate's or a Go package's name, which no argument need spell out."""
    if "--crate-name" in arguments:
        tag = next((each[15:] for each in arguments if each.startswith("extra-filename=")), "")
        return [posixpath.join(_value_of("--out-dir")(arguments) or "", f"{name}{tag}.d")]
    return [f"../{name}"] if posixpath.basename(arguments[0]) == "compile" else []


def threads_asked(arguments: list[str]) -> int | None:
    """Return the number after an option such as `-T` or `--threads`. Zero means one a CPU."""
    found = _THREADS.findall(" ".join(arguments[1:]))
    return int(found[-1]) if found else None


def node_heap_bytes(arguments: list[str]) -> int | None:
    """Return the limit that Node's options set on its heap."""
    found = _NODE_HEAP.findall(" ".join(arguments))
    return int(found[-1]) * MIB if found else None
