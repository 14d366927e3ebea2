"""Formats a conversation for a model that continues text and has no chat template."""

from collections.abc import Sequence

from harness import Message, get_message_text


def format_plain_text(messages: Sequence[Message]) -> str:
    """Join the messages with blank lines, except that a reply follows its question after a space.

    This is lm-evaluation-harness's few-shot format, so that the scores are comparable.
    """
    parts = []
    for index, message in enumerate(messages):
        if index:
            parts.append(" " if message["role"] == "assistant" else "\n\n")
        parts.append(get_message_text(message))
    return "".join(parts)
