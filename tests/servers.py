"""Servers on loopback for tests."""

import contextlib
import http.client
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, KeyError, ValueError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError


def is_listening(port):
    with socket.create_connection(("127.0.0.1", port)):
        return True


@contextlib.contextmanager
def serving(answer):
    """`answer(method, path, headers, body)` gives a status, headers and a body. Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self.command, self.path, dict(self.headers), body)
            self.send_response_only(status)
            headers = {"content-length": len(body)} | {k.lower(): v for k, v in headers.items()}
            for name in headers.keys() - {"connection", "transfer-encoding"}:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(body)
            self.close_connection = bool(body) and len(body) < int(headers["content-length"])

        do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class Proxy:
    """Stands before a server, notes what is asked, and lets `meddle` answer in its place."""

    def __init__(self, port):
        self._port, self.asked, self.meddle = port, [], None

    def forward(self, method, path, headers, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as server:
            server.request(method, path, body, {k: v for k, v in headers.items() if k != "Expect"})
            response = server.getresponse()
            return response.status, dict(response.headers), response.read()

    def __call__(self, *request):
        self.asked.append(request[:2])
        return (self.meddle and self.meddle(*request)) or self.forward(*request)
