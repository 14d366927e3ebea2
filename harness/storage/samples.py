"""Writes to the `samples` and `scores` tables."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from harness.errors import InputError
from harness.samples import Sample
from harness.scoring import Score
from harness.storage.records import replace_surrogates
from harness.storage.run_file import RunFile

_RESCORED_TABLES = ("meta", "items", "samples", "scores")


def write_sample(run: RunFile, item_index: int, sample: Sample) -> None:
    """Store a sample, replacing any earlier one with the same index."""
    run.connection.execute(
        "REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)", (item_index, *sample)
    )


def write_scores(
    run: RunFile, item_index: int, sample_index: int, scores: Mapping[str, Score]
) -> None:
    """Store a sample's named scores, replacing any earlier ones with the same names."""
    rows = [
        (
            item_index,
            sample_index,
            name,
            score.value,
            score.explanation and replace_surrogates(score.explanation),
            score.category,
        )
        for name, score in scores.items()
    ]
    run.connection.executemany("REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?)", rows)


def delete_samples_with_missing_scores(run: RunFile) -> None:
    """Delete the samples on which a named scorer failed, so that they are scored again."""
    run.connection.execute(
        "DELETE FROM samples"
        " WHERE (item, sample) IN (SELECT item, sample FROM scores WHERE value IS NULL)"
    )


def delete_samples(run: RunFile, statuses: Collection[str]) -> None:
    """Delete the samples with one of `statuses`, so that they are taken again."""
    placeholders = ", ".join("?" * len(statuses))
    run.connection.execute(f"DELETE FROM samples WHERE status IN ({placeholders})", (*statuses,))


def delete_answered_samples(run: RunFile) -> None:
    """Delete all named scores, and every sample except those that the model never answered."""
    run.connection.execute("DELETE FROM scores")
    run.connection.execute(
        "DELETE FROM samples WHERE status NOT IN ('failed', 'dropped', 'refused')"
        " OR (item, sample) IN (SELECT item, sample FROM calls WHERE role != 'model')"
    )


def has_sample(run: RunFile, statuses: Collection[str]) -> bool:
    """Whether the run has a sample with one of `statuses`."""
    placeholders = ", ".join("?" * len(statuses))
    query = f"SELECT 1 FROM samples WHERE status IN ({placeholders}) LIMIT 1"
    return run.connection.execute(query, (*statuses,)).fetchone() is not None


@contextmanager
def restore_scores_on_error(run: RunFile) -> Iterator[None]:
    """Back up the metadata, items and samples, and restore them after an `InputError`.

    Calls are not restored, because they were paid for.
    """
    for table in _RESCORED_TABLES:
        run.connection.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}")
    try:
        yield
    except InputError:
        for table in _RESCORED_TABLES:
            run.connection.execute(f"DELETE FROM {table}")
            run.connection.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")
        run.commit()
        raise


def has_previous_score(run: RunFile, item_index: int, sample_index: int) -> bool:
    """Whether the backup of `restore_scores_on_error` has a score or verdict for the sample."""
    run.connection.execute("CREATE INDEX IF NOT EXISTS temp.old_key ON old_samples (item, sample)")
    query = (
        "SELECT 1 FROM old_samples"
        " WHERE item = ? AND sample = ? AND status IN ('voted', 'unreadable', 'unjudged')"
    )
    return run.connection.execute(query, (item_index, sample_index)).fetchone() is not None
