"""The read-only queries of the analysis, with typed results."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.errors import InputError
from harness.samples import MISSING_STATUSES, Sample, SampleStatus
from harness.storage.connection import build_database_uri
from harness.storage.records import ItemRow
from harness.storage.run_file import RunFile
from harness.voting import StopRule

# The unary plus keeps SQLite from using an index on `sample`: a table scan is faster here.
# A `shared` row is a further completion of another row's request: it has tokens but is no call.
_CALL_TOTALS_QUERY = """
SELECT count(*) FILTER (WHERE NOT shared),
       count(*) FILTER (WHERE status = 'rate_limited' AND NOT shared),
       count(*) FILTER (WHERE input IS NULL AND NOT shared),
       count(*) FILTER (WHERE cost IS NULL AND input + output > 0),
       sum(input), sum(output), sum(cached), sum(reasoning_tokens), sum(cost),
       count(*) FILTER (WHERE reused)
FROM calls
WHERE +sample < :sample_limit AND (:role IS NULL OR role = :role) AND (reused OR NOT :only_reused)
"""
# The multiplicative hash keeps the subsample independent of periodic patterns in the calls.
_CALL_DURATIONS_QUERY = """
SELECT json_group_array(seconds),
       json_group_array(first_token_seconds) FILTER (WHERE first_token_seconds IS NOT NULL)
FROM calls
WHERE rowid * 2654435761 % 4294967296 < 4294967296 * :sampling_rate
    AND role = 'model' AND status IN ('ok', 'truncated') AND seconds IS NOT NULL
    AND NOT shared AND +sample < :sample_limit
"""
_SAMPLES_WITHOUT_VOTE_QUERY = """
SELECT status, reason, count(*) FROM samples WHERE sample < ? AND status != ?
GROUP BY status, reason ORDER BY min(item)
"""
_TOOL_COUNTS_QUERY = """
SELECT name, count(*), sum(is_error) FROM tool_results WHERE sample < ?
GROUP BY name ORDER BY count(*) DESC, name
"""
_STEP_COUNTS_QUERY = """
SELECT count(*), sum(step_count)
FROM (
    SELECT count(DISTINCT step) AS step_count
    FROM calls
    WHERE role = 'model' AND status IN ('ok', 'truncated') AND +sample < ?
    GROUP BY item, sample
)
"""
_ITEM_USAGE_QUERY = """
SELECT item, count(*), sum(input + output), sum(cost)
FROM calls
WHERE status IN ('ok', 'truncated')
GROUP BY item
"""
# A reply that calls a tool may have no text, and samples may differ only at a later step.
_REPLY_VARIETY_QUERY = """
WITH transcripts AS (
    SELECT item, json_group_array(json_array(text, details ->> 'tool_calls')) AS replies
    FROM calls
    WHERE item IN (SELECT item FROM items ORDER BY item LIMIT :item_limit)
        AND role = 'model' AND status = 'ok' AND sample < :sample_limit
    GROUP BY item, sample
)
SELECT count(*), count(*) FILTER (WHERE distinct_count > 1)
FROM (
    SELECT count(DISTINCT replies) AS distinct_count
    FROM transcripts GROUP BY item HAVING count(*) > 1
)
"""
# Items whose id may name another question in the new run. A reworded prompt alone is no sign of it.
_CHANGED_ITEMS_QUERY = """
SELECT base_item.*, new_item.*
FROM main.items AS base_item LEFT JOIN new_run.items AS new_item USING (id)
WHERE base_item.fields IS NOT new_item.fields
    OR base_item.prompt != new_item.prompt AND (
        base_item.prompt IN (SELECT prompt FROM new_run.items)
        OR new_item.prompt IN (SELECT prompt FROM main.items))
"""
_ADDED_ITEMS_QUERY = "SELECT * FROM new_run.items WHERE id NOT IN (SELECT id FROM main.items)"
_HAS_COMMON_PROMPT_QUERY = """
SELECT EXISTS (SELECT 1 FROM main.items JOIN new_run.items USING (id, prompt))
"""
_REPLY_DETAIL_NAMES_QUERY = """
SELECT DISTINCT key FROM calls, json_each(details)
WHERE details IS NOT NULL AND role = 'model' AND type != 'null'
"""
_FIRST_SAMPLES_QUERY = """
SELECT id, gold, "group", vote,
       CASE WHEN status NOT IN (?, ?) THEN coalesce(score, 0.0) END
FROM items LEFT JOIN samples ON samples.item = items.item AND sample = 0
ORDER BY items.item
"""
# SQLite reads NaN as null, so fields that are not standard JSON are compared as a whole.
_FIELD_VALUE_KEY = "iif(json_valid(fields), fields -> ?, fields)"
_DISTINCT_FIRST_SAMPLES_QUERY = """
SELECT item_count, item, id, gold, "group", sample, status, vote, score, length, reason
FROM (
    SELECT min(item) AS item, count(*) AS item_count
    FROM samples JOIN items USING (item)
    WHERE sample = 0 AND status NOT IN (?, ?)
    GROUP BY {keys}
    ORDER BY item
) CROSS JOIN items USING (item) CROSS JOIN samples USING (item)
WHERE sample = 0
ORDER BY item
"""


class CallTotals(NamedTuple):
    """Counts and sums over calls. A sum is None if no call has a value for it."""

    call_count: int
    rate_limited_count: int
    unmetered_count: int  # calls that reported no usage
    unpriced_count: int  # calls that used tokens and have no cost
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    reused_count: int


class ReplyVariety(NamedTuple):
    """How many items have several replies, and how many of those have differing replies."""

    repeated_item_count: int
    varied_item_count: int


class ItemHeader(NamedTuple):
    """An item without its prompt and fields."""

    item_index: int
    id: str
    gold: str
    group: str | None


class ChangedItems(NamedTuple):
    """The items of two runs that cannot be matched by id alone."""

    base_items: list[ItemRow]
    new_items: list[ItemRow]
    are_all_prompts_changed: bool  # no id has the same prompt in both runs


class StoredScore(NamedTuple):
    """One named scorer's result on one sample. A `value` of None is missing data."""

    sample: int
    name: str
    value: float | None
    explanation: str | None
    category: str | None


def read_scores(run: RunFile, item_index: int) -> list[StoredScore]:
    """Return the named scores of an item's samples."""
    query = "SELECT sample, name, value, explanation, category FROM scores WHERE item = ?"
    return [StoredScore(*row) for row in run.connection.execute(query, (item_index,))]


def read_tool_counts(run: RunFile, sample_limit: int) -> list[tuple[str, int, int]]:
    """Return each tool's name, call count and error count, most frequent first."""
    return run.connection.execute(_TOOL_COUNTS_QUERY, (sample_limit,)).fetchall()


def count_steps(run: RunFile, sample_limit: int) -> tuple[int, int]:
    """Count the samples that have a reply of the model, and all their replies."""
    row = run.connection.execute(_STEP_COUNTS_QUERY, (sample_limit,)).fetchone()
    sample_count, step_count = row
    return sample_count, step_count or 0


def load_stop_rule(run: RunFile, sample_limit: int | None = None) -> StopRule:
    """Return the run's stop rule, limited to the first `sample_limit` samples of each item.

    Raises:
        InputError: `sample_limit` is not between 1 and the run's n.
    """
    settings = run.read_metadata("resolved")
    n = settings["n"]
    if sample_limit is not None and not 1 <= sample_limit <= n:
        raise InputError(f"{run.path} has n = {n} samples per item, so there is no @{sample_limit}")
    is_settled = settings["stop"] == "adaptive" and run.read_metadata("settled_n") == n
    return StopRule(settings["stop"], sample_limit or n, settings["confidence"], is_settled)


def read_call_totals(
    run: RunFile, sample_limit: int, role: str | None = None, *, only_reused: bool = False
) -> CallTotals:
    """Sum the calls of the samples below `sample_limit`, for one `role` or for all roles."""
    parameters = {"sample_limit": sample_limit, "role": role, "only_reused": only_reused}
    return CallTotals(*run.connection.execute(_CALL_TOTALS_QUERY, parameters).fetchone())


def read_call_durations(
    run: RunFile, sample_limit: int, sampling_rate: float
) -> tuple[list[float], list[float]]:
    """Return the total and the first-token seconds of a share of the model's successful calls."""
    parameters = {"sample_limit": sample_limit, "sampling_rate": sampling_rate}
    total, first_token = run.connection.execute(_CALL_DURATIONS_QUERY, parameters).fetchone()
    return json.loads(total), json.loads(first_token)


def read_request_adjustments(run: RunFile) -> list[str]:
    """Return the distinct descriptions of the changes that a backend made to its requests."""
    query = "SELECT text FROM calls WHERE status = 'adjusted'"
    return list(dict.fromkeys(text for (text,) in run.connection.execute(query)))


def read_reply_variety(run: RunFile, sample_limit: int, item_limit: int) -> ReplyVariety:
    """Compare the model's replies in each item's samples, for the first `item_limit` items."""
    parameters = {"sample_limit": sample_limit, "item_limit": item_limit}
    return ReplyVariety(*run.connection.execute(_REPLY_VARIETY_QUERY, parameters).fetchone())


def count_samples(run: RunFile, sample_limit: int) -> int:
    """Count the stored samples whose index is below `sample_limit`."""
    query = "SELECT count(*) FROM samples WHERE sample < ?"
    return int(run.connection.execute(query, (sample_limit,)).fetchone()[0])


def has_all_samples(run: RunFile, n: int) -> bool:
    """Return whether every item has `n` samples, none of which is missing data."""
    query = "SELECT count(*) FROM samples WHERE sample < ? AND status NOT IN (?, ?)"
    (sample_count,) = run.connection.execute(query, (n, *MISSING_STATUSES)).fetchone()
    return bool(sample_count == n * run.count_items())


def count_samples_without_vote(
    run: RunFile, sample_limit: int
) -> Iterator[tuple[str, str | None, int]]:
    """Yield each status and reason of the samples that cast no vote, with its sample count."""
    return run.connection.execute(_SAMPLES_WITHOUT_VOTE_QUERY, (sample_limit, SampleStatus.VOTED))


def find_item_header(run: RunFile, item_id: str) -> ItemHeader | None:
    """Return the item whose id is `item_id`, or None if the run has no such item."""
    query = 'SELECT item, id, gold, "group" FROM items WHERE id = ?'
    row = run.connection.execute(query, (item_id,)).fetchone()
    return None if row is None else ItemHeader(*row)


def iter_item_headers(run: RunFile) -> Iterator[ItemHeader]:
    """Yield the header of each item, in order."""
    query = 'SELECT item, id, gold, "group" FROM items ORDER BY item'
    return map(ItemHeader._make, run.connection.execute(query))


def iter_first_samples(
    run: RunFile,
) -> Iterator[tuple[str, str, str | None, str | None, float | None]]:
    """Yield each item's id, gold and group, and its first sample's vote and score.

    The score is None if the sample is missing.
    """
    return run.connection.execute(_FIRST_SAMPLES_QUERY, tuple(MISSING_STATUSES))


def count_distinct_first_samples(
    run: RunFile, field_names: Sequence[str], *, by_answer: bool
) -> Iterator[tuple[ItemHeader, Sample, int]]:
    """Yield the first of each set of equivalent items, its first sample and the size of the set.

    Items are equivalent if they have the same group and values of `field_names`, their first
    samples have the same score, and both or neither of these voted. With `by_answer`, the golds and
    votes must be equal too. Items whose first sample is missing are left out.
    """
    keys = ['"group"', "score", "gold, vote" if by_answer else "vote IS NULL"]
    keys += [_FIELD_VALUE_KEY] * len(field_names)
    query = _DISTINCT_FIRST_SAMPLES_QUERY.format(keys=", ".join(keys))
    paths = [f"$.{json.dumps(name)}" for name in field_names]
    header_length = len(ItemHeader._fields)
    for item_count, *row in run.connection.execute(query, (*MISSING_STATUSES, *paths)):
        yield ItemHeader._make(row[:header_length]), Sample._make(row[header_length:]), item_count


def iter_item_usage(run: RunFile) -> Iterator[tuple[int, int, int | None, float | None]]:
    """Yield the index, reply count, tokens and cost of each item that has a reply."""
    return run.connection.execute(_ITEM_USAGE_QUERY)


def read_item_ids(run: RunFile, limit: int) -> list[str]:
    """Return the first `limit` item ids in sorted order."""
    query = "SELECT id FROM items ORDER BY id LIMIT ?"
    return [item_id for (item_id,) in run.connection.execute(query, (limit,))]


def read_item_index(run: RunFile, item_id: str) -> int:
    """Return the index of the item with `item_id`, which must exist."""
    query = "SELECT item FROM items WHERE id = ?"
    return int(run.connection.execute(query, (item_id,)).fetchone()[0])


def read_reply_detail_names(run: RunFile) -> set[str]:
    """Return the optional fields, such as "metadata", that any reply of the model has."""
    return {name for (name,) in run.connection.execute(_REPLY_DETAIL_NAMES_QUERY)}


def read_changed_items(base_run: RunFile, new_run: RunFile) -> ChangedItems:
    """Return the items of the base run and of the new run that cannot be matched by id alone.

    This attaches `new_run` to the connection of `base_run`, so call it once per connection.
    """
    connection = base_run.connection
    connection.execute("ATTACH ? AS new_run", (build_database_uri(new_run.path, "ro"),))
    column_count = len(ItemRow._fields)
    base_items = []
    new_items = []
    for row in connection.execute(_CHANGED_ITEMS_QUERY):
        base_items.append(ItemRow(*row[:column_count]))
        if row[column_count] is not None:
            new_items.append(ItemRow(*row[column_count:]))
    if not base_items:
        return ChangedItems([], [], are_all_prompts_changed=False)
    new_items += [ItemRow(*row) for row in connection.execute(_ADDED_ITEMS_QUERY)]
    (has_common_prompt,) = connection.execute(_HAS_COMMON_PROMPT_QUERY).fetchone()
    return ChangedItems(base_items, new_items, are_all_prompts_changed=not has_common_prompt)
