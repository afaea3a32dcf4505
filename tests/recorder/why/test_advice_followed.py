"""What the report advises for a program that grows is run, as it stands."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.manual.pages import commands, fenced
from tests.support.run import MIB, REPOSITORY, finding, missing, need, report_of, shell

pytestmark = pytest.mark.slow
PAGE = REPOSITORY / "docs/leaks.md"
C = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *keep_block(size_t size) { return memset(malloc(size), 1, size); }
int main(void) { for (int i = 0; i < 3000; i++) { keep_block(60000); usleep(700); } }
"""
# It shrinks its blocks to nothing, and then takes larger ones that do not fit the holes.
FRAGMENTING = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(void) {
    static char *blocks[2000];
    for (size_t size = 10000; size < 70000; size += 10000) {
        for (int i = 0; i < 2000; i++) { blocks[i] = memset(malloc(size), 1, size); usleep(300); }
        for (int i = 0; i < 2000; i++) blocks[i] = realloc(blocks[i], 16);
    }
    usleep(500000);
}
"""
GO = """package main
import ("net/http"; _ "net/http/pprof"; "time")
var kept [][]byte
//go:noinline
func remember() { b := make([]byte, 1<<20); for i := range b { b[i] = 1 }; kept = append(kept, b) }
func main() { go http.ListenAndServe("localhost:6060", nil); for i := 0; i < 150; i++ { remember(); time.Sleep(20 * time.Millisecond) }; time.Sleep(9 * time.Second) }
"""


def compiled(source):
    Path("app.c").write_text(source)
    subprocess.run(["gcc", "-g", "-w", "-o", "app", "app.c"], check=True)


def advised(text):
    return re.findall(r"`([^`]+)`", text)


def test_the_page_takes_a_reader_from_growth_to_the_line():
    (program,) = fenced(PAGE, "python")
    Path("leak.py").write_text(program)
    watch, name = (each for each in commands(PAGE) if "leak.py" in each or "--duration" in each)
    shell(f"""
        hostforensics() {{ $HF "$@"; }}
        PATH=$(dirname $PY):$PATH
        python3 leak.py & {watch.replace("--pid 1234", "--pid $!").replace("10m", "8s")}; kill $!
        {name.replace("timeout 60", "timeout 8")}
    """)
    watched, named = report_of("grows.zip"), report_of("why.zip")
    assert (watched.growth[0].shape, watched.sizing.limit_bytes) == ("steady", None)
    assert "collect --why" in finding(watched, "grew-inside").advice
    (shown,) = re.findall(r"The memory was allocated in `\w+` \(\S+\)", PAGE.read_text())
    assert shown in named.headline


@pytest.mark.long
def test_heaptrack_names_the_function_of_a_c_program():
    need("heaptrack", "gcc")
    compiled(C)
    shell("$HF collect --no-gpu --why -o run.zip -- ./app")
    record, read = (each for each in advised(missing(report_of("run.zip"))) if "heaptrack" in each)
    output = shell(f"{record.replace('COMMAND', './app')}; {read}").stdout
    assert "keep_block" in output.partition("PEAK MEMORY CONSUMERS")[2][:300]


@pytest.mark.long
def test_pprof_names_the_function_of_a_go_program():
    need("go", "ip")
    Path("app.go").write_text(GO)
    subprocess.run(["go", "build", "-o", "app", "app.go"], check=True)
    shell("$HF collect --no-gpu --why -o run.zip -- timeout 4 ./app")
    report = report_of("run.zip")
    assert report.inside[0].parts["heap"] > 100 * MIB
    (command,) = (each for each in advised(missing(report)) if "pprof" in each)
    script = f"ip link set lo up; ./app & sleep 4; PPROF_TMPDIR=. {command}"
    output = shell(f"unshare --net sh -c '{script}'").stdout
    assert "main.remember" in output.partition("cum%")[2].splitlines()[1]


@pytest.mark.long
@pytest.mark.parametrize(
    ("source", "falls"), [(FRAGMENTING, True), (C, False)], ids=["kept", "leak"]
)
def test_the_rerun_tells_freed_memory_from_a_leak(source, falls):
    compiled(source)
    shell("$HF collect --no-gpu -o old.zip -- ./app")
    old = report_of("old.zip")
    (variables,) = (each for each in advised(old.inside[0].advice) if "MALLOC_" in each)
    shell(f"$HF collect --no-gpu -o new.zip -- env {variables} ./app")
    assert (report_of("new.zip").sizing.peak_bytes < 0.8 * old.sizing.peak_bytes) == falls
