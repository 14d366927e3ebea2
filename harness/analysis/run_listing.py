"""Lists the run files in a directory, without reading the samples of a large run."""

import time
from operator import itemgetter
from pathlib import Path
from typing import Any

from harness.analysis.summary import summarize_run
from harness.errors import InputError
from harness.storage.run_file import RunFile, open_reader

_MAX_RECOUNTED_SAMPLES = 100_000


def list_runs(directory: Path) -> list[dict[str, Any]]:
    """Describe each run file, oldest first. An unreadable file has only `run` and `problem`."""
    entries: list[tuple[float, dict[str, Any]]] = []
    for path in sorted(directory.glob("*.db")):
        try:
            with open_reader(path) as run:
                entries.append((run.read_metadata("created"), _read_entry(run)))
        except InputError as error:
            entries.append((0, {"run": str(path), "problem": str(error)}))
    return [entry for _, entry in sorted(entries, key=itemgetter(0))]


def _read_entry(run: RunFile) -> dict[str, Any]:
    settings = run.read_metadata("resolved")
    backend = run.read_metadata("backend") or {}
    return {
        "run": str(run.path),
        "name": settings.get("name"),
        "created": time.strftime("%F %R", time.localtime(run.read_metadata("created"))),
        "task": run.read_metadata("task")["name"],
        "backend": backend.get("name"),
        "model": settings["model"],
        "n": settings["n"],
        "items": run.count_items(),
        **_read_totals(run),
        "problem": run.read_metadata("stopped"),
    }


def _read_totals(run: RunFile) -> dict[str, float | None]:
    """Return the accuracy and cost that the run's writer stored, or compute them if it is small."""
    if totals := run.read_metadata("totals"):
        return {"accuracy": totals["accuracy"], "cost_usd": totals["cost_usd"]}
    if run.count_items() * run.read_metadata("resolved")["n"] > _MAX_RECOUNTED_SAMPLES:
        return {"accuracy": None, "cost_usd": None}
    summary = summarize_run(run)
    return {"accuracy": summary.accuracy, "cost_usd": summary.cost_usd}
