"""A loopback file server that can misbehave, and that answers as much of the Hugging Face API as kcpp uses."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_PAGE_SIZE = 3


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message


class MockServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # by URL path
        self.repositories = {}  # name: (commit, entries)
        self.requests = []
        self.bytes_sent = 0

        self.statuses = []  # answers to the next requests
        self.status_headers = {}
        self.cuts = []  # for each of the next files, the bytes sent before the connection is cut
        self.hold_after = None  # bytes sent before waiting for `released`
        self.released = threading.Event()
        self.lists_commits = True
        self.honours_range = True
        self.honours_if_range = True
        self.validator = "ETag"
        self.sends_length = True
        self.token = None
        self.redirect_files_to = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that hang up are what is being tested."""

    def publish(self, repository, files):
        entries = [
            {
                "type": "file",
                "path": path,
                "size": len(data),
                "oid": hashlib.sha1(data).hexdigest(),
                **({"lfs": {"oid": hashlib.sha256(data).hexdigest()}} if not path.endswith(".json") else {}),
            }
            for path, data in files.items()
        ]
        commit = hashlib.sha1(json.dumps(entries).encode()).hexdigest()
        self.repositories[repository] = (commit, [{"type": "directory", "path": "docs"}, *entries])
        revision = commit if self.lists_commits else "main"
        self.files |= {f"/{repository}/resolve/{revision}/{path}": data for path, data in files.items()}

    def downloaded(self):
        return [request.path.rpartition("/")[2] for request in self.requests if request.path in self.files]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        path = unquote(address.path)
        server.requests.append(Request(path, self.headers))
        api = re.fullmatch(r"/api/models/([^/]+/[^/]+)(/tree/\w+)?", path)
        if server.statuses:
            self._answer(server.statuses.pop(0), server.status_headers)
        elif server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            self._answer(401)
        elif path in server.files and server.redirect_files_to:
            self._answer(302, {"Location": server.redirect_files_to + self.path})
        elif path in server.files:
            self._send_file(server.files[path])
        elif api and api[2] not in (None, "/tree/main") and not server.lists_commits:
            self._answer(404)
        elif api and api[1] in server.repositories:
            self._send_api(api[1], *server.repositories[api[1]], tree=bool(api[2]), query=parse_qs(address.query))
        else:
            self._answer(404)

    def _answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _send_api(self, repository, commit, entries, tree, query):
        if not tree:
            self._answer(200, body=json.dumps({"id": repository, "sha": commit}).encode())
            return
        first = int(query.get("cursor", [0])[0])
        end = first + _PAGE_SIZE
        link = f'<{self.server.url}{urlsplit(self.path).path}?recursive=true&cursor={end}>; rel="next"'
        self._answer(200, {"Link": link} if end < len(entries) else {}, json.dumps(entries[first:end]).encode())

    def _send_file(self, data):
        server = self.server
        version = f'"{hashlib.sha1(data).hexdigest()}"'
        headers = {server.validator: version} if server.validator else {}
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        changed = server.honours_if_range and self.headers["If-Range"] not in (None, version)
        start = int(wanted[1]) if wanted and server.honours_range and not changed else 0
        if start and start >= len(data):
            self._answer(416, {"Content-Range": f"bytes */{len(data)}"})
            return
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        if server.sends_length:
            headers["Content-Length"] = str(len(data) - start)
        body = data[start:][: server.cuts.pop(0) if server.cuts else None]
        server.bytes_sent += len(body)
        held, server.hold_after = server.hold_after, None
        self._answer(206 if start else 200, headers, body[:held])
        if held is not None:
            server.released.wait(60)
            self.wfile.write(body[held:])
