"""The base class of the HTTP backends: it sends a request and interprets the response."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx

from harness import (
    Adjusted,
    BackendError,
    Blocked,
    Capability,
    ContextExceeded,
    InputError,
    Refused,
    Rejected,
    Reply,
    Request,
    Transient,
    Usage,
    merge_dicts,
)

from ..tool_calls import check_tool_results
from .aiohttp_transport import AiohttpTransport
from .batch_api import BatchApi
from .errors import ErrorResponse, find_error
from .finish_reasons import FinishCategory, classify_finish_reason, is_truncation
from .httpx_transport import HttpxTransport
from .images import ImageLimits, check_images
from .json_body import MALFORMED_BODY_ERRORS, parse_json_body, remove_unset_fields
from .rate_limits import parse_limits
from .server import Server, Vendor
from .streaming import StreamAssembler
from .transport import Transport, raise_open_file_limit

_TRANSPORTS: dict[str, Callable[[httpx.URL], Transport]] = {
    "httpx": HttpxTransport,
    "aiohttp": AiohttpTransport,
}
_STREAM_REQUIRED_PATTERN = re.compile(
    r"only supports? stream|stream\w*\W+(is required|must be (set to )?\W?true)", re.IGNORECASE
)


class _Attempt(NamedTuple):
    """What one request contained, which decides whether an adjustment can resolve its error."""

    url: httpx.URL
    body: dict[str, Any]
    parse_reply: Callable[[Any], Reply]
    refused_fields: frozenset[str]  # those known when it was sent
    choice_count: int
    is_streamed: bool


class HttpBackend(ABC):
    """A backend for a JSON API. A subclass sets `vendor` and translates the wire format.

    Args:
        model: The provider's name for the model.
        base_url: The server's address. The default is the vendor's.
        api_key_env: The environment variable that holds the key.
        headers: Additional request headers.
        extra_body: Additional request fields, merged into nested objects key by key.
        transport: "httpx" or "aiohttp".
        stream: Whether to stream every reply. Otherwise only those that the server requires.

    Raises:
        InputError: A setting is invalid, or a required key is not set.
    """

    vendor: Vendor
    image_limits: ImageLimits
    assembler_type: type[StreamAssembler]
    capabilities = frozenset({Capability.IMAGES, Capability.TOOLS, Capability.STRUCTURED_OUTPUT})
    # Setting these would bypass the usage records or the budget, or make all samples identical.
    # A dot separates the names of nested fields.
    reserved_fields: tuple[str, ...] = (
        "model",
        "messages",
        "n",
        "stream",
        "seed",
        "max_tokens",
        "max_completion_tokens",
    )
    optional_fields: tuple[str, ...] = ()  # added by the backend, and omitted if refused
    choice_count_field: str | None = None  # requests several completions
    max_tokens: int | None = None  # the output limit of a request that has none

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        api_key_env: str | None = None,
        headers: dict[str, str] | None = None,
        extra_body: dict[str, Any] | None = None,
        transport: str = "httpx",
        stream: bool = False,
    ) -> None:
        self.model = model
        self.stream = stream
        self.extra_body = extra_body or {}
        for field in self.reserved_fields:
            if _has_field(self.extra_body, field):
                raise InputError(f"--extra-body can't set {field}: the harness's own flags do")
        self.server = Server(self.vendor, base_url, api_key_env, headers or {}, self.extra_body)
        self.address = self.server.address
        self.sends_credentials = self.server.sends_credentials
        self.refused_fields: frozenset[str] = frozenset()
        self._url = self.build_url(is_streamed=False)
        self._stream_url = self.build_url(is_streamed=True)
        self._transport = _TRANSPORTS[transport](self._url)
        self.batch_api = BatchApi(self.server, self._transport)
        raise_open_file_limit()

    @abstractmethod
    def build_request_fields(self, request: Request) -> dict[str, Any]:
        """Return the wire format's fields for `request`. A field that is None is not sent."""

    @abstractmethod
    def parse_reply(self, body: Any) -> Reply:
        """Return the model's output in a 200 response, without usage.

        Raises:
            BackendError: The body reports a refusal or a fault.
        """

    @abstractmethod
    def parse_usage(self, body: Any) -> Usage | None:
        """Return the billed usage. None or a lookup or validation error means it is unknown."""

    def check_request(self, request: Request) -> None:
        """Raise `InputError` if the provider is certain to refuse `request`."""
        check_images(request, self.image_limits)
        check_tool_results(request)

    def build_url(self, is_streamed: bool) -> httpx.URL:
        return self.server.build_url(self.vendor.path)

    def build_stream_fields(self) -> dict[str, Any]:
        """Return the fields that request a stream."""
        return {"stream": True}

    def should_stream(self, request: Request) -> bool:
        return self.stream

    def get_choice_count(self, request: Request) -> int:
        """Return the number of completions to request at once."""
        if not self.choice_count_field or self.choice_count_field in self.refused_fields:
            return 1
        return request.completion_count

    def describe_adjustment(self, field: str, error_description: str) -> str | None:
        """Return the warning to record if the error is about the optional `field`, else None."""
        if re.search(rf"\b{field}\b", error_description):
            return f"the server refuses `{field}`, so later calls omit it"
        return None

    def build_request_body(self, request: Request, is_streamed: bool = False) -> dict[str, Any]:
        body = remove_unset_fields(self.build_request_fields(request))
        if is_streamed:
            body |= self.build_stream_fields()
        return merge_dicts(body, self.extra_body) if self.extra_body else body

    async def complete(self, request: Request) -> Reply:
        is_streamed = self.should_stream(request)
        body = self.build_request_body(request, is_streamed)
        url = self._stream_url if is_streamed else self._url
        choice_count = self.get_choice_count(request)
        reply = await self._fetch_reply(
            _Attempt(url, body, self.parse_reply, self.refused_fields, choice_count, is_streamed)
        )
        max_tokens = request.max_tokens or self.max_tokens
        if choice_count == 1 and _is_silently_truncated(reply, max_tokens):
            reply.truncated = True
        return reply

    async def post_fields(
        self, path: str, fields: dict[str, Any], parse_reply: Callable[[Any], Reply]
    ) -> Reply:
        """Call another endpoint of the server, without streaming and without optional fields."""
        url = self.server.build_url(path)
        body = merge_dicts(fields, self.extra_body)
        refused_fields = frozenset(self.optional_fields)
        return await self._fetch_reply(
            _Attempt(url, body, parse_reply, refused_fields, choice_count=1, is_streamed=False)
        )

    async def aclose(self) -> None:
        await self._transport.aclose()

    def parse_batch_line(self, status_code: int | None, body: Any) -> Reply | BackendError:
        """Return the result of one request of a batch. `status_code` is None if it has none."""
        result = self._parse_response(status_code, body, headers={})
        if isinstance(result, BackendError) and status_code != HTTPStatus.OK:
            result.usage = Usage()  # providers do not bill a batch's failed requests
        if isinstance(result, Rejected):
            result.should_retry = False  # each attempt can take a day
        return result

    async def _fetch_reply(self, attempt: _Attempt) -> Reply:
        try:
            result = await self._send_request(attempt)
        except BackendError as error:
            raise self.server.redact_error(error) from None
        if isinstance(result, BackendError):
            raise result
        return result

    async def _send_request(self, attempt: _Attempt) -> Reply | BackendError:
        content = json.dumps(attempt.body).encode()
        assembler = self.assembler_type() if attempt.is_streamed else None
        read_stream = assembler.read_events if assembler else None
        response = await self._transport.send(
            "POST", attempt.url, self.server.headers, content, read_stream
        )
        if assembler and assembler.is_started:
            body = assembler.get_body()
        else:
            body = parse_json_body(response.content)
        result = self._parse_response(response.status_code, body, response.headers, attempt)
        if assembler and isinstance(result, Reply):
            result.first_token_seconds = assembler.first_token_seconds
        return result

    def _parse_response(
        self,
        status_code: int | None,
        body: Any,
        headers: Mapping[str, str],
        attempt: _Attempt | None = None,
    ) -> Reply | BackendError:
        limits = parse_limits(headers)
        try:
            usage = self.parse_usage(body)
        except MALFORMED_BODY_ERRORS:
            usage = None
        try:
            if status_code != HTTPStatus.OK or find_error(body):
                raise self._build_error(ErrorResponse(status_code, body, headers), attempt)
            parse_reply = attempt.parse_reply if attempt else self.parse_reply
            reply = self._build_reply(body, usage, parse_reply)
        except BackendError as error:
            error.usage = usage or error.usage
            error.limits = error.limits or limits
            return self.server.redact_error(error)
        if limits:
            reply.limits = limits
        return reply

    def _build_reply(
        self, body: Any, usage: Usage | None, parse_reply: Callable[[Any], Reply]
    ) -> Reply:
        try:
            reply = parse_reply(body)
        except MALFORMED_BODY_ERRORS:
            problem = "is not JSON" if isinstance(body, str) else "has an unexpected shape"
            raise Transient(f"the server's response {problem}: {body}") from None
        for completion in (reply, *(reply.other_completions or ())):
            if is_truncation(completion.finish_reason):
                completion.truncated = True
            self.server.redact_reply(completion)
        has_output = reply.text or reply.reasoning or reply.tool_calls or reply.truncated
        if usage and not (usage.output or has_output or reply.log_likelihoods):
            raise Transient("the server's response has no content and no output tokens")
        # A proxy that does not count tokens reports zeros, which means unknown.
        if usage and (usage.input or usage.output):
            reply.usage = usage
        return reply

    def _build_error(self, response: ErrorResponse, attempt: _Attempt | None) -> BackendError:
        """Return `Adjusted` if a changed request can succeed, else the error's classification.

        `attempt` is None for a request of a batch.
        """
        error = response.to_backend_error(self.server.key_hint)
        if not response.is_validation_error:
            return error
        warning = (
            self._enable_streaming(response, attempt)
            or self._disable_optional_field(response, attempt)
            or self._disable_choice_count(response, attempt, error)
        )
        return Adjusted(warning, Usage()) if warning else error

    def _enable_streaming(self, response: ErrorResponse, attempt: _Attempt | None) -> str | None:
        if not attempt or attempt.is_streamed:
            return None
        if not _STREAM_REQUIRED_PATTERN.search(response.description):
            return None
        self.stream = True
        return "the server requires streaming, so later calls are streamed"

    def _disable_optional_field(
        self, response: ErrorResponse, attempt: _Attempt | None
    ) -> str | None:
        for field in self.optional_fields:
            warning = self.describe_adjustment(field, response.description)
            if warning and (attempt is None or _is_added_field(field, attempt)):
                self.refused_fields |= {field}
                return warning
        return None

    def _disable_choice_count(
        self, response: ErrorResponse, attempt: _Attempt | None, error: BackendError
    ) -> str | None:
        field = self.choice_count_field
        if attempt:
            # Servers word this error in too many ways, so any unexplained one counts.
            is_about_prompt = type(error) in (Refused, ContextExceeded, Blocked)
            is_refused = attempt.choice_count > 1 and not is_about_prompt
        else:
            is_refused = response.parameter == field
        if not (field and is_refused):
            return None
        self.refused_fields |= {field}
        return f"the server refuses `{field}`, so later calls request one completion each"


def _has_field(body: Any, dotted_name: str) -> bool:
    name, _, nested_name = dotted_name.partition(".")
    if not isinstance(body, dict) or name not in body:
        return False
    return not nested_name or _has_field(body[name], nested_name)


def _is_added_field(field: str, attempt: _Attempt) -> bool:
    """Whether the backend added the optional `field`, at any depth, to the attempt's body."""
    return field not in attempt.refused_fields and f'"{field}":' in json.dumps(attempt.body)


def _is_silently_truncated(reply: Reply, max_tokens: int | None) -> bool:
    """Whether `reply` has `max_tokens` output tokens and a missing or unknown finish reason."""
    if not (max_tokens and reply.usage and reply.usage.output >= max_tokens):
        return False
    return classify_finish_reason(reply.finish_reason) is FinishCategory.UNKNOWN
