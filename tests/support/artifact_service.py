"""A stand-in for GitHub's artifact service, on loopback. `act` has an independent one."""

import base64
import hashlib
import http.server
import io
import json
import threading
import zipfile
from pathlib import Path

_CLAIMS = json.dumps({"scp": "Actions.Other Actions.Results:the-run:the-job"}).encode()
TOKEN = f"zqtoken.{base64.urlsafe_b64encode(_CLAIMS).decode().rstrip('=')}.signature"


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked, service = json.loads(self._body()), self.server
        assert self.headers["Authorization"] == f"Bearer {TOKEN}"
        assert asked["workflow_job_run_backend_id"] == "the-job"
        if service.refusals:
            self.send_error(service.refusals.pop())
            return
        if self.path.endswith("/FinalizeArtifact"):
            assert asked["hash"] == f"sha256:{hashlib.sha256(service.blob).hexdigest()}"
            archive = zipfile.ZipFile(io.BytesIO(service.blob))
            folder = service.folder / asked["name"]
            service.bundles[asked["name"]] = archive.extract("hostforensics.zip", folder)
        self._answer({"ok": True, "signed_upload_url": f"{service.url}/blob?sig=a"})

    def do_PUT(self):
        body = self._body()
        if "comp=block&" in self.path:
            self.server.blob = body
        self._answer({})

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _answer(self, fields):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())

    def log_message(self, *_):
        pass


class ArtifactService(http.server.HTTPServer):
    """`bundles` has the path of each upload by its name. `refusals` are the next error statuses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder, self.bundles, self.refusals = Path("artifacts").absolute(), {}, []
        self.variables = {
            "ACTIONS_RUNTIME_TOKEN": TOKEN,
            "ACTIONS_RESULTS_URL": self.url,
            "no_proxy": "*",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()
