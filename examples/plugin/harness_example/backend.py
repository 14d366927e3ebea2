"""An HTTP backend, registered as `acme` in pyproject.toml."""

import httpx

from harness import Fatal, RateLimited, Reply, Request, Transient, Usage

ERROR_TYPES_BY_STATUS = {401: Fatal, 429: RateLimited}


class Acme:
    """A client of a fictional API.

    The request body has the keys `prompt` and `seed`. The response body has the keys `text`,
    `tokens_in` and `tokens_out`.
    """

    def __init__(self, base_url: str = "http://localhost:8700") -> None:
        # The client needs no timeout, because the runner applies `--timeout` to each call.
        self.client = httpx.AsyncClient(base_url=base_url, timeout=None)

    async def complete(self, request: Request) -> Reply:
        request_body = {"prompt": request.prompt, "seed": request.seed}
        response = await self.client.post("/generate", json=request_body)
        if response.is_error:
            error_type = ERROR_TYPES_BY_STATUS.get(response.status_code, Transient)
            # An empty `Usage` records that the failed call was not billed.
            raise error_type(f"HTTP {response.status_code}: {response.text}", usage=Usage())
        response_body = response.json()
        usage = Usage(input=response_body["tokens_in"], output=response_body["tokens_out"])
        return Reply(text=response_body["text"], usage=usage)
