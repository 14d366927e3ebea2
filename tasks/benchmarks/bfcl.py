"""The single-turn Python categories of the Berkeley Function Calling Leaderboard.

Patil et al., 2025, "The Berkeley Function Calling Leaderboard (BFCL)"; Apache-2.0 licence.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

from harness import (
    Ask,
    Capability,
    CommaSeparatedList,
    InputError,
    Item,
    Outcome,
    Row,
    Task,
    ToolCallReader,
    parse_tool_specs,
    read_table,
)

Category = Literal["simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance"]

_BASE_URL = (
    "https://raw.githubusercontent.com/ShishirPatil/gorilla/"
    "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8/berkeley-function-call-leaderboard/bfcl_eval/data"
)
_QUESTION_HASHES = {
    "simple_python": "82dd63ba502eb2520c6b5d1d9a5c4b590e03ff261565175561f6228a367d1991",
    "multiple": "aef168155ebd74b7ac2401198b201343bc7d16d7a3d7e0d4e6d8ee82c6969b2a",
    "parallel": "19f51a82eff42e5d62541aa500115a056eb78f437c2ba1f10415fd7c8e5dda84",
    "parallel_multiple": "8863ea8433239f55c5f016154cf0830853c89f693c6ea270396a2fa121960579",
    "irrelevance": "2b6ed4c2e992cdcf5f1678a701851f944bef7550ee026ed1ddb89efed5be01a6",
}
# `irrelevance` has no answer file: its correct reply calls no tool.
_ANSWER_HASHES = {
    "simple_python": "90cd5bc653690ee8e459b5b3f3fc9458606f7f3fcbf795bb51b7dc581f8c86dc",
    "multiple": "244e00ce9395df948bcafc7bee64e8f9c87ef70887587d83cae45b13699f3047",
    "parallel": "8a6aa19c1adddc6a5a2f7e40f9dbf30cc7e95815e7b830c90589ab318229e0f0",
    "parallel_multiple": "5ebf24f458c1f16300c05505d83d6f0a1b68b79be273a033febd0d4f840507e3",
}
_IGNORED_CHARACTERS = re.compile(r"[ ,./\-_*^]")


class BFCL(Task):
    """Scores the tool calls that a model makes, without running them.

    Args:
        categories: The categories to run. By default, all five.
        data: A local directory with the publisher's layout, in place of the download.
    """

    by = ("category",)
    required_capabilities = (Capability.TOOLS,)

    def __init__(
        self, categories: CommaSeparatedList[Category] | None = None, data: Path | None = None
    ) -> None:
        self._categories = dict.fromkeys(categories or get_args(Category))
        self._data_directory = data
        self._reader = ToolCallReader(_normalize_string)

    def items(self) -> Iterator[Item]:
        for category in self._categories:
            file_name = f"BFCL_v4_{category}.json"
            answers = None
            if category in _ANSWER_HASHES:
                rows = self._read_rows(f"possible_answer/{file_name}", _ANSWER_HASHES[category])
                answers = {row["id"]: row["ground_truth"] for row in rows}
            for row in self._read_rows(file_name, _QUESTION_HASHES[category]):
                if answers is not None and row["id"] not in answers:
                    raise InputError(f"{row.source_location}: {row['id']} has no possible answer")
                gold = self._reader.parse_gold(json.dumps(answers[row["id"]] if answers else []))
                fields = {"category": category, "tools": parse_tool_specs(row["function"])}
                [messages] = row["question"]
                yield Item(row["id"], messages, gold, fields)

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        reply = await ask.generate_reply(item.prompt, tools=item.fields["tools"])
        vote = self._reader.read_reply(reply)
        return Outcome() if vote is None else Outcome(vote, self.score(vote, item))

    def score(self, vote: str, item: Item) -> float:
        return self._reader.score(vote, item)

    def _read_rows(self, relative_path: str, sha256: str) -> Iterator[Row]:
        if self._data_directory is None:
            return read_table(f"{_BASE_URL}/{relative_path}", sha256=sha256)
        path = self._data_directory / relative_path
        compressed_path = path.with_suffix(".json.gz")
        return read_table(compressed_path if compressed_path.exists() else path, ["id"])


def _normalize_string(text: str) -> str:
    """Ignore letter case, spaces and some punctuation, as the publisher's checker does."""
    return _IGNORED_CHARACTERS.sub("", text).lower().replace("'", '"')
