"""Builds the Containerfile with buildah, which needs no daemon, on a base from debootstrap."""

import os
import tempfile
from pathlib import Path

from tests.kernel import image

TOOLS = ("buildah", "debootstrap")
NAME = "localhost/hostforensics:latest"
_REPOSITORY = Path(__file__).resolve().parents[2]
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def build(archive):
    """Write the image to a file, in the format of `docker save`."""
    with tempfile.TemporaryDirectory() as work:
        storage = "--root", f"{work}/root", "--runroot", f"{work}/run", "--storage-driver", "vfs"

        def buildah(*arguments):
            environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
            return image.run("buildah", *storage, *arguments, env=environment).decode().strip()

        base = buildah("from", "scratch")
        buildah("add", base, _base(), "/")
        buildah("commit", "--rm", base, "localhost/base")
        # pip has to trust whatever stands between this machine and its packages.
        trust = Path(work, "pip.conf")
        trust.write_text("[global]\ncert = /run/certificates\n")
        buildah(
            "build", "--build-arg", "BASE=localhost/base", "--pull-never", "--tag", NAME,
            "--volume", f"{_CERTIFICATES}:/run/certificates:ro",
            "--volume", f"{trust}:/etc/pip.conf:ro", _REPOSITORY,
        )  # fmt: skip
        buildah("push", NAME, f"docker-archive:{archive}:{NAME}")


def _base():
    """Return a tar of Debian 12 that is as bare as its slim image. It is kept between runs."""
    packed = image.build().parent / "debian-12.tar"
    with image.building(packed), tempfile.TemporaryDirectory() as work:
        if not packed.exists():
            root = f"{work}/root"
            image.run("unshare", "-mpf", "debootstrap", "--variant=minbase", "bookworm", root)
            left_out = "var/cache/apt", "var/lib/apt/lists/*", "usr/share/doc", "usr/share/locale"
            left_out += "usr/share/man", "dev/*", "etc/hostname", "etc/resolv.conf"
            options = [f"--exclude=./{each}" for each in left_out]
            image.run("tar", "-C", root, "-cf", f"{packed}.new", *options, ".")
            os.rename(f"{packed}.new", packed)
    return packed
