"""A completions server that counts words as tokens, notes what it is asked, and misbehaves on request."""

import argparse
import json
import os
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("journal", type=Path)
parser.add_argument("--fault")
options = parser.parse_args()
home = Path(os.environ["KCPP_HOME"])
journal_lock = threading.Lock()
crowd = threading.Barrier(8)


def note(**entry):
    with journal_lock, options.journal.open("a") as journal:
        print(json.dumps({"pid": os.getpid(), **entry}), file=journal)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path == "/v1/models" else 404, "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note(request=body)
        if options.fault == "refuses_all" or ("json_schema" in body and not options.fault):
            return self.answer(400, json.dumps({"error": {"message": "that is not supported", "param": "it"}}))
        if "json_schema" in body and options.fault == "rejects_schema":
            return self.answer(400, json.dumps({"error": {"message": "bad schema", "param": "json_schema"}}))
        if options.fault == "waits_for_crowd" and body["max_tokens"] == 64:
            crowd.wait(30)
        count = min(body["max_tokens"], 100) if options.fault == "stops_early" else body["max_tokens"]
        read = len(body["prompt"].split()) // (2 if options.fault == "truncates" else 1)
        pieces = [" word" * count] if options.fault == "buffers" else ["", *[" word"] * count]
        events = [{"choices": [{"text": piece}]} for piece in pieces]
        if options.fault == "fails_midway":
            events.append({"error": {"message": "out of memory"}})
        if options.fault != "no_usage":
            events.append({"choices": [], "usage": {"prompt_tokens": read, "completion_tokens": count}})
        return self.answer(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n")

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 16


if options.fault == "cannot_start":
    sys.exit("no such model")
note(found=sorted(path.name for path in home.iterdir()))
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    Server(("127.0.0.1", options.port), Handler).serve_forever()
except KeyboardInterrupt:
    (home / "saved").touch()
