"""The logs in a folder, a zip or a tar. A file is told by its content, and read by itself."""

import io
import itertools
import os
import tarfile
from typing import IO

from hostforensics.inputs import byte_streams, combine, find_bundles, pasted_text, tars, wrong_files
from hostforensics.inputs.recording import Recording
from hostforensics.records.oom import Log, SkippedFile
from hostforensics.util import input_limits


class LogFiles:
    """Takes files one at a time. One that is no log costs only itself."""

    def __init__(self) -> None:
        self._texts: list[pasted_text.Text] = []
        self._skipped: list[SkippedFile] = []
        self._count = self._bytes = 0

    def add(self, name: str, file: IO[bytes], depth: int = 1) -> None:
        """Read a file, which may be packed, or an archive of further logs."""
        self._count += 1
        input_limits.TAR_MEMBERS.check(self._count)
        input_limits.NESTING.check(depth)
        try:
            stream = byte_streams.unpacked(byte_streams.Stream(file))
            if stream.head.startswith(find_bundles.ZIP_MAGIC):
                with find_bundles.open_zip(io.BytesIO(find_bundles.in_memory(stream))) as archive:
                    self.add_all(find_bundles.zip_files(archive), f"{name}/", depth + 1)
            elif tars.is_tar(stream.head):
                inner = tars.Tar(stream)
                for member, content in inner.members():
                    self.add(f"{name}/{member}", content, depth + 1)
                self.add_all(inner.set_aside(), f"{name}/", depth + 1)
            elif stream.head:
                self._texts.append(pasted_text.read(stream).in_file(name))
            self._bytes += stream.bytes_read
        except wrong_files.WrongFile as error:
            self._skipped.append(SkippedFile(name, str(error)))
        except (byte_streams.Damaged, tarfile.TarError, *find_bundles.ZIP_ERRORS):
            self._skipped.append(SkippedFile(name, "it is truncated or damaged"))
        input_limits.UNPACKED_BYTES.check(self._bytes)

    def add_all(self, files: find_bundles.Files, prefix: str = "", depth: int = 1) -> None:
        """Read each file of an archive."""
        for name in files.names:
            with files.open(name) as file:
                self.add(prefix + name, file, depth)

    def add_folder(self, top: str) -> None:
        """Read each file at or below a folder. No link is followed."""
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(each for each in inner if each not in (".git", "__MACOSX"))
            for path in map(os.path.join, itertools.repeat(folder), sorted(names)):
                name = os.path.relpath(path, top)
                if os.path.isfile(path) and not os.path.islink(path):
                    try:
                        with open(path, "rb") as file:
                            self.add(name, file)
                    except OSError as error:
                        self._skipped.append(
                            SkippedFile(name, error.strerror or "it is unreadable")
                        )

    @property
    def has_text(self) -> bool:
        """Whether any file so far was a text."""
        return bool(self._texts)

    def log(self) -> Log:
        """Return the lines of all the files as one log."""
        log = combine.merged([each.log for each in self._texts])
        log.skipped = self._skipped
        return log

    def recording(self) -> Recording:
        """Return all that the files show."""
        meminfos = [each for text in self._texts for each in text.meminfos]
        samples = [each for text in self._texts for each in text.samples]
        return pasted_text.recording(self.log(), meminfos, samples)
