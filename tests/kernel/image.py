"""Builds the guest once: Debian's kernels, a small root file system, and an initramfs for each.

Needs root, apt's package lists, and the tools in TOOLS. Nothing is installed on this machine.
Run `python -m tests.kernel.image` to build it ahead of the tests.
"""

import contextlib
import fcntl
import hashlib
import lzma
import os
import re
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KERNELS = ("6.1", "6.12")
TOOLS = ("qemu-system-x86_64", "debootstrap", "mke2fs", "debugfs", "zstd", "apt-get")
PACKAGES = "python3,kmod,procps,busybox-static,sosreport,systemd,earlyoom,sysstat"
# What `collect` needs. Reports are made outside, where pandas is not emulated.
LIBRARIES = ["hyperscan", "msgspec", "nvidia-ml-py", "psutil", "typer<0.29", "xopen"]
BOOT_MODULES = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p"]
KEPT_MODULES = re.compile(r"kernel/(fs|net/9p|mm|lib|crypto|arch|drivers/(virtio|block))/")

INITRAMFS_INIT = """#!/busybox sh
/busybox mount -t devtmpfs none /dev
for module in /modules/*; do /busybox insmod "$module"; done
until [ -b /dev/vda ]; do /busybox usleep 20000; done
/busybox mount -t ext4 -o noatime /dev/vda /new
/busybox mount -o move /dev /new/dev
exec /busybox switch_root /new /bin/sh /start
"""
# The rest of the start-up is on the second disk, so that changing it needs no new image.
START = "busybox mount -t ext4 -o noatime /dev/vdb /mnt && exec sh /mnt/scenarios/init.sh\n"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
    return done.stdout


@contextlib.contextmanager
def building(target):
    """Keep other tests waiting while this one makes a file of the cache."""
    with open(target.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def build():
    """Return the folder of a finished guest, and build it if this recipe has not been yet."""
    recipe = repr((KERNELS, PACKAGES, LIBRARIES, BOOT_MODULES, INITRAMFS_INIT, START))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = cache / "hostforensics-tests" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    home.mkdir(parents=True, exist_ok=True)
    with building(home / "root.img"):
        if not (home / "root.img").exists():
            work = home / "work"
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            with ThreadPoolExecutor() as pool:
                unpacked = [pool.submit(_unpack_kernel, work, series) for series in KERNELS]
                root = _root_file_system(work)
            for series, folder in zip(KERNELS, unpacked, strict=True):
                _add_kernel(folder.result(), root, home / series)
            run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, work / "img", "3G")
            (work / "img").rename(home / "root.img")
            shutil.rmtree(work)
    return home


def recover(disk, name, target):
    """Copy a file out of a disk whose machine lost power, after replaying its journal."""
    subprocess.run(["e2fsck", "-y", "-E", "journal_only", disk], capture_output=True, check=False)
    run("debugfs", "-R", f"dump {name} {target}", disk)


def _root_file_system(work):
    root = work / "root"
    # In namespaces of its own, so that none of its mounts or processes can stay behind.
    run(
        "unshare",
        "-mpf",
        "debootstrap",
        "--variant=minbase",
        f"--include={PACKAGES}",
        "bookworm",
        root,
    )
    shutil.rmtree(root / "var/cache/apt")
    run(
        sys.executable, "-m", "pip", "install", "--target", root / "opt/libraries", "--no-compile",
        "--python-version", "3.11", "--only-binary", ":all:", *LIBRARIES,
    )  # fmt: skip
    run("chroot", root, "/usr/bin/python3", "-m", "compileall", "-q", "/opt/libraries")
    (root / "etc/hostname").write_text("guesthost\n")
    (root / "etc/resolv.conf").write_text("")
    (root / "start").write_text(START)
    return root


def _unpack_kernel(work, series):
    names = run("apt-cache", "pkgnames", f"linux-image-{series}.").decode().split()
    plain = [name for name in names if re.search(r"\d-amd64$", name)]
    if not plain:
        raise RuntimeError(f"apt offers no Linux {series}: run apt-get update on Debian 12")
    newest = max(plain, key=lambda name: list(map(int, re.findall(r"\d+", name))))
    folder = work / series
    folder.mkdir()
    run("apt-get", "-o", "APT::Sandbox::User=root", "download", newest, cwd=folder)
    run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
    return folder


def _add_kernel(unpacked, root, target):
    compressed = next(unpacked.glob("boot/vmlinuz-*"))
    release = compressed.name.removeprefix("vmlinuz-")
    modules = next(unpacked.glob(f"**/lib/modules/{release}"))
    for file in sorted(modules.rglob("*")):
        name = str(file.relative_to(modules))
        if file.is_file() and (KEPT_MODULES.match(name) or name.startswith("modules.")):
            os.renames(file, root / "usr/lib/modules" / release / name)
    shutil.copy(unpacked / f"boot/config-{release}", root / "boot")
    run("chroot", root, "depmod", release)
    target.mkdir(exist_ok=True)
    (target / "vmlinux").write_bytes(_plain_kernel(compressed.read_bytes()))
    (target / "initramfs").write_bytes(_initramfs(root, release, unpacked / "initramfs"))


def _plain_kernel(image):
    """Unpack a bzImage here, which saves the guest seconds of emulated decompression."""
    setup_bytes = (image[0x1F1] + 1) * 512
    offset, length = struct.unpack_from("<II", image, 0x248)
    payload = image[setup_bytes + offset :][: length - 4]
    return (
        lzma.decompress(payload)
        if payload.startswith(b"\xfd7zXZ")
        else run("zstd", "-d", input=payload)
    )


def _initramfs(root, release, folder):
    for name in ("dev", "new", "modules"):
        (folder / name).mkdir(parents=True)
    shutil.copy(root / "bin/busybox", folder)
    plan = run("chroot", root, "modprobe", "-S", release, "--show-depends", "-a", *BOOT_MODULES)
    for number, path in enumerate(dict.fromkeys(re.findall(r"insmod /(\S+)", plan.decode()))):
        content = (root / path).read_bytes()
        plain = lzma.decompress(content) if path.endswith(".xz") else content
        (folder / "modules" / f"{number:02}.ko").write_bytes(plain)
    (folder / "init").write_text(INITRAMFS_INIT)
    (folder / "init").chmod(0o755)
    listing = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    return run(folder / "busybox", "cpio", "-o", "-H", "newc", input=listing.encode(), cwd=folder)


if __name__ == "__main__":
    print(build())
