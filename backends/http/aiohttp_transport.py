"""The transport of `--transport aiohttp`, which takes less CPU time per call than httpx."""

import socket
from collections.abc import Mapping
from typing import Any

import httpx

from harness import InputError, import_extra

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


class AiohttpTransport:
    def __init__(self, base_url: httpx.URL) -> None:
        self._aiohttp = import_extra("aiohttp", "aiohttp")
        self._ssl_context = create_ssl_context(base_url)
        self._proxy = find_proxy(base_url)
        if self._proxy and self._proxy.url.scheme.startswith("socks"):
            raise InputError("--transport aiohttp can't use a SOCKS proxy. Use --transport httpx")
        self._session: Any = None  # created by the first request, inside the event loop

    async def send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        content: bytes,
        read_stream: StreamReader | None = None,
    ) -> Response:
        aiohttp = self._aiohttp
        if self._session is None:
            self._session = self._create_session()
        try:
            async with self._session.request(
                method, str(url), headers=headers, data=content or None, allow_redirects=False
            ) as response:
                response_headers = {name.lower(): value for name, value in response.headers.items()}
                chunks = response.content.iter_any()
                return await read_response(response.status, response_headers, chunks, read_stream)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise build_connect_error(url, self._proxy, error) from None
        except aiohttp.ClientHttpProxyError as error:
            # str(error) contains the proxy's URL, which can contain a password.
            cause = ConnectionError(f"{error.status} {error.message}")
            raise build_connect_error(url, self._proxy, cause) from None
        except (aiohttp.ClientError, OSError) as error:
            raise build_transfer_error(error) from None

    def _create_session(self) -> Any:
        aiohttp = self._aiohttp
        connector = aiohttp.TCPConnector(
            limit=0,
            ssl=self._ssl_context,
            keepalive_timeout=IDLE_TIMEOUT_SECONDS,
            socket_factory=_create_socket,
        )
        return aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_format_proxy_url(self._proxy) if self._proxy else None,
        )

    async def aclose(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None


def _create_socket(address_info: tuple[int, int, int, str, Any]) -> socket.socket:
    family, socket_type, protocol, _, _ = address_info
    new_socket = socket.socket(family, socket_type, protocol)
    for option in SOCKET_OPTIONS:
        new_socket.setsockopt(*option)
    return new_socket


def _format_proxy_url(proxy: httpx.Proxy) -> str:
    if proxy.auth is None:
        return str(proxy.url)
    username, password = proxy.auth
    return str(proxy.url.copy_with(username=username, password=password))
