"""The options that every table format's reader receives."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

AUTOMATIC_HASH = "auto"  # the value of `sha256` that stands for the first download's hash


class TableOptions(NamedTuple):
    """How to read one table.

    Attributes:
        source: The path, URL or `hf:` reference. Error messages start with it.
        expected_columns: Normalized column names that identify the header and the sheet.
        columns: The column names of a file that has no header.
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file.
        sha256: The hash of a URL's content.
        detect_header: Whether to check that the first line is a header. If it is data, the
            columns are named `column_1`, `column_2` and so on.
    """

    source: str
    expected_columns: frozenset[str] = frozenset()
    columns: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    sha256: str | None = None
    detect_header: bool = False

    @property
    def extension(self) -> str:
        """The file's extension in lower case, without a URL's query or a final `.gz`."""
        file_name = self.source.partition("?")[0] if "://" in self.source else self.source
        return Path(file_name.lower().removesuffix(".gz")).suffix
