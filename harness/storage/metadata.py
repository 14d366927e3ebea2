"""Converts the metadata of a format-1 run file to the current keys."""

import sqlite3
from typing import Any

from harness.redaction import REDACTED
from harness.settings import BUDGET_SETTINGS, JUDGE_ROLE, Settings
from harness.stored_settings import flatten_settings, redact_setting

_UNFINISHED_QUERY = """
SELECT EXISTS (SELECT 1 FROM calls WHERE status = 'sent')
    OR EXISTS (SELECT 1 FROM items WHERE item NOT IN (SELECT item FROM samples))
"""


def upgrade_format_1_metadata(
    connection: sqlite3.Connection, metadata: dict[str, Any]
) -> dict[str, Any]:
    """Return `metadata` with the keys that format 2 adds, and without stored secrets."""
    defaults = Settings.from_keywords({"task": ""}).to_keywords(include_defaults=True)
    settings = _drop_defaults(metadata["settings"], defaults)
    resolved = redact_setting(defaults | metadata["resolved"])
    upgraded = metadata | {
        "settings": settings,
        "resolved": resolved,
        "literal_braces": True,  # format 1 sent `system` and a stray `{column}` unrendered
        "withheld": [
            path
            for path, value in flatten_settings(settings)
            if REDACTED in str(value) and not path.endswith(("system", "prompt"))
        ],
    }
    # Format 1 records an exhausted budget only as a message that starts with the flag.
    stop_message = metadata.get("stopped") or ""
    flag = stop_message.partition(" ")[0]
    if flag.removeprefix("--").replace("-", "_") in BUDGET_SETTINGS:
        upgraded["stop_flag"] = flag
    # Format 1 has another adaptive rule, so its finished items are taken as they are.
    if (
        resolved["stop"] == "adaptive"
        and not stop_message
        and not connection.execute(_UNFINISHED_QUERY).fetchone()[0]
    ):
        upgraded["settled_n"] = resolved["n"]
    return upgraded


def _drop_defaults(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stores every setting, whereas format 2 stores those that the user set."""
    values = {name: value for name, value in settings.items() if value != defaults.get(name)}
    if values.get(JUDGE_ROLE):
        values[JUDGE_ROLE] = _drop_defaults(values[JUDGE_ROLE], defaults)
    return values
