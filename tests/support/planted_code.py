"""Programs that are drawn from a seed: one function keeps memory, among others that are busier."""

import random
from pathlib import Path
from typing import NamedTuple

KINDS = ("python", "gunicorn", "loader", "jvm", "node")
_NAMES = "fetch merge render index score track encode resolve collate audit lookup batch".split()  # noqa: SIM905

# Each payload makes about a KiB for each `n`.
PYTHON_PAYLOADS = {
    "tuples": "[(i, str(i) * 9) for i in range(1000, 1000 + 6 * n)]",
    "dicts": "[{'id': i, 'tags': [i, i / 3]} for i in range(1000, 1000 + 3 * n)]",
    "blocks": "[b'x' * 32000 for _ in range(n // 32 + 1)]",
    "array": "bytearray(b'x') * (n << 10)",
    "parsed": "json.loads('[' + ','.join(['{\"a\":[1.5,\"text\"]}'] * 3 * n) + ']')",
}
PYTHON_DECOYS = (
    "return len(json.loads(DOCUMENT))",
    "return sum(i * i for i in range(40000))",
    "return len(bytearray(b'y') * (6 << 20))",
    "return len(sorted(str(i) for i in range(15000)))",
    "RECENT.extend({'at': str(i)} for i in range(3000))",
)
NODE_PAYLOADS = {
    "objects": "for (let i = 0; i < 9 * n; i++) kept.push({id: i, tags: [i, i + 1]});",
    "arrays": "for (let i = 0; i <= n / 32; i++) kept.push(new Array(4000).fill(i));",
    "parsed": "kept.push(JSON.parse('[' + '{\"a\":[1.5,2]},'.repeat(10 * n) + '0]'));",
    "closures": "for (let i = 0; i < 8 * n; i++) kept.push(() => i + n);",
}
NODE_DECOYS = (
    "return JSON.parse(DOCUMENT).length;",
    "let s = 0; for (let i = 0; i < 2e6; i++) s += i % 7; return s;",
    "return new Array(400000).fill(1.5).length;",
    "for (let i = 0; i < 5000; i++) recent[turn++ % 20000] = {at: 'x' + i};",
)
# The class that holds most, and the statement.
JAVA_PAYLOADS = {
    "long[]": "for (int i = 0; i <= n / 8; i++) kept.add(new long[1000]);",
    "byte[]": 'for (int i = 0; i <= n / 2; i++) kept.add("k".repeat(2000 + i % 9));',
    "App$Entry": "for (int i = 0; i < 16 * n; i++) kept.add(new Entry());",
}
JAVA_DECOYS = (
    "sink = new int[1 << 20];",
    'var m = new HashMap<Integer, String>(); for (int i = 0; i < 30000; i++) m.put(i, "v" + i); sink = m;',
    "for (int i = 0; i < 5000; i++) recent[turn++ % 20000] = new double[8];",
)


class Program(NamedTuple):
    """`place` is the planted function, or for a JVM its class. `limit_mib` would kill it in time."""

    kind: str
    shape: str
    payload: str
    command: list[str]
    place: str
    file: str | None
    line: int | None
    limit_mib: int


def draw(seed, folder, kills_itself=True, python="python3", **chosen):
    """Write a program. Unless it `kills_itself` with SIGKILL, it grows until a limit does that."""
    dice = random.Random(seed)
    drawn = {"kind": KINDS[seed % len(KINDS)], "shape": dice.choice(["leak", "spike"])}
    drawn |= {
        "loaded": dice.choice([0, 0, 60, 150]),
        "mib": dice.randrange(60, 160),
        "seconds": dice.uniform(8, 14),
    }
    drawn |= chosen
    kind, is_leak = drawn["kind"], drawn["shape"] == "leak"
    payloads, decoys = {
        "jvm": (JAVA_PAYLOADS, JAVA_DECOYS),
        "node": (NODE_PAYLOADS, NODE_DECOYS),
    }.get(kind, (PYTHON_PAYLOADS, PYTHON_DECOYS))
    payload = drawn.get("payload") or dice.choice(sorted(payloads))
    planted, loader, *others = dice.sample(_NAMES, 5)
    bodies = dict(zip(others, dice.sample(decoys, 3), strict=True))
    # A leak takes its KiB in proportion to the time. A spike takes them at once, after a while.
    kib, seconds = drawn["mib"] << 10, drawn["seconds"] / (1 if is_leak else 2)
    facts = {
        "planted": planted, "loader": loader, "loaded": drawn["loaded"], "payload": payloads[payload],
        "kib": kib if is_leak else 2 * kib, "seconds": round(seconds, 1), "leak": int(is_leak), "ends": int(kills_itself),
    }  # fmt: skip
    order = dice.sample([*others, None], 4)
    write = {"jvm": _java, "node": _node}.get(kind, _python)
    name, text, command = write(facts, bodies, order, kind, python)
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, name).write_text(text)
    line = next(n for n, each in enumerate(text.splitlines(), 1) if payloads[payload] in each)
    place, limit = (
        (payload, None, None) if kind == "jvm" else (planted, name, line),
        drawn["loaded"] + drawn["mib"] + 80,
    )
    return Program(
        kind, drawn["shape"], payload, command, *place, limit + 90 * (kind in ("jvm", "node"))
    )


_PYTHON = """\
import collections, json, os, signal, time
DOCUMENT = json.dumps([{{"id": i, "name": str(i) * 3, "at": [i, i / 7]}} for i in range(6000)])
RECENT, KEPT = collections.deque(maxlen=20000), []
def {loader}():
    return [b"m" * (1 << 20) + bytes([i]) for i in range({loaded})]
MODEL = {loader}()
{decoys}
def {planted}(n):
    KEPT.append({payload})
began, taken = None, 0
def work(share=1):
    global began, taken
    began = began or time.monotonic()
    part = (time.monotonic() - began) / {seconds}
    due = int({kib} * share * (part if {leak} else int(part))) - taken
{calls}
    if {ends} and part > 1 and taken >= {kib} * share:
        time.sleep(0.3)
        os.kill(int(os.environ["ROOT"]), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
"""
_PYTHON_MAINS = {
    "python": 'os.environ["ROOT"] = str(os.getpid())\nwhile True:\n    work()\n',
    "gunicorn": """\
os.environ["ROOT"] = str(os.getppid())
def app(environ, start_response):
    work(0.5)
    start_response("200 OK", [])
    return [b"ok"]
""",
    "loader": """\
import torch.utils.data
os.environ["ROOT"] = str(os.getpid())
class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 100000
    def __getitem__(self, i):
        work(0.5)
        return torch.ones(8)
for _ in torch.utils.data.DataLoader(Items(), num_workers=2, multiprocessing_context="fork"):
    pass
""",
}
# It starts gunicorn on a socket in its own folder, and sends requests until that is gone.
_CLIENT = """\
import socket, subprocess, sys, time
server = subprocess.Popen([sys.executable, "-m", "gunicorn", "-w2", "-t0", "-b", "unix:app.sock", "app:app"])
while server.poll() is None:
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect("app.sock")
            link.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            if not link.recv(99):
                break
    except OSError:
        time.sleep(0.05)
server.kill()
sys.exit(137)
"""


def _python(facts, bodies, order, kind, python):
    decoys = "\n".join(f"def {name}():\n    {body}" for name, body in bodies.items())
    take = f"    if due >= 64:\n        {facts['planted']}(due)\n        taken += due"
    calls = "\n".join(f"    {name}()" if name else take for name in order)
    text = _PYTHON.format(**facts, decoys=decoys, calls=calls) + _PYTHON_MAINS[kind]
    return "app.py", text, [python, *(["-c", _CLIENT] if kind == "gunicorn" else ["app.py"])]


_NODE = """\
const DOCUMENT = JSON.stringify(Array.from({{length: 6000}}, (_, i) => ({{id: i, name: 'n' + i}})));
const kept = [], recent = [];
let turn = 0, taken = 0;
function {loader}() {{ const m = []; for (let i = 0; i < {loaded}; i++) m.push(new Array(131072).fill(i)); return m; }}
globalThis.model = {loader}();
{decoys}
function {planted}(n) {{ {payload} }}
const began = Date.now();
for (;;) {{
  const part = (Date.now() - began) / 1000 / {seconds};
  const due = Math.floor({kib} * ({leak} ? part : Math.floor(part))) - taken;
{calls}
  if ({ends} && part > 1 && taken >= {kib}) {{
    for (const end = Date.now() + 300; Date.now() < end;);
    process.kill(process.pid, 'SIGKILL');
  }}
}}
"""


def _node(facts, bodies, order, *_):
    decoys = "\n".join(f"function {name}() {{ {body} }}" for name, body in bodies.items())
    take = f"  if (due >= 64) {{ {facts['planted']}(due); taken += due; }}"
    calls = "\n".join(f"  {name}();" if name else take for name in order)
    return (
        "app.js",
        _NODE.format(**facts, decoys=decoys, calls=calls),
        ["node", "--max-old-space-size=2000", "app.js"],
    )


_JAVA = """\
import java.util.*;
public class App {{
  static class Entry {{ long a, b, c, d, e, f; }}
  static List<Object> kept = new ArrayList<>(), model = new ArrayList<>();
  static Object sink;
  static Object[] recent = new Object[20000];
  static int turn;
{decoys}
  static void {planted}(int n) {{ {payload} }}
  public static void main(String[] arguments) throws Exception {{
    for (int i = 0; i < 16 * {loaded}; i++) model.add(new float[16000]);
    long began = System.nanoTime();
    for (int taken = 0; ; ) {{
      double part = (System.nanoTime() - began) / 1e9 / {seconds};
      int due = (int) ({kib} * ({leak} == 1 ? part : Math.floor(part))) - taken;
{calls}
      if ({ends} == 1 && part > 1 && taken >= {kib}) {{
        Thread.sleep(1000);
        new ProcessBuilder("kill", "-9", "" + ProcessHandle.current().pid()).start().waitFor();
      }}
    }}
  }}
}}
"""


def _java(facts, bodies, order, *_):
    decoys = "\n".join(f"  static void {name}() {{ {body} }}" for name, body in bodies.items())
    take = f"      if (due >= 64) {{ {facts['planted']}(due); taken += due; }}"
    calls = "\n".join(f"      {name}();" if name else take for name in order)
    return (
        "App.java",
        _JAVA.format(**facts, decoys=decoys, calls=calls),
        ["java", "-Xmx2g", "-Xmn32m", "App"],
    )


def judged(program, report):
    """Return "right", "unnamed" or "wrong", by the place that the headline names."""
    if not (report.profiling and report.profiling.names_a_place and "allocated" in report.headline):
        return "unnamed"
    first = report.allocations[0]
    found = (first.type or first.function, first.file, first.line)
    return "right" if found == (program.place, program.file, program.line) else "wrong"
