"""The planter's end of the actors' sockets: who lives, who died, and what each has taken."""

import collections
import contextlib
import os
import select
import socket
import struct
import time
from pathlib import Path

from . import actors


class Stage:
    def __init__(self):
        Path(actors.SOCKET).unlink(missing_ok=True)
        self._door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._door.bind(actors.SOCKET)
        self._door.listen(100)
        os.chmod(actors.SOCKET, 0o777)
        self.living, self.dead, self._is_over = {}, [], False
        # How often `ready` and `done` were said, and the MiB that each actor has taken.
        self.heard, self._taken = collections.Counter(), collections.Counter()
        # For each death: the MiB that every actor then had, by name.
        self.held = []

    def watch(self, seconds, until=lambda: False):
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            for line in select.select([self._door, *self.living], [], [], 0.1)[0]:
                if line is self._door:
                    self._admit(line.accept()[0])
                else:
                    self._hear(line)

    def _admit(self, line):
        pid = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        self.living[line] = pid, None
        if self._is_over:
            self.call_off()

    def _hear(self, line):
        try:
            word = line.recv(100).decode()
        except ConnectionResetError:
            return  # It left our message unread. What it wrote itself is still to come.
        if word in ("ready", "done"):
            self.heard[word] += 1
        elif word.startswith("+"):
            self._taken[line] += float(word)
        elif word not in ("", "bye"):
            self.living[line] = self.living[line][0], word
        else:
            if (name := self.living[line][1]) and not word:
                self.dead.append(name)
                self.held.append(collections.defaultdict(list))
                for other, (_, each) in self.living.items():
                    self.held[-1][each or ""].append(self._taken[other])
            del self.living[line]
            line.close()

    def call_off(self):
        self._is_over = True
        for line in self.living:
            with contextlib.suppress(OSError):
                line.send(b"over")

    def pid(self, name):
        return min((pid for pid, each in self.living.values() if each == name), default=None)

    def close(self):
        for line in (self._door, *self.living):
            line.close()
