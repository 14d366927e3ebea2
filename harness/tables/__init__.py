"""Read tables from files, URLs, Hugging Face data sets and Python objects."""

from harness.tables.reader import read_table
from harness.tables.row import Row

__all__ = ["Row", "read_table"]
