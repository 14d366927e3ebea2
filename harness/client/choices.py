"""`--choices-per-request`: combines the identical calls of one item into one request."""

import asyncio
from typing import NamedTuple

from harness.backend import Reply, Request
from harness.client.backend_client import BackendClient
from harness.storage.records import CallKey


class _WaitingCall(NamedTuple):
    key: CallKey
    reply: asyncio.Future[Reply | None]  # None if the combined request has no completion for it


class ChoiceCombiner:
    """Combines calls that start in the same event loop iteration and differ only in their seed.

    The first call sends the request. A call that gets no completion from it is sent on its own.
    """

    def __init__(self, client: BackendClient, max_choice_count: int) -> None:
        self._client = client
        self._max_waiting_count = max_choice_count - 1
        self._open_groups: dict[tuple[int, str | None, int], list[_WaitingCall]] = {}

    async def make_call(self, key: CallKey, request: Request) -> Reply:
        """Return the reply to `request`, as `BackendClient.make_call` does."""
        if request.continuations:  # log-likelihoods are not sampled
            return await self._client.make_call(key, request)
        group_key = (key.item, key.request, key.occurrence)
        group = self._open_groups.get(group_key)
        if group is not None and len(group) < self._max_waiting_count:
            future = asyncio.get_running_loop().create_future()
            group.append(_WaitingCall(key, future))
            return await future or await self._client.make_call(key, request)

        group = []
        self._open_groups[group_key] = group
        completions: list[Reply] = []
        try:
            try:
                await asyncio.sleep(0)  # the item's other samples join the group
            finally:
                self._open_groups.pop(group_key, None)
            request.completion_count = 1 + len(group)
            reply = await self._client.make_call(key, request, [call.key for call in group])
            completions = reply.other_completions or []
            return reply.model_copy(update={"other_completions": None})
        finally:
            _assign_completions(group, completions)


def _assign_completions(group: list[_WaitingCall], completions: list[Reply]) -> None:
    remaining_completions = iter(completions)
    for call in group:
        completion = next(remaining_completions, None)
        if not call.reply.cancelled():
            call.reply.set_result(completion)
