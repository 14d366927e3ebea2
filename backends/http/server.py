"""The address that requests go to, the credentials sent with them, and their redaction."""

import os
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx

from harness import BackendError, InputError, Redactor, Reply, find_secrets, is_secret_name

_MAX_ERROR_LENGTH = 600  # characters
_MAX_PORT = 65_535
_MIN_KEY_LENGTH = 16  # a longer value of --api-key-env can be a key, unless it is upper case
_OUTPUT_FIELDS = ("text", "reasoning", "tool_calls", "provider_data")
_DEFAULT_HEADERS = {
    "content-type": "application/json",
    "user-agent": "harness",
    "accept-encoding": "identity",
}


class Vendor(NamedTuple):
    """The defaults of one provider's API.

    Attributes:
        base_url: The vendor's own address.
        path: The path of the completion endpoint, relative to the base URL.
        variable_prefix: The prefix of the `_API_KEY` and `_BASE_URL` environment variables.
        key_header: The header that carries the key.
        key_format: The format of that header's value.
        headers: Headers that every request needs.
        requires_key: Whether the vendor's own address refuses requests without a key.
    """

    base_url: str
    path: str
    variable_prefix: str
    key_header: str = "authorization"
    key_format: str = "Bearer {}"
    headers: Mapping[str, str] = {}
    requires_key: bool = True


class Server:
    """The server that a backend calls.

    Attributes:
        address: The base URL, without credentials and query.
        is_vendor: Whether `address` is the vendor's own.
        headers: The headers of every request, with lower-case names.
        key_hint: What to tell the user when the server refuses the credentials.
        sends_credentials: Whether requests carry a key, URL credentials or a user's header.
        redactor: Removes the credentials from replies and errors.

    Raises:
        InputError: `base_url` or a header is malformed, or a required key is not set.
    """

    def __init__(
        self,
        vendor: Vendor,
        base_url: str | None,
        key_variable: str | None,
        headers: Mapping[str, str],
        extra_body: Mapping[str, Any],
    ) -> None:
        environment_url = os.environ.get(f"{vendor.variable_prefix}_BASE_URL")
        url = _parse_base_url(base_url or environment_url or vendor.base_url, vendor)
        self._base_url = url.copy_with(userinfo=b"")
        self.address = str(self._base_url.copy_with(query=None)).rstrip("/")
        self.is_vendor = self.address == vendor.base_url

        # A vendor's key goes only to that vendor, or to the address in its own variable.
        is_environment_url = environment_url and _parse_base_url(environment_url, vendor) == url
        is_key_required = bool(key_variable) or (
            self.is_vendor and vendor.requires_key and not headers
        )
        if not key_variable and (self.is_vendor or is_environment_url):
            key_variable = f"{vendor.variable_prefix}_API_KEY"
        key = _read_key(key_variable, is_key_required) if key_variable else ""
        self.key_hint = f"check {key_variable}" if key else "no key was sent; give --api-key-env"
        self.sends_credentials = bool(key or url.userinfo or headers)
        self.headers = _build_headers(vendor, url, key, headers)
        self.redactor = _build_redactor(url, key, headers, extra_body)

    def build_url(self, path: str, **query: str) -> httpx.URL:
        url = self._base_url.copy_with(path=self._base_url.path.rstrip("/") + path)
        return url.copy_merge_params(query) if query else url

    def redact_error(self, error: BackendError) -> BackendError:
        """Reduce the message of `error` to one bounded line without secrets, in place."""
        message = self.redactor.redact_error(str(error))[:_MAX_ERROR_LENGTH]
        error.args = (" ".join(message.split()),)
        return error

    def redact_reply(self, reply: Reply) -> None:
        """Remove the credentials from the model's output in `reply`, in place."""
        for field in _OUTPUT_FIELDS:
            value = getattr(reply, field)
            if value and (redacted_value := self._redact_strings(value)) != value:
                setattr(reply, field, redacted_value)

    def _redact_strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._redact_strings(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redact_strings(item) for item in value]
        return self.redactor.redact_reply(value) if isinstance(value, str) else value


def _parse_base_url(text: str, vendor: Vendor) -> httpx.URL:
    """Parse `text`, and remove any part of the endpoint's path that the user included."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > _MAX_PORT:
        raise InputError("the base URL must look like http://localhost:8000/v1 or https://...")
    endpoint_parent = vendor.path.rpartition("/")[0]
    path = url.path.rstrip("/").removesuffix(vendor.path).removesuffix(endpoint_parent)
    return url.copy_with(path=path or "/")


def _read_key(variable: str, is_required: bool) -> str:
    key = os.environ.get(variable, "").strip()
    if key or not is_required:
        return key
    # The user may have passed the key itself, which must not be printed.
    is_name = variable.isidentifier() and (variable.isupper() or len(variable) < _MIN_KEY_LENGTH)
    name = variable if is_name else "that --api-key-env names (give its name, not the key)"
    raise InputError(f"no key: set the environment variable {name}")


def _build_headers(
    vendor: Vendor, url: httpx.URL, key: str, user_headers: Mapping[str, str]
) -> dict[str, str]:
    headers = {**_DEFAULT_HEADERS, **vendor.headers}
    if url.userinfo:
        headers["authorization"] = f"Basic {_encode_userinfo(url)}"
    if key:
        headers[vendor.key_header] = vendor.key_format.format(key)
    for name, value in user_headers.items():
        headers[name.lower()] = value.strip()
    for name, value in headers.items():
        text = name + value
        if " " in name or not text.isascii() or not text.isprintable():
            raise InputError(f"the header {name!r} has a character that HTTP does not allow")
    return headers


def _build_redactor(
    url: httpx.URL, key: str, headers: Mapping[str, str], extra_body: Mapping[str, Any]
) -> Redactor:
    credentials = [key, *find_secrets(extra_body)]
    for values in (headers, url.params):
        credentials += find_secrets(values)
        # Gateways authenticate by arbitrary names such as `X-Key`, whatever the value's format.
        credentials += [value for name, value in values.items() if is_secret_name(name)]
    if url.userinfo:
        credentials += [_encode_userinfo(url), url.password or url.username]
    query_values = [value for name, value in url.params.items() if name != "api-version"]
    return Redactor(credentials, private_values=[*headers.values(), *query_values])


def _encode_userinfo(url: httpx.URL) -> str:
    return b64encode(f"{url.username}:{url.password}".encode()).decode()
