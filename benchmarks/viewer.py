"""Times the viewer's pages, filters and searches on a large run.

Usage: uv run python benchmarks/viewer.py RUN [ITEM_COUNT SAMPLE_COUNT]

With the two counts, RUN is first created from prompts and replies of 1 KB of English text each.
Without them, RUN is such a run or a run of the `tariff` task.
"""

import random
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
from process import print_table_header, print_table_row

import harness

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
EXCERPT_LENGTH = 1000
FIELD_FILTER = {"field": "subscriber", "value": "konut"}
REQUESTS = {
    "open the run": ("/run", {}),
    "a page of items": ("/run", {"page": 2}),
    "an item": ("/item", {"id": "77777"}),
    "filter by result": ("/run", {"result": "wrong"}),
    "filter by failure kind": ("/run", {"failure": "systematic"}),
    "filter by field": ("/run", FIELD_FILTER),
    "search for a word that no item has": ("/run", {"search": "zebra"}),
    "search for a common word": ("/run", {"search": "the"}),
    "search for one letter": ("/run", {"search": "e"}),
    "search for a phrase": ("/run", {"search": "the number of samples"}),
    "search for non-ASCII text": ("/run", {"search": "çay"}),
    "search for a frequent fragment": ("/run", {"search": "tion"}),
    "search and two filters": ("/run", {"search": "ing", "result": "correct", **FIELD_FILTER}),
}
DOCS_TEXT = " ".join(path.read_text("utf-8") for path in sorted(DOCS_DIRECTORY.glob("*.md")))


def draw_excerpt():
    start_index = random.randrange(len(DOCS_TEXT) - EXCERPT_LENGTH)
    return DOCS_TEXT[start_index : start_index + EXCERPT_LENGTH]


class ProseTask(harness.Task):
    def __init__(self, item_count):
        self.item_count = item_count

    def items(self):
        for index in range(self.item_count):
            fields = {"subscriber": random.choice(["konut", "other"])}
            yield harness.Item(str(index), draw_excerpt(), "1", fields)

    def read(self, text, item):
        return text[-1:]


class ProseBackend:
    async def complete(self, request):
        return harness.Reply(text=f"{draw_excerpt()}\nAnswer: {random.choice('1112')}")


def time_requests(run_path):
    print_table_header("request", "time", "CPU time")
    with (
        harness.view(run_path, port=0, browser=False) as viewer,
        httpx.Client(trust_env=False, timeout=None) as client,
    ):
        common_parameters = dict(parse_qsl(urlsplit(viewer.url).query), run=run_path.name)
        for request_name, (path, parameters) in REQUESTS.items():
            url = httpx.URL(viewer.url).copy_with(path=path)
            start_time = time.monotonic()
            start_cpu_time = time.process_time()
            client.get(url, params=common_parameters | parameters).raise_for_status()
            seconds = time.monotonic() - start_time
            cpu_seconds = time.process_time() - start_cpu_time
            print_table_row(request_name, f"{seconds:.2f} s", f"{cpu_seconds:.2f} s")


def main():
    run_path = Path(sys.argv[1])
    if sys.argv[2:]:
        random.seed(0)
        item_count, sample_count = map(int, sys.argv[2:])
        harness.run(ProseTask(item_count), backend=ProseBackend(), n=sample_count, out=run_path)
    time_requests(run_path)


if __name__ == "__main__":
    main()
