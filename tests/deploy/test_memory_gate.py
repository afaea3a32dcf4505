"""The memory gate: its judge on made-up reports, and both workflows under `act`."""

import collections
import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.deploy.github import FORK, OURS, REPO, TOKEN, Api, act_command
from tests.support.action import copy_of_the_project
from tests.support.run import MIB, REPOSITORY, need, shell

pytestmark = pytest.mark.slow
WORKFLOWS = [REPOSITORY / "deploy/memory-gate.yml", REPOSITORY / "deploy/memory-comment.yml"]
LABEL = "memory-accepted"
HOSTILE = "x\n::error::forged ##[error] @everyone <img src=x> [a](b) %0A"


def sha(name):
    return hashlib.sha1(name.encode()).hexdigest()


def report(mib, name="test_load", status=0):
    command = {"exit_status": status, "peak_bytes": mib * MIB, "killed_by": "signal" if status else "none"}  # fmt: skip
    test = {"name": name, "peak_bytes": mib * MIB, "growth_bytes": mib * MIB}
    return json.dumps({"schema_version": 1, "command": command, "tests": [test]}).encode()


class Project(Api):
    """A main branch, and a fork's pull request from a branch with an awkward name."""

    def __init__(self):
        self.kept, self.tip = collections.defaultdict(dict), sha("root")
        super().__init__(self.kept.__getitem__)
        self.parents[self.tip], self.theirs = [], self.pull("a&event=push#$(false)")

    def keep(self, run, commit, *files):
        self.kept[run["id"]] = {f"memory-{commit}-{n}-1": each for n, each in enumerate(files)}
        return run

    def merge(self, *files):
        self.parents[sha(self.tip)], self.tip = [self.tip], sha(self.tip)
        return self.keep(self.run("push", self.tip), self.tip, *files)

    def propose(self, *files, head="head"):
        merged = sha(self.tip + head)
        self.parents[merged] = [self.tip, sha(head)]
        return self.keep(self.push(self.theirs, sha(head)), merged, *files)

    def start(self, run, event="pull_request"):
        payload = {"pull_request": self.theirs} if event == "pull_request" else {event: run}
        Path("event").write_text(json.dumps({**payload, "repository": {"default_branch": "main"}}))
        Path("summary").write_text("")
        given = {
            "GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": REPO, "GITHUB_RUN_ID": str(run["id"]),
            "GITHUB_EVENT_NAME": event, "GITHUB_EVENT_PATH": "event", "GITHUB_STEP_SUMMARY": "summary",
            "INPUT_TOKEN": TOKEN,
        }  # fmt: skip
        command = [sys.executable, REPOSITORY / "deploy/action/judge/judge.py"]
        return subprocess.Popen(command, env=os.environ | given, stdout=subprocess.PIPE, text=True)

    def judge(self, run, event="pull_request"):
        """Return the status. `log` and `summary` then hold what the judge said."""
        judge = self.start(run, event)
        self.log, self.summary = judge.communicate(timeout=120)[0], Path("summary").read_text()
        return judge.returncode


@pytest.fixture
def project():
    with Project() as server:
        yield server
        server.shutdown()


def test_actionlint():
    """With the actions as local ones, so that their inputs and files are checked too."""
    need("actionlint", "shellcheck", "git")
    subprocess.run(["git", "init", "-q", copy_of_the_project(Path.cwd())], check=True)
    Path(".github/workflows").mkdir(parents=True)
    for each in WORKFLOWS:
        local = re.sub(r"OWNER/hostforensics/?(\S*)@main", r"./\1", each.read_text())
        Path(".github/workflows", each.name).write_text(local)
    subprocess.run(["actionlint"], check=True)


def test_only_the_judge_runs_with_a_write_token():
    gate, comment = (yaml.safe_load(each.read_text()) for each in WORKFLOWS)
    assert {right for job in gate["jobs"].values() for right in job["permissions"].values()} == {"read"}  # fmt: skip
    assert [job["steps"] for job in comment["jobs"].values()] == [gate["jobs"]["memory-gate"]["steps"]]  # fmt: skip
    assert comment[True]["workflow_run"]["workflows"] == [gate["name"]]  # YAML reads `on` as true.


def test_runs_from_before_a_rise_neither_fail_nor_excuse(project):
    project.merge(report(100), report(101))
    project.merge(report(400), report(401))
    assert project.judge(project.propose(report(402))) == 0
    assert f"Baselines: 2 of {project.tip}, the base." in project.summary
    assert project.judge(project.propose(report(500))) == 1
    assert re.match(r"::error title=Memory gate::Failed.*test_load grew by 500 MiB", project.log)


def test_the_spread_of_the_base_counts_and_later_commits_do_not(project):
    project.merge(report(100), report(130), report(160))
    run = project.propose(report(180))
    project.merge(report(50))
    assert project.judge(run) == 0


def test_the_label_accepts_only_the_commit_that_it_was_set_on(project):
    project.merge(report(100))
    project.label(project.theirs, LABEL)
    first = project.propose(report(200))
    project.label(project.theirs, "bug")
    assert project.judge(first) == 1
    project.run("pull_request", sha("other"), project.theirs["head"]["ref"], OURS)
    project.label(project.theirs, LABEL)
    assert project.judge(project.propose(report(200))) == 0
    assert "Accepted" in project.summary and "200 MiB" in project.summary
    second = project.propose(report(900), head="second")
    assert project.judge(second) == 1 and "add it again" in project.log
    project.label(project.theirs, LABEL)
    assert project.judge(project.propose(report(200))) == 1  # A forced push back to the first.
    project.label(project.theirs, LABEL, "unlabeled")
    assert project.judge(second) == 1


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ([report(100, status=137)], "was killed"),
        ([report(900, status=137)], "was killed"),
        ([report(900, name="test_other")], "no test in common"),
        ([b'{"schema_version": 1, "tests": ['], "it is cut"),
        ([], "has no bundle"),
    ],
    ids=["killed", "grown and killed", "grown with other tests", "cut", "absent"],
)
def test_the_label_does_not_accept_what_was_not_compared(project, files, why):
    project.merge(report(100))
    run = project.propose(*files)
    project.label(project.theirs, LABEL)
    assert project.judge(run) == 2
    assert why in project.log and why in project.summary


def test_an_endless_name_still_fits_a_comment(project):
    name = "*" * 70_000
    project.merge(report(100, name))
    assert project.judge(project.propose(report(200, name)), "workflow_run") == 0
    (comment,) = project.comments
    assert "To accept this rise" in comment["body"] and len(comment["body"]) <= 65_536


def test_a_fork_cannot_supply_a_missing_baseline(project):
    project.expired.add(project.merge(report(100))["id"])
    project.keep(project.run("pull_request", project.tip, "main", FORK), project.tip, report(100))
    run = project.propose(report(100))
    assert project.judge(run) == 2 and "no baseline" in project.log
    project.keep(project.run("workflow_dispatch", project.tip), project.tip, report(100))
    assert project.judge(run) == 0


def test_an_ancestor_stands_in_for_a_broken_base(project):
    ancestor = project.merge(report(100))["head_sha"]
    project.merge(report(5, status=137))
    assert project.judge(project.propose(report(100))) == 0
    assert f"{ancestor}, the nearest ancestor" in project.summary


def test_it_waits_for_the_base(project):
    project.merge(report(100))
    base = project.merge()
    base["status"] = "in_progress"
    with project.start(project.propose(report(400))) as judge:
        assert judge.stdout.readline().startswith("Waiting")
        project.keep(base, project.tip, report(400))["status"] = "completed"
        assert judge.wait(120) == 0


def test_an_error_of_the_api_is_no_pass(project):
    assert project.judge({"id": 999}) == 2
    assert "actions/runs/999 failed: HTTP Error 404" in project.log


def test_one_comment_follows_the_head(project):
    project.merge(report(100))
    project.pull(project.theirs["head"]["ref"], {**FORK, "id": 3})["head"]["sha"] = sha("head")
    for _ in range(100):
        project.comment(1, "<!-- hostforensics memory gate -->\nmine", "stranger")
    old = project.propose(report(200))
    assert project.judge(old, "workflow_run") == 0
    (comment,) = project.comments[100:]
    assert comment["on"] == 1 and "To accept this rise" in comment["body"]
    for run in (project.propose(report(100), head="second"), old):
        assert project.judge(run, "workflow_run") == 0
    assert project.comments[100:] == [comment] and "Passed" in comment["body"]


@pytest.mark.parametrize(
    "file",
    [report(200, HOSTILE), json.dumps({"schema_version": 1, "command": {"killed_by": HOSTILE}}).encode()],
    ids=["in a table", "in an error"],
)  # fmt: skip
def test_a_strangers_text_stays_text(project, file):
    project.merge(report(100, HOSTILE))
    run = project.propose(file)
    assert project.judge(run) != 0
    assert project.log.count("\n") == 1 and "forged" in project.log
    assert "##[" not in project.log and "%0A" not in project.log
    project.judge(run, "workflow_run")
    (comment,) = project.comments
    assert "`@everyone`" in comment["body"]
    assert not re.search(r"(?<![\\`])(@|<img|\[a\])|\n::", comment["body"])


SUITE = """\
import time
def test_load():
    time.sleep(0.2)
    held = b"x" * ({mib} << 20)
    time.sleep(0.2)
"""


@pytest.mark.long
def test_from_the_first_baseline_to_a_merged_rise_under_act(project, tmp_path):
    need("act", "node", "git", "pytest")
    source = copy_of_the_project(tmp_path / "source")
    project.files = lambda run: {
        path.stem: path.read_bytes() for path in Path(f"artifacts/{run}").rglob("*.zip")
    }
    for each in WORKFLOWS:
        workflow = yaml.safe_load(each.read_text().replace("OWNER/", "owner/"))
        workflow["on"] = workflow.pop(True)
        for step in (step for job in workflow["jobs"].values() for step in job["steps"]):
            if "hostforensics" in step["uses"]:
                step.setdefault("with", {})["python"] = sys.executable
        Path(each.name).write_text(yaml.safe_dump(workflow))

    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
        return subprocess.check_output(["git", "-C", "job", *who, *words], text=True).strip()

    def noted():
        commit, *parents = git("log", "-1", "--format=%H %P").split()
        project.parents[commit] = parents
        return commit

    def commit(mib):
        Path("job/test_it.py").write_text(SUITE.format(mib=mib))
        git("add", ".")
        git("commit", "--allow-empty", "-qm", f"Hold {mib} MiB")
        return noted()

    def act(run, event, payload, workflow="memory-gate.yml"):
        Path("event").write_text(json.dumps({**payload, "repository": {"default_branch": "main"}}))
        done = shell(f"""
            cd job; {act_command(tmp_path, source)} {event} -W ../{workflow} -e ../event \\
                --env GITHUB_API_URL={project.url} --env GITHUB_REPOSITORY={REPO} \\
                --env GITHUB_RUN_ID={run["id"]}""")
        return done.returncode, done.stdout

    def record_main():
        run = project.run("push", noted())
        status, log = act(run, "push", {"ref": "refs/heads/main"})
        assert (status, len(project.files(run["id"]))) == (0, 3), log

    def propose(mib):
        """Check out the merge of a new head into main, as GitHub does, and return that head."""
        git("checkout", "-q", "--detach", "main")
        head = commit(mib)
        git("checkout", "-q", "--detach", "main")
        git("merge", "-q", "--no-ff", "-m", "Merge", head)
        noted()
        return head

    def gate(head, status, said, with_comment=False):
        run = project.push(project.theirs, head)
        found, log = act(run, "pull_request", {"number": 1, "pull_request": project.theirs})
        assert found == status and re.search(f"Memory gate::{said}", log), log
        if with_comment:
            ended = {"workflow_run": {**run, "conclusion": "failure" if status else "success"}}
            found, log = act(project.run("workflow_run", ""), "workflow_run", ended, WORKFLOWS[1].name)  # fmt: skip
            assert (found, len(project.comments)) == (0, 1), log
            assert re.search(said, project.comments[0]["body"].replace("\\", ""), re.DOTALL)

    Path("job").mkdir()
    git("init", "-q", "-b", "main")
    commit(40)
    record_main()
    gate(propose(40), 0, "Passed")
    risen = propose(200)
    gate(risen, 1, r"Failed.*test_load grew by (19|20)\d MiB", with_comment=True)
    project.label(project.theirs, LABEL)
    gate(risen, 0, "Accepted.*test_load", with_comment=True)
    git("checkout", "-q", "-B", "main")
    record_main()
    project.theirs = project.pull("next")
    gate(propose(200), 0, "Passed")
    gate(propose(280), 1, "Failed")  # Runs of 40 and 200 MiB together would excuse this.
