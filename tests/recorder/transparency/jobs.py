"""Small jobs, each with the caller that runs it. `jobs.py NAME [WRAPPER...]` prints what that saw."""

import contextlib
import fcntl
import itertools
import os
import pty
import re
import resource
import select
import shlex
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

WRAPPER = sys.argv[2:]
WRAPPED = shlex.join(WRAPPER)
# Each job's function, and what its caller sees without a wrapper.
JOBS = {}


def job(expected):
    def add(function):
        JOBS[function.__name__] = function, expected
        return function

    return add


def python(code):
    return [sys.executable, "-S", "-c", f"import os, signal, sys, time\n{code}"]


def sh(script):
    return ["sh", "-c", script]


def start(command, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
    options.setdefault("stderr", subprocess.DEVNULL)
    # A group of its own, whose parent is in the same session, can be stopped.
    options.setdefault("preexec_fn", os.setpgrp)
    return subprocess.Popen([*WRAPPER, *command], **options)


def run(command, **options):
    """Return a job's status, which is negative after a signal, and its output."""
    process = start(command, **options)
    output = process.communicate(timeout=100)[0]
    return process.returncode, (output or b"").decode()


def bash(script):
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout


@job((42, "out\n"))
def status():
    return run(sh("echo out; exit 42"))


def death_by(name):
    return lambda: run(python(f"signal.signal(13, signal.SIG_DFL); os.kill(os.getpid(), {name})"))[
        0
    ]


for _name in ("SIGKILL", "SIGSEGV", "SIGPIPE", "SIGRTMAX"):
    JOBS[f"death_by_{_name}"] = death_by(f"signal.{_name}"), -int(getattr(signal, _name))

MASKS = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]


def signals_in(text):
    masks = (int(each, 16) for each in text.split()[1::2])
    return [[bit + 1 for bit in range(31) if mask >> bit & 1] for mask in masks]


@job([[10, 15], [1, 2, 17]])
def blocked_and_ignored_signals():
    def prepare():
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1, signal.SIGTERM])
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    return signals_in(run(MASKS, preexec_fn=prepare)[1])


@job([[13], [25], [13, 25]])
def the_two_signals_that_python_ignores():
    command = shlex.join([*WRAPPER, *MASKS])
    Path("script").write_text(f"#!/bin/sh\ntrap '' PIPE\n{command}\nexit")
    Path("script").chmod(0o755)
    perl = "perl -e '$SIG{XFSZ} = q(IGNORE); system @ARGV'"
    scripts = "./script", f"{perl} {command}", f"trap '' PIPE XFSZ; unshare -f {command}"
    return [signals_in(bash(each))[1] for each in scripts]


# It prints the signals that it got. They are blocked, so that the real-time ones queue.
COUNTER = python("""
awaited = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print(flush=True)
while True:
    number = signal.sigwaitinfo(awaited).si_signo
    if number == signal.SIGRTMAX: break
    print(number, flush=True)
""")
SENT = [1, 3, 4, 6, 11, 13, 14, 18, 20, 23, 24, 25, 28, 30, 31, 35, 35, 35]


def signals_sent(send, **options):
    process = start(COUNTER, **options)
    process.stdout.readline()
    got = []
    for number, same in itertools.groupby(SENT):
        times = len([send(process.pid, number) for _ in same])
        got += [int(process.stdout.readline()) for _ in range(times)]
        time.sleep(0.05)
    time.sleep(0.5)
    process.send_signal(signal.SIGRTMAX)
    return got + list(map(int, process.stdout.read().split())), process.wait()


@job((SENT, 0))
def signals_to_the_process():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGQUIT])

    return signals_sent(os.kill, preexec_fn=prepare)


@job((SENT, 0))
def signals_to_the_group():
    return signals_sent(os.killpg)


@job((signal.SIGTSTP.value, "went on\n", 0))
def stop_and_continue():
    process = start(sh("echo; read go; echo went on"), stdin=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(signal.SIGTSTP)
    stopped_by = os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(signal.SIGCONT)
    return stopped_by, process.communicate(b"\n")[0].decode(), process.returncode


@job(1)
def a_full_device():
    with open("/dev/full", "w") as full:
        return run(["/bin/echo", "hi"], stdout=full)[0]


@job(1)
def an_output_that_is_only_open_for_reading():
    with open(os.devnull) as null:
        return run(["/bin/echo", "hi"], stdout=null)[0]


@job((-signal.SIGXFSZ.value, 10 << 20))
def a_file_at_its_size_limit():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10 << 20, 10 << 20))

    with open("file", "w") as file:
        status = run(["head", "-c", "11M", "/dev/zero"], stdout=file, preexec_fn=limit)[0]
    return status, os.path.getsize("file")


@job((0, "before\nAbcd"))
def seeking_in_a_file():
    with open("file", "w") as file:
        print("before", file=file, flush=True)
        code = "os.write(1, b'abcdef'); os.lseek(1, 7, 0); os.write(1, b'A'); os.ftruncate(1, 11)"
        status = run(python(code), stdout=file)[0]
    return status, Path("file").read_text()


@job([-13, -13])
def a_reader_that_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    ours, theirs = socket.socketpair()
    later = start(
        sh("echo; read go; sleep 0.3; exec /bin/echo hi"), stdin=subprocess.PIPE, stdout=theirs
    )
    ours.recv(1)
    ours.close()
    later.stdin.close()
    return [later.wait(), run(["/bin/echo", "hi"], stdout=writer)[0]]


@job((b"last\n", True, 0))
def closing_its_pipes_early():
    gate, opener = os.pipe()
    process = start(
        python(f"os.close(0); print('last', flush=True); os.close(1); os.read({gate}, 1)"),
        stdin=subprocess.PIPE, pass_fds=[gate], bufsize=0,
    )  # fmt: skip
    output, is_broken = process.stdout.read(), False
    try:
        process.stdin.write(b"more")
    except BrokenPipeError:
        is_broken = True
    os.close(opener)
    return output, is_broken, process.wait()


class Terminal:
    """An interactive bash with job control, in which a line is typed."""

    def __init__(self, line):
        self.pid, self.fd = pty.fork()
        if not self.pid:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            variables = {"PS1": "PROMPT ", "TERM": "xterm", "LESS": "", "HISTFILE": ""}
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], os.environ | variables)
        self.seen = b""
        self.resize(24, 80)
        self.read_to("PROMPT ")
        self.modes = termios.tcgetattr(self.fd)
        Path("line").write_text(line)
        self.type(". ./line\n")

    def resize(self, rows, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read_to(self, pattern):
        """Return what is shown up to a pattern, or the pattern's group."""
        while not (match := re.search(pattern.encode(), self.seen, re.DOTALL)):
            assert select.select([self.fd], [], [], 60)[0], f"no {pattern} in {self.seen}"
            self.seen += os.read(self.fd, 4096)
        shown, self.seen = self.seen[: match.start()], self.seen[match.end() :]
        return (match[1] if match.re.groups else shown).decode()

    def status(self):
        self.read_to("PROMPT ")
        self.type("echo status=$?.\n")
        return int(self.read_to(r"status=(\d+)\."))


def in_terminal(command, after=""):
    return Terminal(shlex.join([*WRAPPER, *command]) + after)


@job((False, 130))
def ctrl_c_in_a_loop():
    Path("loop").write_text('for n in 1 2; do "$@" sh -c "echo RUNNING; exec sleep 9"; done; >on')
    terminal = Terminal(f"bash loop {WRAPPED}")
    terminal.read_to("RUNNING")
    terminal.type("\x03")
    status = terminal.status()
    return os.path.exists("on"), status


@job(11)
def ctrl_c_that_the_job_handles():
    code = "signal.signal(2, lambda *_: os._exit(11)); print('READY'); time.sleep(60)"
    terminal = in_terminal(python(code))
    terminal.read_to("READY")
    terminal.type("\x03")
    return terminal.status()


@job(("107", True))
def a_key_for_curses():
    code = """import curses
def ask(screen):
    screen.addstr('PRESS'); screen.refresh(); screen.timeout(20_000); return screen.getch()
print('GOT', curses.wrapper(ask), end='.')"""
    terminal = in_terminal(python(code))
    terminal.read_to("PRESS")
    terminal.type("k")
    key = terminal.read_to(r"GOT (\S+?)\.")
    terminal.read_to("PROMPT ")
    return key, termios.tcgetattr(terminal.fd) == terminal.modes


@job((148, 0))
def paging_with_less_and_ctrl_z():
    Path("text").write_text("".join(f"line {n}.\n" for n in range(100)))
    terminal = in_terminal(["less", "text"])
    terminal.read_to(r"line 22\.")
    terminal.type(" ")
    terminal.read_to(r"line 45\.")
    time.sleep(1)  # less overlooks a Ctrl-Z that comes just before it waits for a key.
    terminal.type("\x1a")
    stopped = terminal.status()
    terminal.read_to("PROMPT ")
    terminal.type("fg\n")
    terminal.read_to(r"line 45\.")
    terminal.type("q")
    return stopped, terminal.status()


@job("?\r\ntyped\r\n<typed>")
def a_line_read_from_standard_error():
    terminal = in_terminal(sh('printf "START?\\n"; read line <&2; echo "<$line>END"'))
    terminal.read_to(r"START(?=\?\r\n)")
    terminal.type("typed\n")
    return terminal.read_to("END")


@job("ahead")
def keys_that_the_job_does_not_read():
    terminal = in_terminal(sh("echo READY; sleep 0.5"), '; read line; echo "<$line>"')
    terminal.read_to("READY")
    terminal.type("ahead\n")
    return terminal.read_to(r"<(\w*)>\r")


@job("True\r\nraw\nraw\r\ncooked\r\r\n")
def the_terminals_modes_and_line_ends():
    code = """import termios, tty
modes = termios.tcgetattr(1)
print('START' + str(modes == termios.tcgetattr(0) and os.isatty(2)))
tty.setraw(1); os.write(1, b'raw\\nraw\\r\\n'); os.read(0, 1)
termios.tcsetattr(1, termios.TCSADRAIN, modes); os.write(1, b'cooked\\r\\nEND')"""
    terminal = in_terminal(python(code))
    terminal.read_to(r"START(?=.*raw\r)")
    terminal.type("x")
    return terminal.read_to("END")


@job(False)
def modes_that_the_job_leaves_behind():
    terminal = in_terminal(sh("stty -echo <&1"))
    terminal.read_to("PROMPT ")
    return bool(termios.tcgetattr(terminal.fd)[3] & termios.ECHO)


@job("132")
def a_new_window_size():
    code = """signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]); print('READY')
while (columns := os.get_terminal_size(1).columns) == 80: signal.sigwait([signal.SIGWINCH])
print('COLUMNS', columns)"""
    terminal = in_terminal(python(code))
    terminal.read_to("READY")
    terminal.resize(40, 132)
    return terminal.read_to(r"COLUMNS (\d+)\r")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):
        os.setsid()
    print(repr(JOBS[sys.argv[1]][0]()))
