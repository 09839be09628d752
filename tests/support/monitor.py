"""A stand-in for a monitor, on loopback. As a script: PORT LOG [CERTIFICATE KEY].

It logs each request as a line of JSON. It answers 500 to a path with `broken` in it, 404 to one with `unknown`, and
nothing to one with `silent`. Like healthchecks, it answers 400 to a body that is not UTF-8 or a `rid` that is no UUID.
It answers 200 with healthchecks' words for a lost ping to a path with `deleted` or `limited`. It redirects
`/moved/STATUS/REST` to `/REST`, on the server that the query's `to` names, and `/loop` to itself. Its answer to
`endless` never ends. For `/api/push/TOKEN`, it logs what Uptime Kuma would make of the query.
"""

import json
import ssl
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TEXTS = {"deleted": b"OK (not found)", "limited": b"OK (rate limited)"}


def status_for_kuma(query):
    """No status means up. Kuma gets a repeated one as a list, which is not "up"."""
    statuses = [value for name, value in parse_qsl(query) if name == "status"]
    return "up" if statuses in ([], ["up"]) else "down"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            uuid.UUID(query.get("rid", "0" * 32))
        except ValueError:
            self.send_error(400)
            return
        request = {"method": self.command, "path": url.path, "query": query, "body": body}
        if url.path.startswith("/api/push/"):
            request["kuma"] = status_for_kuma(url.query)
        with open(self.server.log, "a") as log:
            log.write(json.dumps({**request, "authorization": self.headers.get("Authorization")}) + "\n")
        if "silent" in url.path:
            self.server.is_closed.wait()
            return
        if url.path.startswith("/moved/"):
            status, rest = url.path.split("/", 3)[2:]
            self.redirect(int(status), f"{query.get('to', '')}/{rest}?{url.query}")
            return
        if url.path == "/loop":
            self.redirect(307, "loop")
            return
        status = next((code for word, code in (("broken", 500), ("unknown", 404)) if word in url.path), 200)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(next((text for word, text in TEXTS.items() if word in url.path), b"OK"))
        if "endless" in url.path:
            self.server.is_closed.wait()

    def redirect(self, status, location):
        self.send_response(status)
        self.send_header("Location", location)
        self.end_headers()

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        pass


class Monitor(ThreadingHTTPServer):
    def __init__(self, port, log, certificate=None, key=None):
        super().__init__(("127.0.0.1", int(port)), Handler)
        self.log = log
        self.is_closed = threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        open(log, "a").close()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *error):
        self.is_closed.set()
        self.shutdown()
        self.server_close()


def requests_in(log):
    return [json.loads(line) for line in log.split("\n")[:-1]]


if __name__ == "__main__":
    Monitor(*sys.argv[1:]).serve_forever()
