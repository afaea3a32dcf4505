"""Builds hostforensics as one executable and as a tar, from conda-forge's Python and the wheels."""

import argparse
import email
import gzip
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
# The newest for which NumPy and pandas have wheels that run on glibc 2.17.
PYTHON = "3.13"
MOST_BYTES = 50_000_000


class Target(NamedTuple):
    """An architecture's name on conda-forge, and the oldest glibc that all wheels are built for."""

    subdir: str
    glibc_minor: int


TARGETS = {"x86_64": Target("linux-64", 17), "aarch64": Target("linux-aarch64", 28)}
# What Python's modules and the wheels link to, beyond glibc.
_SHARED_LIBRARIES = (
    "libbz2.so.1.0", "libffi.so.8", "libgcc_s.so.1", "liblzma.so.5", "libmpdec.so.4",
    "libstdc++.so.6", "libz.so.1",
)  # fmt: skip
# Nothing here uses TLS, a database, XML or a screen. readline would bring the GPL with it.
_UNUSED_OF_PYTHON = (
    "__pycache__", "config-*", "curses", "ensurepip", "idlelib", "pydoc_data", "site-packages",
    "sqlite3", "test", "tkinter", "turtle*", "venv", "_curses*", "_elementtree*", "_hashlib*",
    "_sqlite3*", "_ssl*", "*_test*", "_tkinter*", "_uuid*", "pyexpat*", "readline*", "xx*", "_xx*",
)  # fmt: skip
_UNUSED_OF_WHEELS = (
    "bin", "tests", "f2py", "fft", "direct_url.json", "*.pyi", "*.pxd", "*.pyx", "*.[ach]",
)  # fmt: skip
# rich imports these of pygments' 260 lexers, and we highlight no code.
_IMPORTED_LEXERS = ("__init__", "_mapping", "python", "special")
# The hyperscan wheel links this in statically, and does not carry its licence.
_LINKED_INTO_WHEELS = "vectorscan"
# This wheel has its licence at the top of its one file.
_LICENCE_IN_SOURCE = {"nvidia-ml-py": "pynvml.py"}


def main() -> None:
    """Write both files, and print their paths."""
    parser = argparse.ArgumentParser("scripts/build-standalone", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("architecture", nargs="?", choices=TARGETS, default="x86_64")
    asked = parser.parse_args()
    if not shutil.which("micromamba"):
        parser.error("micromamba is not installed, and conda-forge's Python comes through it")
    name = f"hostforensics-linux-{asked.architecture}"
    executable, tar = asked.folder / name, asked.folder / f"{name}.tar.gz"
    try:
        asked.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as work:
            payload = _packed(_tree(Path(work), asked.architecture))
        whole = _launcher(payload, asked.architecture) + payload
        if len(whole) > MOST_BYTES:
            sys.exit(f"{name} would have {len(whole):,} bytes, and the most is {MOST_BYTES:,}")
        tar.write_bytes(payload)
        executable.write_bytes(whole)
        executable.chmod(0o755)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot build {name}: {error}")
    print(executable, tar, sep="\n")


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


def _environment(prefix: Path, subdir: str, *packages: str) -> Path:
    options = "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"
    _run("micromamba", "create", *options, "--platform", subdir, "--prefix", prefix, *packages)
    return prefix


def _tree(work: Path, architecture: str) -> Path:
    """Return the folder that the tar holds. Nothing that is built for the target is run."""
    target, python = TARGETS[architecture], f"python={PYTHON}"
    native = TARGETS[platform.machine()].subdir
    tools = _environment(work / "tools", native, python, "pip", "elfutils", _LINKED_INTO_WHEELS)
    runtime = _environment(work / "runtime", target.subdir, python, "libstdcxx")
    _run(
        tools / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile",
        "--root-user-action=ignore", "--only-binary=:all:", "--target", work / "wheels",
        f"--platform=manylinux2014_{architecture}",
        *(f"--platform=manylinux_2_{n}_{architecture}" for n in range(17, target.glibc_minor + 1)),
        f"{HERE.parents[1]}[why]",
    )  # fmt: skip
    tree, library = work / f"hostforensics-linux-{architecture}", f"lib/python{PYTHON}"
    shutil.copytree(
        runtime / library, tree / library, ignore=shutil.ignore_patterns(*_UNUSED_OF_PYTHON)
    )
    (tree / "bin").mkdir()
    shutil.copy(runtime / "bin/python3", tree / "bin")
    for name in _SHARED_LIBRARIES:
        shutil.copy(runtime / "lib" / name, tree / "lib")
    _run(tools / "bin/eu-strip", tree / "bin/python3", *tree.glob("lib/**/*.so*"))
    wheels = tree / library / "site-packages"
    shutil.copytree(work / "wheels", wheels, ignore=shutil.ignore_patterns(*_UNUSED_OF_WHEELS))
    for lexer in list(wheels.glob("pygments/lexers/*.py")):
        if lexer.stem not in _IMPORTED_LEXERS:
            lexer.unlink()
    shutil.copy(work / "wheels/bin/py-spy", tree / "bin")
    # With this file, Python ignores PYTHONPATH, PYTHONHOME and the like, which are the job's.
    paths = (f"../{library}{part}\n" for part in ("", "/lib-dynload", "/site-packages"))
    (tree / "bin/python3._pth").write_text("".join(paths))
    shutil.copy(HERE / "install.py", tree)
    shutil.copy(HERE / "run.sh", tree / "hostforensics")
    shipped = [runtime / "bin/python3", *(runtime / "lib" / name for name in _SHARED_LIBRARIES)]
    packages = [each for each in _packages(runtime) if _owns_any(each, runtime, shipped)]
    packages += [each for each in _packages(tools) if each["name"] == _LINKED_INTO_WHEELS]
    _write_licences(tree / "LICENSES", packages, wheels)
    _compile(tools / "bin/python", tree, wheels / "hostforensics")
    return tree


def _compile(python: Path, tree: Path, ours: Path) -> None:
    """Leave only the bytecode of the libraries. We list and copy our own files, so those stay."""
    # The folder may be read-only, or have new times, so the bytecode must not depend on those.
    command = python, "-m", "compileall", "-q", "-j0", "--invalidation-mode=unchecked-hash"
    _run(*command, "-s", tree, "-b", "-x", re.escape(f"{ours}/"), tree / "lib")
    for compiled in list(tree.rglob("*.pyc")):
        compiled.with_suffix(".py").unlink()
    _run(*command, "-s", tree, ours)


def _packages(prefix: Path) -> list[dict[str, Any]]:
    return [json.loads(each.read_bytes()) for each in sorted(prefix.glob("conda-meta/*.json"))]


def _owns_any(package: dict[str, Any], prefix: Path, files: list[Path]) -> bool:
    return any(
        str(each.resolve().relative_to(prefix.resolve())) in package["files"] for each in files
    )


def _licences(packages: list[dict[str, Any]], wheels: Path) -> Iterator[tuple[str, list[Path]]]:
    """Yield each component's name and version, with the files of its licence."""
    for package in packages:
        home = Path(package["extracted_package_dir"])
        files = [*home.glob("info/licenses/**/*"), *home.glob("share/licenses/**/*")]
        yield f"{package['name']}-{package['version']}", files
    for folder in sorted(wheels.glob("*.dist-info")):
        name = email.message_from_bytes((folder / "METADATA").read_bytes())["Name"]
        files = [*folder.glob("licenses/**/*"), *folder.glob("LICEN[CS]E*")]
        yield folder.stem, files or [wheels / _LICENCE_IN_SOURCE.get(name, "none")]


def _write_licences(folder: Path, packages: list[dict[str, Any]], wheels: Path) -> None:
    for component, paths in _licences(packages, wheels):
        if not (files := [each for each in paths if each.is_file()]):
            sys.exit(f"{component} has no licence file, so it cannot be shipped")
        (folder / component).mkdir(parents=True)
        for file in files:
            with open(folder / component / file.name, "ab") as copy:  # Names can recur.
                copy.write(file.read_bytes())


def _packed(tree: Path) -> bytes:
    def neutral(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 86400
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    path = tree.with_name("payload.tar")
    # Old versions of tar and of BusyBox know long names only in this format.
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(tree, tree.name, filter=neutral)
    return gzip.compress(path.read_bytes(), mtime=0)


def _launcher(payload: bytes, architecture: str) -> bytes:
    script = (HERE / "launcher.sh").read_text()
    script += (HERE / "run.sh").read_text().partition("# Start.\n")[2] + "exit 2\n"
    values = {
        "@ARCHITECTURE@": architecture,
        "@BUILD@": hashlib.sha256(payload).hexdigest()[:16],
        "@GLIBC@": f"2.{TARGETS[architecture].glibc_minor}",
        "@PAYLOAD_LINE@": str(script.count("\n") + 1),
    }
    for name, value in values.items():
        script = script.replace(name, value)
    return script.encode()


if __name__ == "__main__":
    main()
