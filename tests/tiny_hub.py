"""As much of the Hugging Face Hub as its client needs, on the loopback interface."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class TinyHub:
    def __init__(self):
        #: By repository, and then by branch, tag or commit: (commit, files).
        self.repositories, self.requests = {}, []
        #: Called with each request's path. It may block, or return an HTTP status to fail with.
        self.intercept = lambda path: None
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def commit(self, name, files, revision="main"):
        """Returns its hash."""
        commit = hashlib.sha1(repr((name, files)).encode()).hexdigest()
        self.repositories.setdefault(name, {}).update(dict.fromkeys([revision, commit], (commit, files)))
        return commit

    def answer(self, path):
        """(status, headers, body)"""
        listing = re.fullmatch(r"/api/models/(\w+/\w+)/revision/(.+)", path)
        found = listing or re.fullmatch(r"/(\w+/\w+)/resolve/(\w+)/(.+)", path)
        if not found:
            return 404, {}, b""
        if found[1] not in self.repositories:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if found[2] not in self.repositories[found[1]]:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        commit, files = self.repositories[found[1]][found[2]]
        if listing:
            info = {"id": found[1], "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            info |= {"private": False, "downloads": 0, "likes": 0, "tags": []}
            return 200, {}, json.dumps(info).encode()
        body = files[found[3]]
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}, body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        status, headers, body = hub.answer(path)
        if failure := hub.intercept(path):
            status, headers, body = failure, {}, b"<html>Not now</html>"
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def handle(self):
        try:  # noqa: SIM105  Clients give up on purpose.
            super().handle()
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass
