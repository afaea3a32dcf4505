"""Of the job's command, only what is plainly harmless is stored."""

import os
import shlex
import shutil
import string
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostforensics import api
from hostforensics.privacy.command import MaskedCommand
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records.session import JobStart
from tests.support.hosts import Story


def stored(command):
    privacy = Privacy(Identities({"ann": "user1000"}, ["docker"]), set)
    return privacy.filter(JobStart(0, command, 1)).command


WRAPPERS = [
    lambda command: command,
    lambda command: ["sudo", "-E", "timeout", "10m", *command],
    lambda command: ["bash", "-euo", "pipefail", "-c", f"cd . && {shlex.join(command)} | tee log"],
    lambda command: ["sh", "-lc", shlex.join(["bash", "-c", shlex.join(command)])],
    lambda command: ["ssh", "there", shlex.join(command)],
]
# X stands for the secret.
WITH_NO_TELLING_NAME = """
    mysql -uroot -pX
    mysql -BpX
    docker login -u bob -p X
    redis-cli -a X ping
    redis-cli -aX ping
    ./deploy X
    env GH_THING=X make
    env URL=postgres://bob:ab/X@db make
    curl -sSu bob:X https://example.org
    curl -sSubob:X
    curl https://hooks.example.org/services/T0/B0/X
    curl 'https://example.org/?a=1&b=X'
    curl -H 'Authorization: ApiKey X'
    curl -d '{"anything": "X"}'
    java -Danything=X -XX:Anything=X -agentlib:a=X -jar app.jar
    helm install --set db.thing=X,a=b
    docker run -e THING=X --build-arg=THING=X image
    openssl enc -k X -in file:X
    python -c 'connect("X")'
    env 'JAVA_OPTS=-Xmx1g -Dthing=X' gradle
    pytest .::X
    cat /tmp/X/.. ./X
"""
WITH_A_TELLING_NAME = """
    tool --password X
    tool --api-key=X
    tool --accessToken X
    env DB_PW=X tool
    wandb login X
    sshpass -p X ssh
    mysql -pX
    echo X
    java -Djavax.net.ssl.keyStorePassword=X
"""


def assert_never_stored(forms, secret, part=None):
    for form in forms.strip().splitlines():
        # The JVM's own options keep their capital X.
        command = [
            word.replace("-XX", "\0").replace("-Xm", "\1").replace("X", secret)
            .replace("\0", "-XX").replace("\1", "-Xm")
            for word in shlex.split(form)
        ]  # fmt: skip
        for wrap in WRAPPERS:
            assert (part or secret) not in " ".join(stored(wrap(command))), form


@pytest.mark.parametrize(
    "secret", ["hunter2", "correcthorse", "ZQSHOUTED", "493817", "8231", "a1b2c3d4e5f6", "Zq7/x+Q9"]
)
def test_a_secret_of_any_shape_in_any_place(secret):
    assert_never_stored(WITH_NO_TELLING_NAME + WITH_A_TELLING_NAME.lstrip(), secret)


@settings(max_examples=15)
@given(*[st.text(string.printable + "é", max_size=5)] * 2)
def test_whatever_stands_around_it(before, after):
    assert_never_stored(WITH_NO_TELLING_NAME, f"{before}q7Zk2Wv9{after}", "7Zk2W")


@pytest.mark.parametrize("secret", ["123", "512M", "release", "--verbose", "-xyz"])
def test_even_a_harmless_look_is_not_enough_where_a_secret_is_expected(secret):
    forms = WITH_A_TELLING_NAME
    if secret.startswith("-"):
        forms = "\n".join(each for each in forms.splitlines() if "--" in each or "=" in each)
    assert_never_stored(forms, secret)


@pytest.mark.parametrize(
    "script",
    [
        "cat <<EOF\n123 zqsecret\nEOF",
        "tool <<< zqsecret",
        "tool 'zqsecret",
        "true # zqsecret",
        "tool $(echo zqsecret) `echo zqsecret` ${A:-zqsecret}",
        "tool a;zqsecret&zqsecret|zqsecret>zqsecret",
        'tool "{\\"a\\": \\"zqsecret\\"}"',
        "tool zqsecret= ZQSECRET==",
    ],
)
def test_the_shells_own_forms(script):
    assert "zqsecret" not in stored(["bash", "-c", script])[2].lower()


@pytest.mark.parametrize(
    "text",
    [
        "make -j4 test",
        "make -C tests -j 16 CC=clang all",
        "pytest tests/unit -xvv -n auto --maxfail=2",
        "java -Xmx2g -XX:+UseG1GC -XX:MaxRAMPercentage=75 -jar app.jar",
        "cargo test --release -- --test-threads 1 --nocapture",
        "go test -race -p 1 -count=1 ./...",
        "env NODE_OPTIONS=--max-old-space-size=4096 npm run build",
        "timeout 3600 docker run --rm -m 512m",
        "python -m pytest --runInBand --lr 0.001",
    ],
)
def test_ordinary_commands_stay_readable(text):
    Path("tests/unit").mkdir(parents=True)
    Path("app.jar").touch()
    assert stored(text.split()) == text.split()
    script = f"set -e; {text} 2>&1 && cd tests && ls 'unit'"
    assert stored(["bash", "-c", script]) == ["bash", "-c", script]


def test_a_script_of_several_lines():
    assert stored(["sh", "-c", "make \\\n -j4\nmake test"])[2] == "make  -j4\nmake test"


def test_what_is_masked_keeps_its_place():
    Path("home/ann").mkdir(parents=True)
    assert stored(
        ["not-installed", "--to", "prod-7", "-pabc", "A_B=c d", "./home/ann", "gone"]
    ) == [*("not-installed", "--to", "***", "-p***", "A_B=***", "./home/user1000", "***")]


def test_what_an_older_bundle_stored_opens_whole():
    story = Story().add(JobStart(0, ["train", "--model", "resnet", "/data/set"], 9))
    story.poll()
    assert api.report(story.bundle()).command.arguments == [
        "train",
        "--model",
        "resnet",
        "/data/set",
    ]


def test_a_password_with_an_equals_sign_is_no_variable():
    assert MaskedCommand(str)(["make", "-a", "swordfish=1", "-e", "debug=1"]) == [
        "make",
        "-a",
        "***",
        "-e",
        "debug=1",
    ]


def test_strict_shells_and_package_patterns_stay_readable():
    os.mkdir("pkg")
    for command in (
        ["bash", "-euo", "pipefail"],
        ["go", "test", "./pkg/..."],
        ["bazel", "test", "//..."],
    ):
        assert MaskedCommand(str)(command) == command


def test_a_module_or_a_class_whose_file_exists():
    for name in ("shop/cart.py", "out/org/shop/Zq.class"):
        Path(name).parent.mkdir(parents=True)
        Path(name).touch()
    for command in ("python -m shop.cart", "java -cp out org.shop.Zq"):
        assert stored(command.split()) == command.split()
    assert stored(["java", "org.shop.Zq"]) == ["java", "***"]


@pytest.mark.parametrize("wrap", WRAPPERS[::2])
def test_of_a_very_long_command_only_the_start_is_looked_up(wrap, monkeypatch):
    looked_up = []
    monkeypatch.setattr(shutil, "which", looked_up.append)
    kept = " ".join(stored(wrap(["rm", *(f"zq{n}" for n in range(60_000))])))
    assert len(looked_up) <= 300 and "zq" not in kept and len(kept) < 2000
