"""An HTTP/1.1 server that records what it is asked and injects faults by rule, and the proxy made of it."""

import http.client
import math
import re
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

FRAMING = {"connection", "content-length", "expect", "transfer-encoding"}


@dataclass
class Request:
    method: str
    target: str  # the path and query, as sent
    headers: Message
    body: bytes = field(repr=False)
    status: int = 0  # of the reply, where there was one
    size: int = 0  # of the reply's body
    connection: int = 0  # how many the server had accepted with the one that it came on

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def matches(self, pattern):
        """Searches a line such as "PUT /bucket/key?partNumber=1&uploadId=7"."""
        return re.search(pattern, f"{self.method} {unquote(self.target)}")


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # by lower-case name
    chunked: bool = False
    cut_at: int | None = None  # the connection closes after so many bytes of the body


@dataclass
class Rule:
    pattern: str
    fault: Callable
    times: float
    skip: int
    hits: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.lock:
            self.number = self.server.connections = self.server.connections + 1
        with suppress(OSError):  # clients may hang up, or refuse the certificate
            super().handle()

    def exchange(self):
        length = int(self.headers.get("content-length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length), connection=self.number)
        reply = self.server.receive(request) if len(request.body) == length else None
        if reply is None:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        else:
            self.send(reply)
        self.close_connection |= reply is None or reply.cut_at is not None or "transfer-encoding" in self.headers

    def send(self, reply):
        body = reply.body
        framing = {"transfer-encoding": "chunked"} if reply.chunked else {"content-length": len(body)}
        if reply.chunked:
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        self.send_response_only(reply.status)
        for name, value in (framing | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: reply.cut_at])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = exchange


class Server(ThreadingHTTPServer):
    """Serves inside a `with` block. A subclass gives `answer`."""

    request_queue_size = 512

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        self.lock = threading.RLock()
        self.in_flight, self.crashes = 0, []
        self.forget()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.crashes:
            raise self.crashes[0]

    def answer(self, request):
        raise NotImplementedError

    def forget(self):
        """Drops the rules and the records."""
        self.rules, self.log, self.connections, self.most_in_flight = [], [], 0, 0

    def on(self, pattern, fault, times=math.inf, skip=0):
        """Hands matching requests to a fault, but for the first `skip`. The first rule that applies wins."""
        self.rules.append(Rule(pattern, fault, times, skip))
        return self.rules[-1]

    def seen(self, pattern):
        return [request for request in self.log if request.matches(pattern)]

    def fault_for(self, request):
        for rule in self.rules:
            if rule.hits < rule.times and request.matches(rule.pattern):
                rule.skip -= 1
                if rule.skip < 0:
                    rule.hits += 1
                    return rule.fault
        return None

    @contextmanager
    def counted(self, request):
        with self.lock:
            self.log.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            fault = self.fault_for(request)
        try:
            yield fault
        finally:
            with self.lock:
                self.in_flight -= 1

    def receive(self, request):
        """A request stops counting as in flight before its reply is sent, so the count is never above the client's."""
        try:
            with self.counted(request) as fault:
                reply = fault(request, self.answer) if fault else self.answer(request)
        except Exception as crash:
            self.crashes.append(crash)
            return None
        if reply:
            request.status, request.size = reply.status, len(reply.body[: reply.cut_at])
        return reply


class Proxy(Server):
    """Passes requests on unchanged, the Host header included, so that their signatures hold."""

    def __init__(self, upstream, **options):
        super().__init__(**options)
        self.upstream = upstream.removeprefix("http://")

    def answer(self, request):
        with closing(http.client.HTTPConnection(self.upstream, timeout=60)) as connection:
            connection.putrequest(request.method, request.target, skip_host=True, skip_accept_encoding=True)
            for name, value in request.headers.items():
                if name.lower() != "expect":
                    connection.putheader(name, value)
            connection.endheaders()
            with suppress(ConnectionError):  # a refusal may come before the body is read
                connection.send(request.body)
            response = connection.getresponse()
            dropped = FRAMING - {"content-length"} if request.method == "HEAD" else FRAMING
            headers = {name.lower(): value for name, value in response.getheaders() if name.lower() not in dropped}
            return Reply(response.status, response.read(), headers)


def xml(tag, *children, **fields):
    return f"<{tag}>{''.join(f'<{name}>{text}</{name}>' for name, text in fields.items())}{''.join(children)}</{tag}>"


def xml_reply(document, status=200, headers=None):
    body = f"<?xml version='1.0' encoding='UTF-8'?>{document}".encode()
    return Reply(status, body, {"content-type": "application/xml"} | (headers or {}))


def error_reply(status, code, headers=None, **fields):
    return xml_reply(xml("Error", **{"Code": code, "Message": "The test says so."} | fields), status, headers)


def content_reply(request, content, headers):
    """An object or the one range of it that is asked for, under the preconditions of a read."""
    if request.headers.get("if-match", headers.get("etag")) != headers.get("etag"):
        return error_reply(412, "PreconditionFailed")
    wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
    if not wanted:
        return Reply(200, content, headers)
    first, last, size = *wanted.groups(), len(content)
    start, end = (int(first), min(int(last or size) + 1, size)) if first else (max(size - int(last), 0), size)
    if start >= end:
        return error_reply(416, "InvalidRange", {"content-range": f"bytes */{size}"})
    return Reply(206, content[start:end], headers | {"content-range": f"bytes {start}-{end - 1}/{size}"})
