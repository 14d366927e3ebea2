"""Read tables that are Python objects. Types are recognized by their methods, without imports."""

from collections.abc import Iterator
from typing import Any

from harness.errors import InputError
from harness.tables.hugging_face import convert_dataset
from harness.tables.records import convert_records
from harness.tables.row import Row


def read_in_memory_table(table: Any, source: str) -> Iterator[Row]:
    """Read a list of dicts, a pandas or Polars frame, or a Hugging Face data set.

    `source` names the table in error messages.
    """
    if isinstance(table, list | tuple):
        return convert_records(table, source)
    # Checked on the type, because a pandas frame exposes its columns as attributes.
    table_type = type(table)
    if hasattr(table_type, "iterrows"):
        return _convert_pandas_frame(table, source)
    if hasattr(table_type, "iter_rows"):  # Polars
        return convert_records(table.iter_rows(named=True), source, table.schema)
    if hasattr(table_type, "features"):
        return convert_dataset(table.with_format(None), source)
    raise InputError(
        f"{source}: expected a path, a list of dicts, a pandas or Polars DataFrame, or one split "
        f"of a Hugging Face data set, not {table_type.__name__}"
    )


def _convert_pandas_frame(frame: Any, source: str) -> Iterator[Row]:
    if not frame.columns.is_unique:
        duplicate = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source}: two columns are both named {duplicate!r}. Rename one")
    index_names = [name for name in frame.index.names if name and name not in frame.columns]
    if index_names:  # a named index is a column, as after set_index("id")
        frame = frame.reset_index(index_names)
    return convert_records(frame.to_dict("records"), source, dict(frame.dtypes))
