"""A message counts where a program printed it, and not where code or a person speaks of it."""

import pytest

from hostforensics.parsers.log import read
from hostforensics.records.oom import Log
from tests.support import logs

GPU = "CUDA out of memory"
HEAP = "java.lang.OutOfMemoryError: Java heap space"
KILL = logs.killed(7, "worker", 50)
INVOKED = "worker invoked oom-killer: gfp_mask=0xd0, order=0, oom_score_adj=0"


def parsed(text):
    return read.parse_blocks([f"{text}\n".encode()])


@pytest.mark.parametrize("message", [GPU, HEAP, KILL, INVOKED, "sh: Cannot allocate memory"])
@pytest.mark.parametrize(
    "code",
    [
        '    if "{}" in str(error):',
        '--> 41     raise RuntimeError(f"{}")',
        '\tthrow new IllegalStateException("{}");',
        "assert text == '{}'",
        'const wanted = "{}"',
        '  fprintf(stderr, "%s {}\\n",',
        'found = re.search(r"{}", text)',
        'if strings.Contains(line, "{}") {{',
        'std::cerr << "{}";',
        'echo "{}"',
        "// {}",
        '$ journalctl | grep -i -A 3 "{}"',
    ],
)
def test_code_and_searches_tell_of_nothing(code, message):
    assert parsed(f"See:\n{code.format(message)}\nWhy?") == Log()


@pytest.mark.parametrize(
    "text",
    [
        "    return cudaErrorMemoryAllocation;",
        "case CUDA_ERROR_OUT_OF_MEMORY:",
        f"There is no {HEAP} in the log.",
        f'I don\'t see any "{GPU}".',
        "They say that java invoked oom-killer last night, but why?",
        f"- [ ] {HEAP}",
        f"If you see {HEAP}, raise -Xmx.",
        f'Hint: if you still get an error like "RuntimeError: {GPU}", lower the batch size.',
        f"To avoid {GPU} errors, the batch is halved.",
        f"A large input may throw {HEAP}.",
        "# This prevents 'JavaScript heap out of memory'.",
        f'raise RuntimeError(\n    f"{HEAP}"\n)',
        "I think it invoked oom-killer",
        "What does it mean when java invoked oom-killer: is the host full?",
    ],
)
def test_names_and_prose_tell_of_nothing(text):
    assert parsed(text) == Log()


@pytest.mark.parametrize(
    "output",
    [
        "Trial 3 failed: RuntimeError('{}')",
        "torch.OutOfMemoryError('{}')",
        'level=error msg="{}"',
        'Err(Driver(Code(2, "{}")))',
        'Err(\n    "{}",\n)',
        "- [x] {}",
        'write(2, "{}", 18) = 18',
        'if I call run(), I get "{}"',
        "How to avoid {}? It comes at each run.",
        "To avoid it I halved the batch, but: {}",
        'run(model) gives "{}"',
        'grep shows "{}"',
        '    raise RuntimeError("{0}")\nRuntimeError: {0}',
    ],
)
def test_a_quoted_message_still_counts(output):
    assert [each.kind for each in parsed(output.format(GPU)).statements] == ["cuda-oom"]


def test_a_process_cannot_hide_behind_its_name():
    log = parsed(f"Jun 11 20:17:20 host kernel: {INVOKED.replace('worker', '// a')}")
    assert [each.trigger_name for each in log.unfinished] == ["// a"]


@pytest.mark.parametrize(("mark", "scope"), [("", "cgroup"), ("? ", "unknown")])
def test_the_stack_of_a_cut_report_shows_a_cgroups_limit(mark, scope):
    log = parsed(f"[ 9.000000] {INVOKED}\n[ 9.000001]  {mark}mem_cgroup_out_of_memory+0x4b/0x80")
    assert [each.scope for each in log.unfinished] == [scope]
