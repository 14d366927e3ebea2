"""Reads a stream of server-sent events, and assembles the body of the equivalent response."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator
from http import HTTPStatus
from typing import Any

import httpx
from httpx_sse import EventSource

from harness import Transient

from .errors import find_error
from .json_body import MALFORMED_BODY_ERRORS

_EVENT_STREAM_HEADERS = {"content-type": "text/event-stream"}
_END_MARKER = "[DONE]"


class StreamAssembler(ABC):
    """Assembles one streamed response. A subclass interprets the events of one wire format.

    Attributes:
        is_started: Whether the server answered with a stream.
        is_complete: Whether the terminal event has arrived.
        first_token_seconds: The time from construction to the first event with model output.
    """

    ends_with_marker = False  # whether the terminal event is `data: [DONE]`

    def __init__(self) -> None:
        self.is_started = False
        self.is_complete = False
        self.first_token_seconds: float | None = None
        self._error_event: Any = None
        self._start_time = time.perf_counter()

    @abstractmethod
    def add_event(self, event: Any) -> bool:
        """Merge the JSON data of one event, and return whether it contains model output."""

    @abstractmethod
    def build_body(self) -> Any:
        """Return the body that the server would have sent without streaming."""

    async def read_events(self, chunks: AsyncIterable[bytes]) -> None:
        """Merge every event in `chunks`.

        Raises:
            Transient: An event is malformed, or the stream ends before its terminal event.
        """
        self.is_started = True
        content = _terminate_last_event(chunks)
        response = httpx.Response(HTTPStatus.OK, headers=_EVENT_STREAM_HEADERS, content=content)
        try:
            async for event in EventSource(response).aiter_sse():
                self._add_data(event.data.strip())
        except Exception:
            # A failure after the terminal event must not discard a paid reply.
            if not self.is_complete:
                raise
        if not self.is_complete:
            raise Transient("the stream ended before its terminal event")

    def get_body(self) -> Any:
        """Return the stream's error event if it had one, else the assembled body."""
        return self._error_event or self.build_body()

    def _add_data(self, data: str) -> None:
        if data == _END_MARKER:
            self.is_complete |= self.ends_with_marker
        elif data and not self._error_event:
            try:
                self._add_json(json.loads(data))
            except MALFORMED_BODY_ERRORS:
                raise Transient(f"the stream has a malformed event: {data}") from None

    def _add_json(self, event: Any) -> None:
        if find_error(event):
            self._error_event = event
            self.is_complete = True
        elif self.add_event(event) and self.first_token_seconds is None:
            self.first_token_seconds = time.perf_counter() - self._start_time


async def _terminate_last_event(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Append the blank line that some servers omit after their last event."""
    async for chunk in chunks:
        yield chunk
    yield b"\n\n"


def append_fragment(target: dict[str, Any], name: str, fragment: Any) -> None:
    """Append the string or list `fragment` to `target[name]`, which may be missing or None."""
    # With the value removed from `target`, CPython extends a string without copying it.
    value = target.pop(name, None) or type(fragment)()
    value += fragment
    target[name] = value
