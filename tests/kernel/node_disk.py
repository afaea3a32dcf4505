"""Builds the disk that turns the guest into a Kubernetes node: its programs and one small image.

The packages are only unpacked. None of their programs runs on this machine.
"""

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from tests.kernel import image

TOOLS = (*image.TOOLS, "micromamba")
DEBIAN = ("containerd", "runc", "busybox-static")
CONDA = ("kubernetes-node=1.34",)
PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr", "runc", "kubelet")
# What a node needs beyond that to be a cluster of its own.
CONTROL_PLANE = {
    "debian": ("etcd-server",),
    "conda": ("kubernetes-server=1.34", "kubernetes-client=1.34"),
    "programs": ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"),
}
# The one image serves as the pause container and as every workload.
BUSYBOX = "localhost/busybox:test"
APPLETS = ("sh", "sleep", "dd", "tail", "cat", "cp", "ln", "touch")


def guest_options(with_control_plane=False):
    """Return the options of `guest.run` that make the guest a node."""
    disk = f"{_build(with_control_plane)},snapshot=on"
    # By the real clock, the emulated cluster spends all its time on housekeeping and time-outs.
    return {"cgroups": "systemd", "disk": disk, "seconds": 3600, "own_clock": True}


def _build(with_control_plane):
    """Return the disk, and build it if this recipe has not been yet."""
    more = CONTROL_PLANE if with_control_plane else dict.fromkeys(CONTROL_PLANE, ())
    debian, conda = DEBIAN + more["debian"], CONDA + more["conda"]
    programs = PROGRAMS + more["programs"]
    recipe = hashlib.sha256(repr((debian, conda, programs, APPLETS)).encode()).hexdigest()[:12]
    disk = image.build().parent / f"node-{recipe}.img"
    with image.building(disk), tempfile.TemporaryDirectory() as temporary:
        if not disk.exists():
            work = Path(temporary)
            _unpack(work, debian, conda)
            (work / "disk/bin").mkdir(parents=True)
            for name in programs:
                shutil.move(next(work.glob(f"unpacked/**/*bin/{name}")), work / "disk/bin")
            busybox = next(work.glob("unpacked/**/bin/busybox")).read_bytes()
            (work / "disk/busybox.tar").write_bytes(_image_archive(busybox))
            image.run("mke2fs", "-q", "-t", "ext4", "-d", work / "disk", work / "img", "4G")
            shutil.move(work / "img", disk)
    return disk


def _unpack(work, debian, conda):
    image.run(
        "micromamba", "create", "--quiet", "--yes", "--no-deps", "--always-copy",
        "--prefix", work / "unpacked", "--channel", "conda-forge", *conda,
    )  # fmt: skip
    image.run("apt-get", "-o", "APT::Sandbox::User=root", "download", *debian, cwd=work)
    for package in work.glob("*.deb"):
        image.run("dpkg-deb", "--extract", package, work / "unpacked/debian")


def _image_archive(busybox):
    """Return an image in the format of `docker save`."""
    layer = _tar({"bin/busybox": busybox}, links=[f"bin/{name}" for name in APPLETS])
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "inf"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": ["layer.tar"]}]
    texts = {"config.json": config, "manifest.json": manifest}
    return _tar({"layer.tar": layer} | {name: json.dumps(texts[name]).encode() for name in texts})


def _tar(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(entry)
    return packed.getvalue()
