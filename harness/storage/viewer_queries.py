"""The read-only queries of the viewer."""

from collections.abc import Iterator
from typing import Any

from harness.messages import Prompt
from harness.storage.records import decode_json
from harness.storage.run_file import RunFile

_ITEM_TEXTS_QUERY = """
SELECT prompt, id, gold, (SELECT group_concat(text, char(10)) FROM calls WHERE item = items.item)
FROM items
ORDER BY item
"""
_FIRST_SAMPLE_REPLY_QUERY = """
SELECT text FROM calls
WHERE item = ? AND sample = 0 AND role = 'model' AND status IN ('ok', 'truncated')
ORDER BY step DESC, attempt DESC
LIMIT 1
"""


def iter_item_texts(run: RunFile) -> Iterator[tuple[Prompt, str]]:
    """Yield each item's prompt, and one text with its id, its gold and all its replies."""
    for prompt, item_id, gold, replies in run.connection.execute(_ITEM_TEXTS_QUERY):
        yield decode_json(prompt), f"{item_id}\n{gold}\n{replies or ''}"


def iter_item_fields(run: RunFile) -> Iterator[dict[str, Any]]:
    """Yield each item's fields."""
    for (fields,) in run.connection.execute("SELECT fields FROM items ORDER BY item"):
        yield decode_json(fields)


def read_first_sample_reply(run: RunFile, item_index: int) -> str | None:
    """Return the model's last reply in an item's first sample, or None if there is none."""
    row = run.connection.execute(_FIRST_SAMPLE_REPLY_QUERY, (item_index,)).fetchone()
    return row[0] if row else None
