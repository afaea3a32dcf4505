"""Judges a pull request's bundle against the bundles of its base. See docs/memory-gate.md.

On `pull_request` the answer is the exit status, and on `workflow_run` a comment. There the bundle
and its artifact's name are a stranger's data, and all else is asked of GitHub.
"""

import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hostforensics.compare import comparison_sentences, obstacles, runs, verdicts
from hostforensics.compare.tolerance import Tolerance
from hostforensics.errors import HostforensicsError, reason
from hostforensics.records.comparison import Run
from hostforensics.render import comparison_tables, digest, markdown
from hostforensics.util.escaping import for_log, printable
from hostforensics.util.input_limits import INNER_BYTES

Json = dict[str, Any]

_LABEL = "memory-accepted"
_MARK, _BOT = "<!-- hostforensics memory gate -->\n", "github-actions[bot]"
_ARTIFACT = re.compile(r"memory-([0-9a-f]{40})-\d+-\d+")
# A fork's branch can be called main too, but no fork can cause one of these.
_OWN_EVENTS = ("push", "workflow_dispatch", "schedule")
_MOST_COMMITS, _PAGE = 20, 100
_ANY_RISE = Tolerance(0, sys.maxsize)
_NO_PASS = "Failed, since the comparison could not be made. The label cannot accept that."


class Answer(NamedTuple):
    """`status` is as that of `compare`. `ruling` and `why` are plain text, `details` Markdown."""

    status: int
    ruling: str
    why: str
    details: str = ""


def _open(path: str, method: str = "GET", body: Json | None = None) -> Any:
    url = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}"
    content = json.dumps(body).encode() if body else None
    request = urllib.request.Request(
        url, content, {"Content-Type": "application/json"}, method=method
    )
    # A download is redirected to another host, which must not get the token.
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['INPUT_TOKEN']}")
    try:
        return urllib.request.urlopen(request, timeout=60)
    except OSError as error:
        raise HostforensicsError(f"{method} {path.partition('?')[0]} failed: {error}") from error


def _call(path: str, method: str = "GET", body: Json | None = None) -> Any:
    with _open(path, method, body) as response:
        return json.load(response)


def _each(path: str, key: str = "", **query: str) -> Iterator[Json]:
    for number in itertools.count(1):
        asked = urllib.parse.urlencode({**query, "per_page": _PAGE, "page": number})
        page = _call(f"{path}?{asked}")
        yield from (items := page[key] if key else page)
        if len(items) < _PAGE:
            return


def _runs_like(run: Json, **query: str) -> Iterator[Json]:
    return _each(f"actions/workflows/{run['workflow_id']}/runs", "workflow_runs", **query)


def _artifacts(run: Json) -> list[Json]:
    found = _each(f"actions/runs/{run['id']}/artifacts", "artifacts")
    return [each for each in found if _ARTIFACT.fullmatch(each["name"]) and not each["expired"]]


def _load(artifact: Json) -> Run:
    """Read the bundle inside an artifact's zip. Nothing is extracted."""
    INNER_BYTES.check(artifact["size_in_bytes"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "artifact.zip")
        with _open(f"actions/artifacts/{artifact['id']}/zip") as source, path.open("wb") as file:
            shutil.copyfileobj(source, file)
        return runs.load(str(path))


def _recorded(run: Json, branch: str, commit: str) -> list[Run]:
    """Return the whole runs of one commit on a branch, and wait for any that are under way."""
    for tries in itertools.count():
        found = _runs_like(run, branch=branch, head_sha=commit)
        own = [each for each in found if each["event"] in _OWN_EVENTS]
        if all(each["status"] == "completed" for each in own):
            break
        print(f"Waiting for the baselines of {commit}.", flush=True)
        time.sleep(min(2**tries, 60))
    loaded = (_load(artifact) for each in own for artifact in _artifacts(each))
    return list(filter(obstacles.ran_to_its_end, loaded))


def _baselines(run: Json, branch: str, merge: str) -> tuple[list[Run], str]:
    """Return the runs of the base, or else of its nearest ancestor, and which they are.

    They are all of one commit. Runs from both sides of a rise would have that rise as their spread.
    """
    commit = merge
    for distance in range(_MOST_COMMITS):
        if not (parents := _call(f"git/commits/{commit}")["parents"]):
            break
        commit = parents[0]["sha"]
        if found := _recorded(run, branch, commit):
            which = "the nearest ancestor of the base that has any" if distance else "the base"
            return found, f"Baselines: {len(found)} of {commit}, {which}."
    raise HostforensicsError(
        f"there is no baseline yet, or it has expired. Run this workflow on {branch}, and then"
        " run this job again"
    )


def _labelled_commit(run: Json, pull: Json) -> str | None:
    """Return the head that the pull request had when it got the label, or None without the label.

    A commit's date is its author's to choose, so this goes by when GitHub started the runs. Before
    the first of them, the head is "".
    """
    events = _each(f"issues/{pull['number']}/events")
    changes = [each for each in events if each.get("label", {}).get("name") == _LABEL]
    last = max(changes, key=lambda each: each["id"], default=None)
    if not last or last["event"] != "labeled":
        return None
    earlier = [
        each
        for each in _runs_like(run, event="pull_request", branch=run["head_branch"])
        if (each["head_repository"] or {}).get("id") == run["head_repository"]["id"]
        and each["created_at"] < last["created_at"]
    ]
    return max(earlier, key=lambda each: each["id"])["head_sha"] if earlier else ""


def _judge(run: Json, pull: Json) -> Answer:
    artifact = max(_artifacts(run), key=lambda each: each["id"], default=None)
    if not artifact:
        raise HostforensicsError("the run has no bundle. The log of its job `measure` says why")
    baselines, origin = _baselines(run, pull["base"]["ref"], artifact["name"].split("-")[1])
    new = _load(artifact)
    found = verdicts.compare(baselines, new, Tolerance())
    table = digest.render(comparison_tables.digest(found, full=False), "md")
    details = f"{table}\nHead: {run['head_sha']}. {origin}\n"
    if not found.regressed:
        status = verdicts.exit_status(found)
        return Answer(status, _NO_PASS if status else "Passed.", found.headline, details)
    # A regression hides an obstacle, such as that the run was killed. Without the rise it shows.
    if hidden := verdicts.compare(baselines, new, _ANY_RISE).obstacle:
        why = comparison_sentences.obstacle(hidden, baselines, new, found.job)
        return Answer(2, _NO_PASS, why, f"{markdown.with_code(why)}\n\n{details}")
    labelled = _labelled_commit(run, pull)
    if labelled == run["head_sha"]:
        return Answer(0, f"Accepted by the label {_LABEL}.", found.headline, details)
    how = f"add the label {_LABEL}"
    if labelled is not None:
        how = f"remove the label {_LABEL} and add it again, since it was not set on this commit"
    return Answer(1, f"Failed. To accept this rise, {how}.", found.headline, details)


def _answer(run: Json, pull: Json) -> Answer:
    try:
        return _judge(run, pull)
    except (HostforensicsError, OSError) as error:
        return Answer(2, _NO_PASS, f"The cause: {reason(error)}.")


def _page(answer: Answer) -> str:
    """Return Markdown that fits a comment."""
    ruling = f"{_MARK}**Memory gate:** {answer.ruling}\n\n"
    why = markdown.escaped(answer.why[:1000])
    whole = ruling + (answer.details or why)
    fits = len(whole.encode("utf-16-le")) // 2 <= markdown.MOST_CHARACTERS
    return whole if fits else ruling + why


def _annotate(level: str, text: str) -> None:
    print(f"::{level} title=Memory gate::{for_log(printable(text)).replace('%', '%25')}")


def _gate(pull: Json) -> int:
    answer = _answer(_call(f"actions/runs/{os.environ['GITHUB_RUN_ID']}"), pull)
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(_page(answer))
    _annotate("error" if answer.status else "notice", f"{answer.ruling} {answer.why}")
    return answer.status


def _comment(run: Json, branch: str) -> None:
    """Comment on the pull request whose head the run is of. A newer push has a run of its own."""
    source = run["head_repository"]
    head = f"{source['owner']['login']}:{run['head_branch']}"
    for pull in _each("pulls", state="open", base=branch, head=head):
        repository = pull["head"]["repo"] or {}
        if (repository.get("id"), pull["head"]["sha"]) != (source["id"], run["head_sha"]):
            continue
        body, path = {"body": _page(_answer(run, pull))}, f"issues/{pull['number']}/comments"
        for each in _each(path):
            if (each["user"] or {}).get("login") == _BOT and each["body"].startswith(_MARK):
                _call(f"issues/comments/{each['id']}", "PATCH", body)
                break
        else:
            _call(path, "POST", body)


def main() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if (name := os.environ["GITHUB_EVENT_NAME"]) == "pull_request":
        return _gate(event["pull_request"])
    if name != "workflow_run":
        raise HostforensicsError(f"The judge runs on pull_request or workflow_run, not on {name}.")
    _comment(event["workflow_run"], event["repository"]["default_branch"])
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (HostforensicsError, OSError) as problem:
        _annotate("error", reason(problem))
        sys.exit(2)
