"""The default transport, on httpx's public API so that respx and pytest-httpx intercept it."""

from collections.abc import AsyncIterable, Mapping

import httpx

from harness import import_extra

from .transport import (
    CONNECT_TIMEOUT_SECONDS,
    IDLE_TIMEOUT_SECONDS,
    SOCKET_OPTIONS,
    Response,
    StreamReader,
    build_connect_error,
    build_transfer_error,
    create_ssl_context,
    find_proxy,
    read_response,
)

_EXTENSIONS = {"timeout": httpx.Timeout(None, connect=CONNECT_TIMEOUT_SECONDS).as_dict()}
_SINGLE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=IDLE_TIMEOUT_SECONDS)
_CONNECT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class HttpxTransport:
    """Keeps one single-connection `httpx.AsyncHTTPTransport` for each concurrent request.

    A shared connection pool takes time quadratic in its size, and `httpx.AsyncClient` adds CPU
    time for cookies, redirects and authentication, none of which is used here.
    """

    def __init__(self, base_url: httpx.URL) -> None:
        self._host = base_url.netloc.decode()
        self._ssl_context = create_ssl_context(base_url)
        self._idle_connections: list[httpx.AsyncHTTPTransport] = []
        self._connect_errors: tuple[type[Exception], ...] = _CONNECT_ERRORS
        self._proxy = find_proxy(base_url)
        if self._proxy and self._proxy.url.scheme == "https":
            self._proxy.ssl_context = create_ssl_context(self._proxy.url)
        if self._proxy and self._proxy.url.scheme.startswith("socks"):
            # httpx does not wrap the errors of the SOCKS handshake.
            self._connect_errors += (import_extra("socksio", "socks").SOCKSError,)

    async def send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        content: bytes,
        read_stream: StreamReader | None = None,
    ) -> Response:
        if read_stream and url.scheme == "http":
            # llama.cpp closes a connection after a stream without announcing it, which can fail
            # the next call. A new connection is cheap without TLS.
            headers = {"connection": "close", **headers}
        # With `stream` in place of `content`, httpx does not rebuild the headers.
        request = httpx.Request(
            method,
            url,
            headers={"host": self._host, **headers, "content-length": str(len(content))},
            stream=httpx.ByteStream(content),
            extensions=_EXTENSIONS,
        )
        connection = self._acquire_connection()
        try:
            response = await connection.handle_async_request(request)
            try:
                response_headers = dict(response.headers.items())
                chunks = _iter_content(response, "content-encoding" in response_headers)
                return await read_response(
                    response.status_code, response_headers, chunks, read_stream
                )
            finally:
                await response.aclose()
        except self._connect_errors as error:
            raise build_connect_error(url, self._proxy, error) from None
        except (httpx.HTTPError, OSError) as error:
            raise build_transfer_error(error) from None
        finally:
            self._idle_connections.append(connection)

    def _acquire_connection(self) -> httpx.AsyncHTTPTransport:
        if self._idle_connections:
            return self._idle_connections.pop()
        return httpx.AsyncHTTPTransport(
            verify=self._ssl_context,
            limits=_SINGLE_CONNECTION,
            proxy=self._proxy,
            socket_options=SOCKET_OPTIONS,
        )

    async def aclose(self) -> None:
        while self._idle_connections:
            await self._idle_connections.pop().aclose()


def _iter_content(response: httpx.Response, is_compressed: bool) -> AsyncIterable[bytes]:
    """Iterate over the body, without the CPU time of httpx's decoders unless it needs them."""
    if is_compressed or not isinstance(response.stream, httpx.AsyncByteStream):
        return response.aiter_bytes()
    return response.stream
