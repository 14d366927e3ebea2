"""Combines the completions of one response into a reply."""

from collections.abc import Callable
from typing import Any

from harness import BackendError, Reply, Transient


def parse_choices(choices: list[Any], parse_choice: Callable[[Any], Reply]) -> Reply:
    """Return the first usable choice, with the others in its `other_completions`.

    Raises:
        BackendError: No choice is usable. The error is that of the first one.
    """
    replies = []
    errors = []
    for choice in sorted(choices, key=lambda choice: choice.get("index") or 0):
        try:
            replies.append(parse_choice(choice))
        except BackendError as error:
            errors.append(error)
    if not replies:
        raise errors[0] if errors else Transient("the server's response has no choices")
    first_reply, *other_replies = replies
    if other_replies:
        first_reply.other_completions = other_replies
    return first_reply
