"""A lower bound on time and memory: a bare HTTP loop that stores and scores nothing.

Usage: python floor.py BASE_URL SAMPLE_COUNT CONCURRENCY aiohttp|httpx
"""

import asyncio
import json
import sys
from pathlib import Path

url = f"{sys.argv[1]}/chat/completions"
sample_count = int(sys.argv[2])
concurrency = int(sys.argv[3])
library = sys.argv[4]
rows = map(json.loads, Path("sums.jsonl").read_text().splitlines())
bodies = (
    {"model": "mock", "messages": [{"role": "user", "content": row["question"]}]}
    for row in rows
    for _ in range(sample_count)
)


async def send_with_aiohttp():
    import aiohttp

    async with aiohttp.ClientSession() as session:
        for body in bodies:
            async with session.post(url, json=body) as response:
                await response.json()


async def send_with_httpx():
    """Use a transport without a client, which is the fastest use of httpx's public API."""
    import httpx

    parsed_url = httpx.URL(url)
    # The server has no TLS, and loading the certificates for each worker would be slow.
    async with httpx.AsyncHTTPTransport(verify=False) as transport:
        for body in bodies:
            request = httpx.Request("POST", parsed_url, json=body)
            response = await transport.handle_async_request(request)
            json.loads(await response.aread())


async def main():
    """Run workers that each send one request at a time, until `bodies` is exhausted."""
    send_requests = send_with_httpx if library == "httpx" else send_with_aiohttp
    await asyncio.gather(*(send_requests() for _ in range(concurrency)))


asyncio.run(main())
