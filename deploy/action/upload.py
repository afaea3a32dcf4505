"""`upload.py NAME FILE` stores a file as an artifact of the running job.

A post step cannot call actions/upload-artifact, so this makes the same requests.
"""

import base64
import hashlib
import io
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import zipfile
from typing import Any

_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService/"
_XML = '<?xml version="1.0" encoding="utf-8"?>'
_SECONDS, _TRIES = 60, 4
_TOO_MANY_REQUESTS = 429


def _send(request: urllib.request.Request, tries: int = _TRIES) -> bytes:
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS) as response:
            return response.read()
    except OSError as error:
        status = error.code if isinstance(error, urllib.error.HTTPError) else 500
        if tries == 1 or (status < 500 and status != _TOO_MANY_REQUESTS):
            raise
    time.sleep(2 ** (_TRIES - tries))
    return _send(request, tries - 1)


def _call(method: str, **fields: object) -> dict[str, Any]:
    """The job's token names the run and the job that the artifact belongs to."""
    token = os.environ["ACTIONS_RUNTIME_TOKEN"]
    scopes = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["scp"]
    run, job = scopes.split("Actions.Results:")[1].split()[0].split(":")
    fields |= {"workflow_run_backend_id": run, "workflow_job_run_backend_id": job}
    request = urllib.request.Request(
        urllib.parse.urljoin(os.environ["ACTIONS_RESULTS_URL"], _SERVICE + method),
        json.dumps(fields).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    if not (answer := json.loads(_send(request))).get("ok"):
        raise ValueError(f"the service refused {method}")
    return answer


def upload(name: str, path: str) -> None:
    """An artifact is a zip, which here holds the one file."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.write(path, os.path.basename(path))
    content = buffer.getvalue()
    created = _call("CreateArtifact", name=name, version=4)
    # A field has either spelling in the JSON form of protobuf.
    url = created.get("signed_upload_url") or created["signedUploadUrl"]
    # The address is that of an Azure block blob, which takes a block and then a list of them.
    block = base64.b64encode(b"bundle").decode()
    listing = f"{_XML}<BlockList><Latest>{block}</Latest></BlockList>"
    for query, body, headers in (
        (f"block&blockid={block}", content, {"Content-Type": "application/octet-stream"}),
        (
            "blocklist",
            listing.encode(),
            {"Content-Type": "application/xml", "x-ms-blob-content-type": "application/zip"},
        ),
    ):
        _send(urllib.request.Request(f"{url}&comp={query}", body, headers, method="PUT"))
    digest = hashlib.sha256(content).hexdigest()
    _call("FinalizeArtifact", name=name, size=str(len(content)), hash=f"sha256:{digest}")
    print(f"hostforensics: uploaded the artifact {name}")


if __name__ == "__main__":
    try:
        upload(*sys.argv[1:])
    except LookupError as error:
        sys.exit(f"hostforensics: error: this runner offers no artifact service ({error})")
    except (OSError, ValueError) as error:
        sys.exit(f"hostforensics: error: {error}")
