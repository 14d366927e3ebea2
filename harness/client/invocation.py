"""Calls a backend, and converts whatever it returns or raises into a redacted, typed result."""

import traceback
from collections.abc import Mapping
from typing import Any

from harness.backend import Backend, BackendError, Fatal, Reply, Request, Transient, Usage
from harness.client.credentials import build_redactor, describe_redacted_exception
from harness.errors import InputError
from harness.settings import Endpoint

_MAX_TRACEBACK_FRAMES = 12


class UnexpectedException(Transient):
    """The backend raised an exception that is neither a `BackendError` nor a network error."""

    traceback_text = ""


class BackendInvoker:
    """Calls one backend. Its results contain none of the endpoint's credentials."""

    def __init__(self, backend: Backend, endpoint: Endpoint) -> None:
        self._backend = backend
        self._redactor = build_redactor([endpoint])

    async def invoke_backend(self, request: Request) -> Reply | BackendError:
        """Return the backend's reply to `request`, or its error."""
        try:
            value: object = await self._backend.complete(request)
        except (Exception, SystemExit) as error:
            return self.convert_exception(error)
        if isinstance(value, Reply):
            return self.redact_reply(value)
        if value is None or isinstance(value, str | int | float):
            return self.redact_reply(Reply(text="" if value is None else str(value)))
        return Fatal(f"the backend returned a {type(value).__name__}, not text or a harness.Reply")

    def redact_reply(self, reply: Reply) -> Reply:
        """Return `reply`, or a copy of it without credentials."""
        text = self._redactor.redact_reply(reply.text)
        reasoning = reply.reasoning and self._redactor.redact_reply(reply.reasoning)
        has_nested_values = (
            reply.metadata or reply.tool_calls or reply.provider_data or reply.other_completions
        )
        if text == reply.text and reasoning == reply.reasoning and not has_nested_values:
            return reply
        others = reply.other_completions and list(map(self.redact_reply, reply.other_completions))
        redacted_fields = {
            "text": text,
            "reasoning": reasoning,
            "metadata": self._redact_value(reply.metadata),
            "tool_calls": self._redact_value(reply.tool_calls),
            "provider_data": self._redact_value(reply.provider_data),
            "other_completions": others,
        }
        return reply.model_copy(update=redacted_fields)

    def _redact_value(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, Mapping):
            return {self._redact_value(key): self._redact_value(value[key]) for key in value}
        if isinstance(value, list | tuple):
            return [self._redact_value(element) for element in value]
        return self._redactor.redact_reply(str(value))  # as the run file stores other objects

    def convert_exception(self, error: BaseException) -> BackendError:
        """Return the redacted `BackendError` for an exception of the backend."""
        message = self._redactor.redact_error(str(error))
        if isinstance(error, BackendError):
            error.args = (message,)
            return error
        if isinstance(error, InputError):
            return Fatal(message, Usage())
        message = f"the backend raised {describe_redacted_exception(error, self._redactor)}"
        if isinstance(error, ConnectionError | TimeoutError):
            return Transient(message)
        converted = UnexpectedException(message)
        lines = traceback.format_exception(error, limit=-_MAX_TRACEBACK_FRAMES)
        converted.traceback_text = self._redactor.redact_error("".join(lines).rstrip())
        return converted
