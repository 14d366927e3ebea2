"""The requests that create, list and download a provider's batches."""

import asyncio
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import httpx

from harness import BackendError, Fatal, Transient, Usage

from .errors import ErrorResponse
from .json_body import MALFORMED_BODY_ERRORS, parse_json_body, parse_json_lines, parse_object_id
from .server import Server
from .transport import Response, Transport

_REQUEST_TIMEOUT_SECONDS = 600
_MAX_CLOCK_SKEW_SECONDS = 600
_PAGE_SIZE = "100"


class BatchApi:
    """Calls the batch endpoints of `server`. Every method raises only `BackendError`."""

    def __init__(self, server: Server, transport: Transport) -> None:
        self._server = server
        self._transport = transport

    async def fetch_json(self, path: str, **query: str) -> Any:
        return await self._request("GET", self._server.build_url(path, **query), json.loads)

    async def fetch_json_lines(self, path: str) -> list[Any]:
        return await self._request("GET", self._server.build_url(path), parse_json_lines)

    async def create_object(self, path: str, body: Any) -> str:
        """POST `body` as JSON, and return the id of the new object."""
        url = self._server.build_url(path)
        return await self._request("POST", url, parse_object_id, json.dumps(body).encode())

    async def upload_file(self, path: str, filename: str, content: bytes) -> str:
        """POST a batch's JSON Lines input as a multipart form, and return the file's id."""
        url = self._server.build_url(path)
        files = {"file": (filename, content, "application/jsonl")}
        form = httpx.Request("POST", url, data={"purpose": "batch"}, files=files)
        content_type = form.headers["content-type"]
        try:
            return await self._request("POST", url, parse_object_id, form.read(), content_type)
        except BackendError as error:
            error.usage = Usage()  # an upload alone creates no batch
            raise

    async def list_batches(
        self, path: str, cursor_name: str, get_creation_time: Callable[[Any], float], since: float
    ) -> list[Any]:
        """Return the batches created after the Unix time `since`, allowing for clock skew."""
        earliest_time = since - _MAX_CLOCK_SKEW_SECONDS
        batches: list[Any] = []
        query = {"limit": _PAGE_SIZE}
        while True:
            page = await self.fetch_json(path, **query)
            for batch in page["data"]:  # newest first
                if get_creation_time(batch) <= earliest_time:
                    return batches
                batches.append(batch)
            if not (page["data"] and page.get("has_more")):
                return batches
            query[cursor_name] = batches[-1]["id"]

    async def _request[Result](
        self,
        method: str,
        url: httpx.URL,
        parse: Callable[[bytes], Result],
        content: bytes = b"",
        content_type: str = "application/json",
    ) -> Result:
        headers = {**self._server.headers, "content-type": content_type}
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT_SECONDS):
                response = await self._transport.send(method, url, headers, content)
            self._raise_for_status(response)
            return parse(response.content)
        except BackendError as error:
            raise self._server.redact_error(error) from None
        except (TimeoutError, *MALFORMED_BODY_ERRORS) as error:
            cause = type(error).__name__
            raise Transient(f"no usable response from the batch API ({cause})") from None

    def _raise_for_status(self, response: Response) -> None:
        if response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            return
        body = parse_json_body(response.content)
        error_response = ErrorResponse(response.status_code, body, response.headers)
        error = error_response.to_backend_error(self._server.key_hint)
        if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            error.usage = None  # the batch may have been created
        raise error


def build_cancellation_error(batch_id: str) -> Fatal:
    message = f"the batch {batch_id} was cancelled. `harness resume` submits its remaining requests"
    return Fatal(message, Usage())
