"""Read Parquet files."""

import io
from collections.abc import Iterator
from typing import Any

from harness.errors import import_extra, wrap_plugin_errors
from harness.tables.options import TableOptions
from harness.tables.records import convert_records
from harness.tables.row import Row, normalize_header
from harness.tables.size_limit import check_size

_BATCH_ROW_COUNT = 2048


def read_parquet(data: bytes, options: TableOptions) -> Iterator[Row]:
    """Read `data` in batches, after checking its uncompressed size."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    with wrap_plugin_errors(f"reading {options.source}"):
        file = parquet.ParquetFile(io.BytesIO(data))
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in row_groups), options.source)
        normalize_header(file.schema_arrow.names, options.source)  # rejects a repeated name
        records = _read_records(file, options.source)
        column_types = {field.name: field.type for field in file.schema_arrow}
        yield from convert_records(records, options.source, column_types)


def _read_records(file: Any, source: str) -> Iterator[dict[str, Any]]:
    """Check the size again, because a file's metadata counts a repeated value only once."""
    byte_count = 0
    for batch in file.iter_batches(_BATCH_ROW_COUNT):
        byte_count += batch.nbytes
        check_size(byte_count, source)
        yield from batch.to_pylist()
