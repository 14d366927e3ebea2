"""The transport interface, and the connection settings that every transport uses."""

import os
import socket
import ssl
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple, Protocol

import httpx

from harness import InputError, Transient, Unreachable, Usage

CONNECT_TIMEOUT_SECONDS = 5.0  # the client applies --timeout to the rest of the call
IDLE_TIMEOUT_SECONDS = 4.0  # many servers close an idle connection after 5 s
MAX_BODY_BYTES = 512 * 2**20  # the results of a whole batch arrive in one response

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_OPEN_FILE_LIMIT = 10_240  # above the highest --concurrency, and the maximum on macOS

# A connection carries no data while a model reasons, and NAT gateways drop idle connections.
# TCP_KEEPALIVE is the macOS name of TCP_KEEPIDLE.
_KEEP_ALIVE_SETTINGS = {
    "TCP_KEEPIDLE": 60,
    "TCP_KEEPALIVE": 60,
    "TCP_KEEPINTVL": 15,
    "TCP_KEEPCNT": 4,
}
SOCKET_OPTIONS = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in _KEEP_ALIVE_SETTINGS.items()
    if hasattr(socket, name)
]


type StreamReader = Callable[[AsyncIterable[bytes]], Awaitable[None]]


class Response(NamedTuple):
    status_code: int
    headers: Mapping[str, str]  # names are lower case
    content: bytes  # decompressed, or empty if a `StreamReader` consumed it


class Transport(Protocol):
    """Sends HTTP requests to one origin. It never retries and never follows a redirect."""

    async def send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        content: bytes,
        read_stream: StreamReader | None = None,
    ) -> Response:
        """Send one request and read the whole response, with `read_stream` if it is a stream.

        Raises:
            Unreachable: No connection was established.
            Transient: The connection failed later, or the body exceeds `MAX_BODY_BYTES`.
        """

    async def aclose(self) -> None:
        """Close all idle connections."""


def create_ssl_context(url: httpx.URL) -> ssl.SSLContext:
    """Create the context for all connections to `url`. Only HTTPS loads CA certificates (slow)."""
    if url.scheme == "https":
        return httpx.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def find_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy that the environment sets for `url`, or None for a direct connection."""
    if url.host in _LOOPBACK_HOSTS:
        return None
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    key = url.scheme if url.scheme in proxies else "all"
    address = proxies.get(key)
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    try:
        return httpx.Proxy(address if "://" in address else f"http://{address}")
    except ValueError, httpx.InvalidURL:
        # The value is omitted because it can contain a password.
        raise InputError(
            f"{key.upper()}_PROXY must be an http://, https://, socks5:// or socks5h:// URL"
        ) from None


def raise_open_file_limit() -> None:
    """Raise the soft limit on open files, which is often below the number of connections."""
    if sys.platform == "win32":
        return
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = _OPEN_FILE_LIMIT
    if hard_limit != resource.RLIM_INFINITY:
        new_limit = min(new_limit, hard_limit)
    if 0 <= soft_limit < new_limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))


async def read_response(
    status_code: int,
    headers: Mapping[str, str],
    chunks: AsyncIterable[bytes],
    read_stream: StreamReader | None,
) -> Response:
    """Read the decompressed `chunks` of a response, up to `MAX_BODY_BYTES`."""
    # An error is never streamed, and some servers ignore the request for a stream.
    is_json = "json" in headers.get("content-type", "")
    if read_stream and status_code == HTTPStatus.OK and not is_json:
        await read_stream(_limit_size(chunks))
        return Response(status_code, headers, b"")
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        _check_body_size(len(content))
    return Response(status_code, headers, bytes(content))


async def _limit_size(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    byte_count = 0
    async for chunk in chunks:
        byte_count += len(chunk)
        _check_body_size(byte_count)
        yield chunk


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise Transient(f"the response body exceeds the limit of {MAX_BODY_BYTES >> 20} MB")


def build_connect_error(url: httpx.URL, proxy: httpx.Proxy | None, cause: Exception) -> Unreachable:
    destination = f"{url.scheme}://{url.netloc.decode()}"
    if proxy:
        destination += f" through the proxy {proxy.url.netloc.decode()}"
    reason = str(cause) or f"no connection within {CONNECT_TIMEOUT_SECONDS:g} s"
    message = f"can't connect to {destination} ({reason}). Check that the server is running"
    return Unreachable(message, Usage())


def build_transfer_error(cause: Exception) -> Transient:
    return Transient(f"the HTTP transfer failed ({type(cause).__name__}: {cause})")
