"""A Hub on the loopback interface, which serves one folder and fails when told to."""

import hashlib
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO, COMMIT = "made/tiny", "c0ffee" + "0" * 34


class FakeHub(ThreadingHTTPServer):
    """`cut` names a file that ends early. With `down`, every connection is closed unanswered."""

    cut, down, delay = None, False, 0.0

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        self.requests = []
        self.before_sending = lambda name: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Its clients are killed on purpose."""

    def environment(self, home):
        """For a process that knows only this Hub, and the cache in `home`."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
        return kept | {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "no_proxy": "127.0.0.1",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        name = unquote(path).partition("/resolve/")[2].partition("/")[2]
        if hub.down:
            return
        if f"/{REPO}/" not in path + "/":
            self._send(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:
            listing = [
                {"type": "file", "path": name, "size": len(content), "oid": _tag(content)}
                for name, content in hub.files.items()
            ]
            self._send(200, json.dumps(listing).encode())
        elif path.startswith("/api/"):
            self._send(200, json.dumps({"id": REPO, "sha": COMMIT}).encode())
        elif name not in hub.files:
            self._send(404, b"", {"X-Error-Code": "EntryNotFound"})
        elif self.command == "HEAD":
            content = hub.files[name]
            self._send(200, b"", {"ETag": _tag(content), "Content-Length": len(content)})
        else:
            content = hub.files[name]
            self._send(200, content[: len(content) // 2] if name == hub.cut else content, name=name)

    do_HEAD = do_GET

    def _send(self, status, body, headers=None, name=None):
        self.send_response(status)
        for key, value in ({"X-Repo-Commit": COMMIT} | (headers or {})).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 3])
        if name:
            self.server.before_sending(name)
            time.sleep(self.server.delay)
        self.wfile.write(body[len(body) // 3 :])

    def log_message(self, *_):
        pass


def _tag(content):
    return hashlib.sha256(content).hexdigest()
