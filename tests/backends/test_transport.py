"""The transports, against loopback servers that each test starts."""

import asyncio
import gzip
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import respx
from harness.backends.openai import OpenAI
from helpers import HARNESS, build_completion, write_task
from wire_formats import ChatFormat, Turn, encode_events

import harness

RUN = "run task.yaml --backend openai --model m --base-url http://model.test/v1 --json"
REQUEST = harness.Request(messages=[{"role": "user", "content": "2+2?"}])
COMPLETION = json.dumps(build_completion()).encode()


class CompletionHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(self)
        self.send_response_only(200)
        self.send_header("content-length", str(len(self.server.body)))
        self.send_header("content-encoding", self.server.content_encoding)
        self.end_headers()
        self.wfile.write(self.server.body)


class ClosingHandler(CompletionHandler):
    """Closes the connection after one response, without a `connection: close` header."""

    def do_POST(self):
        super().do_POST()
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)
        self.server.connection_closed.set()


class SocksHandler(CompletionHandler):
    """Accepts a SOCKS5 handshake for a host name, then answers as that host."""

    def handle(self):
        _, method_count = self.rfile.read(2)
        self.rfile.read(method_count)
        self.wfile.write(b"\x05\x00")
        host_length = self.rfile.read(5)[-1]
        self.destination_host = self.rfile.read(host_length).decode()
        self.rfile.read(2)  # the port
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.authority = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.authority}/v1"
        self.requests = []
        self.body = COMPLETION
        self.content_encoding = "identity"
        self.connection_closed = threading.Event()


@contextmanager
def start_server(handler=CompletionHandler, ssl_context=None):
    with LoopbackServer(handler) as server:
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_with_backend(base_url, transport, scenario=lambda backend: backend.complete(REQUEST)):
    async def run_and_close():
        backend = OpenAI("m", base_url, transport=transport)
        try:
            return await scenario(backend)
        finally:
            await backend.aclose()

    return asyncio.run(run_and_close())


@pytest.fixture(params=["httpx", "aiohttp"])
def transport(request):
    return request.param


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def test_respx_intercepts_the_default_transport(cli):
    write_task()
    with respx.mock:
        route = respx.post("http://model.test/v1/chat/completions").respond(content=COMPLETION)
        assert cli(RUN).json["correct"] == 1
        assert route.call_count == 1


def test_pytest_httpx_intercepts_the_default_transport(cli, httpx_mock):
    write_task()
    httpx_mock.add_response(url="http://model.test/v1/chat/completions", content=COMPLETION)
    assert cli(RUN).json["correct"] == 1
    assert json.loads(httpx_mock.get_request().content)["model"] == "m"


def test_each_concurrent_request_reuses_one_connection(transport):
    async def send_three_rounds(backend):
        for _ in range(3):
            await asyncio.gather(*[backend.complete(REQUEST) for _ in range(4)])

    with start_server() as server:
        run_with_backend(server.url, transport, send_three_rounds)
    assert len(server.requests) == 12
    assert len({request.client_address for request in server.requests}) == 4


def test_connection_closed_by_the_server_is_not_reused(transport):
    async def send_after_close(backend):
        await backend.complete(REQUEST)
        server.connection_closed.wait()
        await asyncio.sleep(0.001)  # the event loop polls the socket once
        return await backend.complete(REQUEST)

    with start_server(ClosingHandler) as server:
        assert run_with_backend(server.url, transport, send_after_close).text == "4"


@pytest.mark.parametrize(("transport", "connection_count"), [("httpx", 2), ("aiohttp", 1)])
def test_stream_is_read_and_httpx_then_closes_a_plain_connection(transport, connection_count):
    async def stream_twice(backend):
        backend.stream = True
        return [(await backend.complete(REQUEST)).text for _ in range(2)]

    with start_server() as server:
        server.body = encode_events(ChatFormat().build_events(Turn("42")))
        assert run_with_backend(server.url, transport, stream_twice) == ["42", "42"]
    assert len({request.client_address for request in server.requests}) == connection_count


def test_tcp_keep_alive_is_enabled(transport, monkeypatch):
    options = []

    def record_option(self, *option):
        options.append(option)
        super(socket.socket, self).setsockopt(*option)

    monkeypatch.setattr(socket.socket, "setsockopt", record_option)
    with start_server() as server:
        run_with_backend(server.url, transport)
    assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in options


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_compressed_response_is_decoded(transport, encoding, compress):
    with start_server() as server:
        server.content_encoding = encoding
        server.body = compress(COMPLETION)
        assert run_with_backend(server.url, transport).text == "4"


def test_size_limit_applies_to_decoded_bytes(transport, monkeypatch):
    monkeypatch.setattr("harness.backends.http.transport.MAX_BODY_BYTES", 2**20)
    with start_server() as server:
        server.content_encoding = "gzip"
        server.body = gzip.compress(b" " * 2**20 + COMPLETION)
        with pytest.raises(harness.Transient, match="limit of 1 MB"):
            run_with_backend(server.url, transport)


def test_corrupt_gzip_is_transient(transport):
    with start_server() as server:
        server.content_encoding = "gzip"
        with pytest.raises(harness.Transient, match="transfer failed"):
            run_with_backend(server.url, transport)


def test_http_proxy_is_used_with_its_credentials(transport, monkeypatch):
    with start_server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://user:password@{proxy.authority}")
        run_with_backend("http://model.test/v1", transport)
    (request,) = proxy.requests
    assert request.path == "http://model.test/v1/chat/completions"
    assert request.headers["proxy-authorization"] == "Basic dXNlcjpwYXNzd29yZA=="


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_socks_proxy_is_used(monkeypatch, scheme):
    with start_server(SocksHandler) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.authority}")
        assert run_with_backend("http://model.test/v1", "httpx").text == "4"
    assert proxy.requests[0].destination_host == "model.test"


@pytest.mark.parametrize(
    ("scheme", "transport", "expected_message"),
    [
        ("socks5", "httpx", "'socks' extra"),
        ("socks5", "aiohttp", "--transport httpx"),
        ("socks4", "httpx", "ALL_PROXY must be"),
    ],
)
def test_unusable_proxy_is_an_input_error(monkeypatch, scheme, transport, expected_message):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://user:password@proxy.test")
    with pytest.raises(harness.InputError, match=expected_message) as raised:
        OpenAI("m", "http://model.test/v1", transport=transport)
    assert "password" not in str(raised.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to create a certificate")
def test_https_requires_a_trusted_certificate(transport, monkeypatch):
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
    command = f"openssl req -x509 {subject} {key} -out certificate"
    subprocess.run(command.split(), check=True, capture_output=True)
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ssl_context.load_cert_chain("certificate", "key")
    with start_server(ssl_context=ssl_context) as server:
        url = f"https://{server.authority}/v1"
        with pytest.raises(harness.Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            run_with_backend(url, transport)
        monkeypatch.setenv("SSL_CERT_FILE", "certificate")
        assert run_with_backend(url, transport).text == "4"


@pytest.mark.integration
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
def test_low_open_file_limit_fails_no_call():
    call_count = 60
    barrier = threading.Barrier(call_count, timeout=60)

    class BarrierHandler(CompletionHandler):
        def do_POST(self):
            barrier.wait()
            super().do_POST()

    write_task()
    with start_server(BarrierHandler) as server:
        arguments = RUN.replace("http://model.test/v1", server.url).split()
        arguments += f"-n {call_count} --concurrency {call_count} --retries 0".split()
        command = ["sh", "-c", 'ulimit -Sn 32 && exec "$@"', "sh", *HARNESS, *arguments]
        summary = json.loads(subprocess.check_output(command))
    assert summary["samples"]["voted"] == call_count
