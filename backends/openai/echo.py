"""Log-likelihoods from the completions endpoint, which can echo a prompt with its logprobs."""

import math
from collections.abc import Sequence
from typing import Any

from harness import Fatal, Reply, Request

from ..plain_text import format_plain_text

ECHO_PATH = "/completions"
ECHO_REQUIREMENT = (
    "log-likelihoods need a server whose /completions endpoint supports `echo` with `logprobs`, "
    "such as vLLM, or else --backend hf"
)


def build_echo_fields(request: Request, model: str) -> dict[str, Any]:
    """Request the logprobs of the context alone, and of the context with each continuation.

    The first prompt gives the context's token count. `text_offset` cannot, because a server may
    count the text of a start token in it.
    """
    context = format_plain_text(request.messages)
    prompts = [context.rstrip(), *(context + text for text in request.continuations or ())]
    return {"model": model, "prompt": prompts, "echo": True, "logprobs": 1, "max_tokens": 0}


def parse_echo_reply(prompts: Sequence[str], body: Any) -> Reply:
    """Sum the logprobs of each prompt's tokens after the context, which is `prompts[0]`."""
    choices = sorted(body["choices"], key=lambda choice: choice["index"])
    if len(choices) != len(prompts) or not all(map(_is_echo, choices, prompts, strict=True)):
        raise Fatal("the server did not return the prompt's logprobs")
    context_values, *joint_values = [choice["logprobs"]["token_logprobs"] for choice in choices]
    # If the whole continuation merges into the context's last token, that token is scored.
    log_likelihoods = [
        math.fsum(values[len(context_values) :] or values[-1:]) for values in joint_values
    ]
    if not all(map(math.isfinite, log_likelihoods)):
        raise ValueError("a logprob is not finite")
    return Reply(text="", log_likelihoods=log_likelihoods)


def _is_echo(choice: Any, prompt: str) -> bool:
    """Whether `choice` has logprobs for `prompt`, and no generated text."""
    values = (choice.get("logprobs") or {}).get("token_logprobs")
    return bool(values) and choice["text"].strip().endswith(prompt.strip())
