"""Stand-ins for GitHub: `act` for its runner, and a server for the REST calls of the judge."""

import http.server
import itertools
import json
import socket
import threading
import urllib.parse

REPO, TOKEN = "some/project", "none"
OURS = {"id": 1, "owner": {"login": "some"}}
FORK = {"id": 2, "owner": {"login": "stranger"}}


def act_command(folder, source):
    """Return `act` in host mode, with `source` as the action, and its artifacts under `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return f"""2>&1 XDG_CACHE_HOME={folder}/cache XDG_CONFIG_HOME={folder}/config \\
        DOCKER_HOST=unix://{folder}/no-docker ACT_DISABLE_VERSION_CHECK=1 act \\
        -P ubuntu-latest=-self-hosted --container-daemon-socket - --no-cache-server \\
        --local-repository owner/hostforensics@main={source} --secret GITHUB_TOKEN={TOKEN} \\
        --artifact-server-path {folder}/artifacts --artifact-server-addr 127.0.0.1 \\
        --artifact-server-port {port}"""


class Api(http.server.ThreadingHTTPServer):
    """One repository with one workflow. `files(run)` maps its artifacts' names to their content."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.files, self.expired = f"http://127.0.0.1:{self.server_port}", files, set()
        self.parents, self.runs, self.pulls, self.events, self.comments = {}, [], [], [], []
        self._ids, self._blobs = itertools.count(1), []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def _add(self, where, **fields):
        number = next(self._ids)
        date = f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z"
        where.append({"id": number, "created_at": date, **fields})
        return where[-1]

    def run(self, event, sha, branch="main", repository=OURS):
        head = {"head_sha": sha, "head_branch": branch, "head_repository": repository}
        return self._add(self.runs, workflow_id=7, event=event, status="completed", **head)

    def pull(self, branch, repository=FORK):
        head = {"ref": branch, "repo": repository, "sha": None}
        return self._add(self.pulls, number=len(self.pulls) + 1, head=head, base={"ref": "main"})

    def push(self, pull, sha):
        """Move a pull request's head, and return the run that starts."""
        pull["head"]["sha"] = sha
        return self.run("pull_request", sha, pull["head"]["ref"], pull["head"]["repo"])

    def label(self, pull, name, event="labeled"):
        self._add(self.events, on=pull["number"], event=event, label={"name": name})

    def comment(self, number, body, login="github-actions[bot]"):
        return self._add(self.comments, on=number, body=body, user={"login": login})

    def _artifact(self, run, name, content):
        self._blobs.append(content)
        facts = {"size_in_bytes": len(content), "expired": run in self.expired}
        return {"id": len(self._blobs) - 1, "name": name, **facts}

    def answer(self, method, path, query, body):
        """Return JSON's data, a file's bytes, or the address that a download is sent on to."""
        size, page = int(query.pop("per_page", 30)), int(query.pop("page", 1))

        def paged(items):
            return list(items)[(page - 1) * size : page * size]

        match method, *path.removeprefix(f"/repos/{REPO}").split("/")[1:]:
            case "GET", "git", "commits", sha:
                return {"parents": [{"sha": each} for each in self.parents[sha]]}
            case "GET", "actions", "runs", run:
                return {str(each["id"]): each for each in self.runs}[run]
            case "GET", "actions", "workflows", "7", "runs":
                wanted = {"head_branch": query.pop("branch"), **query}.items()
                return {"workflow_runs": paged(r for r in self.runs[::-1] if wanted <= r.items())}
            case "GET", "actions", "runs", run, "artifacts":
                files = self.files(int(run)).items()
                return {"artifacts": paged(self._artifact(int(run), *each) for each in files)}
            case "GET", "actions", "artifacts", number, "zip":
                return f"{self.url}/blob/{number}"
            case "GET", "blob", number:
                return self._blobs[int(number)]
            case "GET", "pulls":
                return paged(
                    each
                    for each in self.pulls
                    if query["head"] == "{repo[owner][login]}:{ref}".format(**each["head"])
                )
            case "GET", "issues", number, ("events" | "comments") as kind:
                return paged(each for each in getattr(self, kind) if each["on"] == int(number))
            case "POST", "issues", number, "comments":
                return self.comment(int(number), body["body"])
            case "PATCH", "issues", "comments", number:
                comment = {str(each["id"]): each for each in self.comments}[number]
                comment.update(body)
                return comment
        raise KeyError(path)


class _Handler(http.server.BaseHTTPRequestHandler):
    def _serve(self):
        url = urllib.parse.urlsplit(self.path)
        token = None if url.path.startswith("/blob/") else f"Bearer {TOKEN}"
        if self.headers["Authorization"] != token:
            return self.send_error(401)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        query = dict(urllib.parse.parse_qsl(url.query))
        try:
            found = self.server.answer(self.command, url.path, query, body)
        except KeyError:
            return self.send_error(404)
        self.send_response(302 if isinstance(found, str) else 200)
        if isinstance(found, str):
            self.send_header("Location", found)
        self.end_headers()
        return self.wfile.write(found if isinstance(found, bytes) else json.dumps(found).encode())

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *_):
        pass
