"""Classifies the providers' error responses as the harness's error types."""

import json
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from harness import (
    BackendError,
    Blocked,
    ContextExceeded,
    Fatal,
    Limits,
    RateLimited,
    Refused,
    Rejected,
    Transient,
    Usage,
)

from .rate_limits import parse_delay, parse_limits

# The patterns are searched in the error object, serialized as lower-case JSON.
_TEMPORARY_QUOTA = re.compile("in_flight_budget|enqueued")
_BILLING = re.compile(
    "insufficient_quota|credit_balance_exhausted|usage_limit_exceeded|billing_not_active"
    "|spend_limit_(exceeded|reached)|credit balance is too low|you have reached your specified"
    "|billing_error|billing_hard_limit|budget (limit|has been) exceeded|key limit exceeded"
)
_DAILY_QUOTA = re.compile("perday")
_OVERSIZED_REQUEST = re.compile("request.too.large")
_TOKEN_RATE_LIMIT = re.compile(r"rate.limit|tokens.per.(min|day)|\btpm\b")
_ACCOUNT_TOKEN_LIMIT = re.compile('"token_limit_exceeded"')
_POLICY_CODE = re.compile(
    'content_policy_violation|"refusal"|prohibited_content|content filtering policy'
)
_POLICY_MESSAGE = re.compile(
    "content.?filter|content.(management.)?policy|usage.polic|responsibleaipolicy|invalid_prompt"
    "|moderation|flagged|guardrail|prompt.injection|output blocked|data_?inspection_?failed"
    "|content exists risk|safety (system|filter|reason|setting)"
)
_CONTEXT_OVERFLOW = re.compile(
    "context.(length|size|window|limit)|(prompt|input|string).(is.)?too.long"
    "|maximum (number of tokens|prompt length)|max(imum)?.model.len|reduce the length"
    r"|`inputs` tokens \+ `max_new_tokens`|range of input length|(request|payload).too.large"
)
_INVALID_KEY = re.compile(
    "api.key.(not.valid|invalid|expired)|authentication_error|invalid.api.key"
)
_MISSING_PERMISSION = re.compile(
    r"key\b|token|authenticat|authoriz|credential|permission|(have|no) access|region|country"
)
_FIREWALL = re.compile(r"firewall|\bwaf\b|blocked")
_INVALID_SETTING = re.compile(
    "unsupported.(parameter|value)|unknown (name|field|parameter)|unrecognized request"
    "|extra inputs are not permitted|model_not_found|not a valid model"
)
_RELAYED_ERROR = re.compile("provider returned (an )?error")  # OpenRouter keeps the upstream status
_UPSTREAM_FAULT = re.compile(
    f"{_RELAYED_ERROR.pattern}|provider_(unavailable|overloaded)|upstream"
    "|internal.(server.)?error|server_error|api_error|overloaded|time.?out|timed out"
    "|temporarily unavailable|try again later|batch_expired"
)
_OVERLOAD = re.compile("overloaded")
_RETRY_DELAY = re.compile(r'"retrydelay": "([\d.]+s)"')  # Gemini
_HTML_DOCUMENT = re.compile(r"\s*<")

# For an error without an HTTP status of its own: inside a 200 response, or in a batch's results.
_STATUS_BY_ERROR_NAME = {
    "rate_limit": HTTPStatus.TOO_MANY_REQUESTS,
    "invalid_request": HTTPStatus.BAD_REQUEST,
    "authentication": HTTPStatus.UNAUTHORIZED,
    "permission": HTTPStatus.FORBIDDEN,
    "not_found": HTTPStatus.NOT_FOUND,
}
# The model can have generated a reply behind a proxy that returns one of these statuses.
_POSSIBLY_BILLED_STATUSES = (200, 408, 502, 504, 524)
# Timeout, conflict, failed dependency, too early, Groq's flex capacity, request cancelled.
_TRANSIENT_CLIENT_STATUSES = (408, 409, 424, 425, 498, 499)
_OVERLOAD_STATUSES = (503, 529)
_WRONG_ADDRESS_STATUSES = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_ACCESS_DENIED_STATUSES = (HTTPStatus.FORBIDDEN, HTTPStatus.UNAVAILABLE_FOR_LEGAL_REASONS)
# Fields that quote the prompt, whose words must not influence the classification.
_ECHO_FIELDS = ("input", "flagged_input", "failed_generation")


def find_error(body: Any) -> dict[str, Any] | None:
    """Return the error object of `body`, whether nested, nested twice, flat or in an array."""
    if isinstance(body, list):
        return find_error(body[0]) if body else None
    if not isinstance(body, dict):
        return None
    error = body.get("error")
    if isinstance(error, dict) and error:
        return error["error"] if isinstance(error.get("error"), dict) else error
    if error:
        return {"message": str(error)}
    if body.get("object") == "error" or body.get("type") == "error" or "detail" in body:
        return body
    return None


class ErrorResponse:
    """An error response, an error object inside a 200 response, or an error line of a batch.

    Args:
        status_code: The HTTP status, or None for a batch line that has none.
        body: The parsed JSON body, or the text of a body that is not JSON.
        headers: The response headers, with lower-case names.

    Attributes:
        parameter: The request field that the error names in `param`, or None.
        description: The error's `param` and message, without any quotation of the request.
    """

    def __init__(self, status_code: int | None, body: Any, headers: Mapping[str, str]) -> None:
        error = find_error(body) or {"message": str(body) or "the response body is empty"}
        detail = error.get("message") or error.get("detail") or json.dumps(error)
        self._message = f"HTTP {status_code}: {detail}" if status_code else str(detail)
        self._headers = headers
        self._is_possibly_billed = status_code in _POSSIBLY_BILLED_STATUSES
        self._is_html = isinstance(body, str) and bool(_HTML_DOCUMENT.match(body))

        # The text of a proxy's or firewall's HTML page says nothing about the API.
        error = {} if self._is_html else _remove_echoes(error)
        self.parameter = error.get("param")
        self.description = f"{self.parameter} {error.get('message') or error}"
        self._search_text = json.dumps(error).lower()
        if status_code is None:
            status_code = self._infer_status(error, default=HTTPStatus.BAD_REQUEST)
        elif status_code == HTTPStatus.OK:
            status_code = self._infer_status(error, default=HTTPStatus.INTERNAL_SERVER_ERROR)
        self._status_code = status_code

    @property
    def is_validation_error(self) -> bool:
        return self._status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_CONTENT)

    def to_backend_error(self, key_hint: str) -> BackendError:
        """Build the typed error. `key_hint` tells the user which key to check."""
        error_type, advice = self._classify(key_hint)
        forbids_retry = self._headers.get("x-should-retry") == "false"
        if forbids_retry and error_type in (Transient, RateLimited):
            error_type = Blocked
            advice = "the server says not to retry (x-should-retry: false)"
        message = f"{advice}. {self._message}" if advice else self._message
        usage = None if self._is_possibly_billed else Usage()
        error = error_type(message, usage, self._parse_limits())
        error.should_retry = not forbids_retry
        error.is_missing_data = isinstance(error, Rejected)  # its cause may be the account's
        error.is_overload = error_type is Transient and self._is_overload()
        return error

    def _classify(self, key_hint: str) -> tuple[type[BackendError], str]:
        """Return the error type, and advice for the user or an empty string."""
        status = self._status_code
        if self._contains(_TEMPORARY_QUOTA):
            return RateLimited, ""
        if status == HTTPStatus.PAYMENT_REQUIRED or self._contains(_BILLING):
            return Fatal, "the account is out of credit or over its spend limit"
        if self._is_over_account_limit():
            return Blocked, "the request exceeds a token limit of the account"
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            if self._contains(_DAILY_QUOTA):
                return Fatal, "the daily quota is exhausted"
            return RateLimited, ""
        if self._contains(_POLICY_CODE):
            return Refused, ""
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRANSIENT_CLIENT_STATUSES:
            return Transient, ""
        return self._classify_client_error(key_hint)

    def _classify_client_error(self, key_hint: str) -> tuple[type[BackendError], str]:
        status = self._status_code
        if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            return Fatal, "the proxy requires credentials: check HTTP_PROXY and HTTPS_PROXY"
        if self._is_authentication_error():
            return Fatal, f"the server refused the credentials: {key_hint}"
        if status in _WRONG_ADDRESS_STATUSES and self._contains(_RELAYED_ERROR):
            return Transient, ""
        if status < HTTPStatus.BAD_REQUEST or status in _WRONG_ADDRESS_STATUSES:
            return Fatal, "check --model, and --base-url (it often ends in /v1)"
        if self._contains(_CONTEXT_OVERFLOW):
            return ContextExceeded, ""
        if self._contains(_POLICY_MESSAGE):
            return Refused, ""
        if self._headers.get("x-should-retry") == "true":
            return Transient, ""
        if self._is_html or status in _ACCESS_DENIED_STATUSES:
            return Blocked, f"the request was blocked, possibly by a firewall ({key_hint})"
        if status == HTTPStatus.CONTENT_TOO_LARGE:
            return ContextExceeded, ""
        if self._contains(_INVALID_SETTING):
            return Fatal, "the server refuses one of the settings"
        if self._contains(_UPSTREAM_FAULT):
            return Transient, ""
        return Rejected, ""

    def _is_overload(self) -> bool:
        return self._status_code in _OVERLOAD_STATUSES or self._contains(_OVERLOAD)

    def _is_over_account_limit(self) -> bool:
        if self._contains(_ACCOUNT_TOKEN_LIMIT):
            return True
        if self._status_code == HTTPStatus.TOO_MANY_REQUESTS:
            return self._contains(_OVERSIZED_REQUEST)
        is_oversized = self._status_code == HTTPStatus.CONTENT_TOO_LARGE
        if is_oversized or self._contains(_OVERSIZED_REQUEST):
            return self._contains(_TOKEN_RATE_LIMIT)
        return False

    def _is_authentication_error(self) -> bool:
        if self._status_code == HTTPStatus.UNAUTHORIZED or self._contains(_INVALID_KEY):
            return True
        if self._status_code != HTTPStatus.FORBIDDEN:
            return False
        depends_on_prompt = self._contains(_POLICY_MESSAGE) or self._contains(_FIREWALL)
        return self._contains(_MISSING_PERMISSION) and not depends_on_prompt

    def _infer_status(self, error: Mapping[str, Any], default: int) -> int:
        code = error.get("code")
        if isinstance(code, int) and code in range(400, 600):
            return code
        for name, status in _STATUS_BY_ERROR_NAME.items():
            if name in self._search_text:
                return status
        if self._contains(_CONTEXT_OVERFLOW) or self._contains(_POLICY_MESSAGE):
            return HTTPStatus.BAD_REQUEST
        return default

    def _parse_limits(self) -> Limits | None:
        limits = parse_limits(self._headers)
        if match := _RETRY_DELAY.search(self._search_text):
            return (limits or Limits())._replace(retry_after=parse_delay(match[1]))
        return limits

    def _contains(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self._search_text) is not None


def _remove_echoes(value: Any) -> Any:
    """Return `value` without the parts that quote the request."""
    if isinstance(value, dict):
        return {key: _remove_echoes(item) for key, item in value.items() if key not in _ECHO_FIELDS}
    if isinstance(value, list):
        return [_remove_echoes(item) for item in value]
    if isinstance(value, str):
        return value.partition("'input':")[0]  # a pydantic error formatted into the message
    return value
