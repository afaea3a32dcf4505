"""Boots the guest under software emulation, with no network, and runs one scenario in it."""

import compileall
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import hostforensics
from tests.kernel import image


def run(
    scenario, work, kernel="6.1", cgroups="v2", disk=None, cut_when=None, seconds=300, mib=1024,
    runtimes=False, own_clock=False, pstore=None,
):  # fmt: skip
    """Run `module.function` from scenarios/, and return what it says it planted.

    Its files land in `work`. `disk` is an image that keeps what the guest writes. With `cut_when`,
    the power is cut as soon as that file appears in `work`. With `runtimes`, this machine's programs
    are shared read-only, for `scenarios.runtimes.mount`. With `own_clock`, each instruction takes
    a nanosecond of the guest's time, however slow or busy this machine is. `pstore` is a file
    in which the firmware keeps the log of a panic.
    """
    home = image.build()
    with tempfile.TemporaryDirectory() as temporary:
        drives = [
            f"{home}/root.img,snapshot=on",
            _code_disk(Path(temporary)),
            *([disk] if disk else []),
        ]
        command = [
            "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", str(mib), "-nic", "none",
            "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
            "-kernel", f"{home}/{kernel}/vmlinux", "-initrd", f"{home}/{kernel}/initramfs",
            "-append", "console=ttyS0 loglevel=3 panic=-1 mitigations=off cryptomgr.notests "
            f"tsc=reliable no_timer_check log_buf_len=4M cgroups={cgroups} scenario={scenario}",
            "-virtfs", f"local,path={work},mount_tag=work,security_model=none",
            "-serial", f"file:{work}/console.log",
        ]  # fmt: skip
        shared = [Path("/usr"), Path("/etc/alternatives"), *Path("/etc").glob("java-*-openjdk")]
        for folder in shared if runtimes else ():
            share = f"path={folder},mount_tag={folder.name},security_model=none,readonly=on"
            command += ["-virtfs", f"local,{share}"]
        command += ["-icount", "shift=0"] * own_clock
        if pstore:
            store = f"memory-backend-file,id=erst,mem-path={pstore},size=1M,share=on"
            command += ["-object", store, "-device", "acpi-erst,memdev=erst"]
        for drive in drives:
            command += ["-drive", f"file={drive},format=raw,if=virtio"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as machine:
            deadline = time.monotonic() + seconds
            while machine.poll() is None and time.monotonic() < deadline:
                if cut_when and (work / cut_when).exists():
                    break
                time.sleep(0.05)
            machine.kill()
    if not (work / (cut_when or "finished")).exists():
        logs = [path.read_text(errors="replace")[-3000:] for path in sorted(work.glob("[co]*.log"))]
        raise AssertionError(f"{scenario} did not finish:\n" + "\n".join(logs))
    return json.loads((work / "truth.json").read_text())


def _code_disk(folder):
    """Return a disk with today's package and scenarios. Imports from it are faster than over 9p."""
    content = folder / "content"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hostforensics.__file__).parent, content / "hostforensics", ignore=ignore)
    shutil.copytree(Path(__file__).parent / "scenarios", content / "scenarios", ignore=ignore)
    shutil.copytree(Path(__file__).parents[2] / "deploy", content / "deploy")
    shutil.copy(Path(__file__).parents[2] / "action.yml", content)
    compileall.compile_dir(content, quiet=1, ddir="/mnt")
    image.run(
        "mke2fs",
        "-q",
        "-t",
        "ext4",
        "-O",
        "^has_journal",
        "-d",
        content,
        folder / "code.img",
        "32M",
    )
    return folder / "code.img"
