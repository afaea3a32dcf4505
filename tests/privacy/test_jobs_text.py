"""One rule for the job's command, its steps' subjects and its tests' parameters."""

import base64
import random
import re
import string
import uuid
from pathlib import Path

import pytest

from hostforensics.parsers import arguments
from hostforensics.privacy.command import keeps_name
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records import measured_tests
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobStep
from tests.privacy.test_markers import everything
from tests.support.hosts import Story
from tests.support.run import MIB, need, report_of, shell


def rules(private=False):
    return Privacy(Identities({"zqlogin": "user1001"}, ["zqhost"]), set, private)


def stored_name(name, runner="pytest", privacy=None):
    return (privacy or rules()).filter(measured_tests.TestRun(0, 0, name, runner, "passed")).name


def subject(command):
    """Return what the watcher makes of a step's command."""
    name = arguments.subject(command)
    words = [*command, *arguments.implied_files(command, name or "")]
    return name if name and keeps_name(words, name, "") else None


ALPHABETS = [
    string.ascii_lowercase,
    string.ascii_uppercase,
    string.ascii_letters,
    string.digits,
    string.digits + "-",
    string.ascii_lowercase + string.digits,
    string.ascii_lowercase + "-_. ",
    "0123456789abcdef",
    string.ascii_letters + string.digits + "+/",
    string.ascii_letters + string.digits + "-_",
    string.ascii_letters + string.digits + string.punctuation,
    string.punctuation,
    "абвгдежзиклмнпрстäöüßñ",
]
WORDS = "amber badger canyon dolphin ember falcon glacier harbor island jungle kettle lantern"


def secrets(count, seed):
    chance = random.Random(seed)

    def drawn(alphabet):
        return lambda: "".join(chance.choices(alphabet, k=chance.randint(12, 40)))

    kinds = [
        *map(drawn, ALPHABETS),
        lambda: str(uuid.UUID(int=chance.getrandbits(128))),
        lambda: base64.b64encode(chance.randbytes(chance.randint(10, 30))).decode(),
        lambda: chance.choice("-_ .").join(chance.sample(WORDS.split(), 3)),
    ]
    found = {}
    while len(found) < count:
        found[kinds[len(found) % len(kinds)]()] = None
    return list(found)


# X stands for the secret.
COMMANDS = [
    "tool X", "tool --to=X", "env A=X tool", "perl X", "python3 X", "python3 -m X", "node X.js",
    "java X", "java -jar X.jar", "rustc --crate-name X", "ld -o X a.o", "cc1 X.c", "bash X",
]  # fmt: skip
TESTS = {
    "pytest": ["t.py::test_a[X]", "t.py::test_a[utf-8-X-1024]"],
    "go": ["TestA/X", "TestA/large/X"],
    "gtest": ["Sizes/Alloc.Grows/X"],
    "custom": ["signs in with X", "case[X]"],
}


@pytest.mark.slow
def test_no_generated_secret_reaches_any_output():
    drawn, privacy = secrets(2000, seed=1), rules()
    story, stored = Story(follows_tests=True), []
    story.poll()
    for number, secret in enumerate(drawn):
        for form in COMMANDS:
            command = [word.replace("X", secret) for word in form.split()]
            stored += [*privacy.filter(JobStart(0, command, 1)).command, subject(command) or ""]
        runs = [
            privacy.filter(measured_tests.TestRun(0, number, form.replace("X", secret), runner, "passed"))
            for runner, forms in TESTS.items()
            for form in forms
        ]  # fmt: skip
        stored += [each.name for each in runs]
        story.add(runs[number % len(runs)])
    story.add(privacy.filter(JobStart(0, ["tool", *drawn[:200]], 1)), JobEnd(1, 0))
    outputs = everything(story.bundle())
    assert len(report_of("story.zip").tests) == 2000
    # Not even eight characters in a row. Our own output has such rows of digits and punctuation.
    pieces = {text[n : n + 8] for text in stored for n in range(len(text))}
    assert [
        each for each in drawn if pieces & {each[n : n + 8] for n in range(len(each) - 7)}
    ] == []
    assert [each for each in drawn if any(each in text for text in outputs.values())] == []


@pytest.mark.parametrize(
    ("runner", "name"),
    [
        ("go", "TestLogin/password=zqx"),
        ("go", "TestLogin/GH_PAT=zqx/123"),
        ("go", "TestGet/Authorization:_Bearer_zqx"),
        ("go", 'TestGet/{"apiKey":_"zqx"}'),
        ("go", "TestGet/zqx.a::b"),
        ("go", "TestLogin/token/123"),
        ("pytest", "tests/a.py::TestB::test_c[secret: a b] zqx]"),
        ("pytest", "a.py::test_c[postgres://bob:a/zqx@db/x]"),
        ("pytest", "a.py::test_c[zqx.jones@example.com]"),
        ("pytest", r"a.py::test_c[C:\\Users\\zqx\\x]"),
        ("pytest", "a.py::test_c[password-123]"),
        ("pytest", "a.py::test_c[123-456]"),
        ("pytest", "a.py::test_c[192.168.1.20]"),
        ("pytest", "a.py::test_c[/home/zqx/data-zqlogin@zqhost]"),
        ("gtest", "Suite/Case.Name/zqx"),
        ("nextest", "cases::with-zqx"),
        ("custom", "password=zqx"),
        ("custom", "zqx@example.com"),
    ],
)
def test_a_secret_in_a_tests_name(runner, name):
    assert not re.search(r"zq|token/123|password-123|-456|192|20|\*/123", stored_name(name, runner))


@pytest.mark.parametrize(
    ("runner", "name"),
    [
        ("pytest", "a.py::test_parse[utf-8]"),
        ("pytest", "a.py::test_resize[1024-768]"),
        ("pytest", "a.py::test_c[Float32Array-1920x1080-size=4096-True-None]"),
        ("pytest", "a.py::test_c[args0-0.001-512M]"),
        ("pytest", "tests/zqlogin/test_token.py::TestKey::test_x25519_sha256"),
        ("pytest", "shop/cart.py::shop.cart.total"),
        ("libtest", "auth::login::checks_password"),
        ("libtest", "zq::r#type::parses"),
        ("libtest", "zq::cut_short_b…"),
        ("libtest", "src/lib.rs - Cart::total (line 1234)"),
        ("go", "TestSort/algorithm=quick/with_a_wrong_password"),
        ("gtest", "Sizes/Alloc.Grows/2"),
        ("gtest", "Typed/0.Shrinks"),
        ("custom", "checkout_flow"),
    ],
)
def test_an_ordinary_test_keeps_its_name(runner, name):
    assert stored_name(name, runner) == name


def test_the_harmless_ends_stay_and_twins_are_numbered():
    privacy = rules()
    names = [stored_name(f"a.py::t[utf-8-zq{each}-big]", privacy=privacy) for each in "aba"]
    assert names == [f"a.py::t[utf-8-***-big]{number}" for number in ("", "#2", "")]


def test_a_private_tests_pseudonym_does_not_depend_on_the_order():
    one, other = rules(private=True), rules(private=True)
    names = [f"a.py::t[zq{each}]" for each in "ab"]
    forward = [stored_name(each, privacy=one) for each in names]
    assert forward[::-1] == [stored_name(each, privacy=other) for each in names[::-1]]


@pytest.mark.parametrize(
    ("command", "file", "name"),
    [
        ("cc1plus -quiet src/zq.cc", "src/zq.cc", "zq.cc"),
        ("python3 -m zq.cart", "zq/cart.py", "zq.cart"),
        ("java -cp a.jar:out org.Zq", "out/org/Zq.class", "org.Zq"),
        ("rustc --crate-name zq_a zq-a-1.0/src/lib.rs", "zq-a-1.0/src/lib.rs", "zq_a"),
        ("rustc --crate-name zq src/lib.rs --out-dir out -C extra-filename=-1f", "out/zq-1f.d", "zq"),
        ("compile -p example.com/m/zq ./zq/a.go", "zq/a.go", "zq"),
    ],
)  # fmt: skip
def test_a_subject_stays_only_if_it_names_a_file(command, file, name):
    assert subject(command.split()) is None
    Path(file).parent.mkdir(parents=True)
    Path(file).touch()
    assert subject(command.split()) == name


def test_what_the_command_masked_stays_out_though_a_file_gets_that_name():
    privacy = rules()
    privacy.filter(JobStart(0, ["sh", "-c", "gcc a.c -o bin/zqa && tool --to=zqb -xzqcc"], 1))
    steps = [JobStep(0, 0, 1, "ld", MIB, 1, name) for name in ("zqa", "zqb", "zqcc", "zqd")]
    assert [privacy.filter(each).subject for each in steps] == [None, None, None, "zqd"]


@pytest.mark.slow
def test_real_steps_and_real_parameters():
    need("perl", "node", "java")
    Path("hold.py").write_text("import time; time.sleep(0.3)")
    Path("options").write_text("Hold.java")
    Path("Hold.java").write_text("class Hold { public static void main(String[] a) {} }")
    Path("job.sh").write_text("""
        perl -le'$a="x"x2e7; select undef,undef,undef,0.3' zqperlzq
        node -p'for (t = Date.now(); Date.now() - t < 300;);' zqnodezq
        java @options Zqjavazq
        $PY -m zqmodulezq
        $PY hold.py zqargumentzq
        $PY -m pytest -v test_a.py""")
    Path("test_a.py").write_text("""
import pytest
@pytest.mark.parametrize("value", ["utf-8", "zqtokenzq", "zqkeyzq/K7+a", "zqmailzq@example.org"])
def test_a(value): pass""")
    done = shell("export PY; $HF collect --no-gpu --tests -o run.zip -- sh job.sh")
    report = report_of("run.zip")
    assert not re.search("(?i)zq[a-z]+zq", "".join(everything("run.zip").values())), done
    assert {each.name for each in report.sizing.steps} >= {"perl", "java"}
    assert {each.subject for each in report.sizing.steps} == {None, "hold.py", "pytest"}
    assert len(report.tests) == 4 and "test_a.py::test_a[utf-8]" in [e.name for e in report.tests]
