"""Restricts the viewer to its own user and origin."""

from http import HTTPStatus
from secrets import compare_digest, token_urlsafe

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from harness.viewer.templating import build_content_security_policy

LOOPBACK_ADDRESS = "127.0.0.1"
_TOKEN_BYTE_COUNT = 24


class AccessPolicy:
    """Requires the token and a loopback `Host`, and rejects any other site's `Origin`.

    The token is a parameter of every URL. It is not a cookie, because a browser sends a cookie
    to every port of a host.

    Attributes:
        url: The address of the first page, with the token.
        launch_url: An address that redirects to `url` once. The browser is started with this
            one, because other users of a computer can read a process's arguments.
    """

    def __init__(self, port: int) -> None:
        self._token = token_urlsafe(_TOKEN_BYTE_COUNT)
        self._launch_token: str | None = token_urlsafe(_TOKEN_BYTE_COUNT)
        self._allowed_hosts = (f"{LOOPBACK_ADDRESS}:{port}", f"localhost:{port}")
        self.url = f"http://{LOOPBACK_ADDRESS}:{port}/?token={self._token}"
        self.launch_url = f"http://{LOOPBACK_ADDRESS}:{port}/?launch={self._launch_token}"
        self._response_headers = {
            "Content-Security-Policy": build_content_security_policy("viewer.js")
            + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Pass on an allowed request, and add the security headers to every response."""
        response = self._intercept_request(request) or await call_next(request)
        response.headers.update(self._response_headers)
        return response

    def _intercept_request(self, request: Request) -> Response | None:
        host = request.headers.get("host")
        if host not in self._allowed_hosts:
            return _build_refusal(f"the Host header must be {' or '.join(self._allowed_hosts)}")
        own_origin = f"http://{host}"
        if request.headers.get("origin", own_origin) != own_origin:
            return _build_refusal(f"the Origin header must be {own_origin}")
        if _is_matching_secret(request.query_params.get("launch", ""), self._launch_token):
            self._launch_token = None
            return RedirectResponse(self.url)
        if not _is_matching_secret(request.query_params.get("token", ""), self._token):
            return _build_refusal("open the address that `harness view` printed, with its token")
        return None


def _is_matching_secret(value: str, secret: str | None) -> bool:
    return secret is not None and compare_digest(value.encode(), secret.encode())


def _build_refusal(reason: str) -> Response:
    return PlainTextResponse(f"Forbidden: {reason}", HTTPStatus.FORBIDDEN)
