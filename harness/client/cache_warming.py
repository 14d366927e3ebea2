"""Sends an item's first sample before the others, so that only one call pays a cache write."""

import asyncio

from harness.backend import Reply, Request
from harness.client.backend_client import BackendClient
from harness.storage.records import CallKey


class CacheWarmer:
    """Holds back the repeated requests of an item until its first one has ended.

    Attributes:
        waiting_count: The number of calls that are held back.
    """

    def __init__(self, client: BackendClient) -> None:
        self.waiting_count = 0
        self._client = client
        self._last_item_index = -1  # items start in order
        self._first_call_ends: dict[int, asyncio.Event] = {}  # by item index

    async def make_call(self, key: CallKey, request: Request) -> Reply:
        """Return the reply to `request`, as `BackendClient.make_call` does."""
        if request.repeated and key.item > self._last_item_index:
            return await self._make_first_call(key, request)
        if request.repeated and (first_call_end := self._first_call_ends.get(key.item)):
            self.waiting_count += 1
            self._client.cancellation.notify()  # the scheduler may start another sample
            try:
                await first_call_end.wait()
            finally:
                self.waiting_count -= 1
        return await self._client.make_call(key, request)

    async def _make_first_call(self, key: CallKey, request: Request) -> Reply:
        self._last_item_index = key.item
        self._first_call_ends[key.item] = asyncio.Event()
        try:
            return await self._client.make_call(key, request)
        finally:
            self._first_call_ends.pop(key.item).set()
