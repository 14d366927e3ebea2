"""A mock of vLLM's /completions endpoint with `echo`. Each word is one token."""

import json
import re
from itertools import accumulate

import httpx

START_TOKEN = "<s>"


def respond_with_echo(request):
    """Give each token a logprob of minus its length. The choices are in reverse order."""
    body = json.loads(request.content)
    choices = [build_choice(index, prompt) for index, prompt in enumerate(body["prompt"])]
    token_count = sum(len(choice["logprobs"]["tokens"]) for choice in choices)
    usage = {"prompt_tokens": token_count, "completion_tokens": 0}
    return httpx.Response(200, json={"choices": choices[::-1], "usage": usage})


def build_choice(index, prompt):
    tokens = [START_TOKEN, *re.findall(r"\s*\S+", prompt)]
    logprobs = {
        "tokens": tokens,
        "token_logprobs": [None, *(-len(token) for token in tokens[1:])],
        "text_offset": [0, *accumulate(map(len, tokens[:-1]))],
    }
    return {"index": index, "text": prompt, "logprobs": logprobs, "finish_reason": "length"}
