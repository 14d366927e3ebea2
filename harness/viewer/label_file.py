"""The CSV file of labels beside a run, which `harness calibrate` reads."""

import csv
import threading
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import quote

from harness.errors import InputError
from harness.rendering.escaping import quote_spreadsheet_formula

_COLUMNS = ("id", "label")
_ENCODING = "utf-8-sig"
_write_lock = threading.Lock()

type _Row = dict[str, str]


class LabelFile:
    """The labels of one run, for its primary score or for one named scorer.

    Each method reads the file again, so rows and columns that the user adds to it are kept.
    """

    def __init__(self, run_path: Path, scorer: str | None) -> None:
        scorer_suffix = f".{quote(scorer, safe='')}" if scorer else ""
        self.path = run_path.with_name(f"{run_path.stem}{scorer_suffix}.labels.csv")
        if self.path.is_symlink():
            raise InputError(f"{self.path} is a symbolic link, which the viewer does not follow")

    def read_labels(self) -> dict[str, str]:
        """Return the non-empty labels by the text of their `id` cell."""
        return {row["id"]: row["label"] for row in self._read_rows() if row["label"].strip()}

    def write_label(self, item_id: str, label: str) -> None:
        """Add or replace the label of one item."""
        id_cell = quote_spreadsheet_formula(item_id)
        with _write_lock:
            rows = self._read_rows()
            matching_row = next((row for row in rows if row["id"] == id_cell), None)
            if matching_row:
                matching_row["label"] = label
            else:
                rows.append({"id": id_cell, "label": label})
            self._write_rows(rows)

    def _read_rows(self) -> list[_Row]:
        if not self.path.exists():
            return []
        try:
            with self.path.open(encoding=_ENCODING, newline="") as stream:
                rows = list(csv.DictReader(stream, restval=""))
        except (OSError, UnicodeError, csv.Error) as error:
            raise InputError(f"cannot read {self.path} as UTF-8 CSV: {error}") from None
        # `DictReader` stores the cells beyond the header's columns under the key None.
        if any(None in row or not row.keys() >= set(_COLUMNS) for row in rows):
            raise InputError(f"{self.path} must be comma-separated, with the columns id and label")
        return rows

    def _write_rows(self, rows: list[_Row]) -> None:
        """Replace the file in one step, so that a crash cannot lose earlier labels."""
        try:
            with NamedTemporaryFile(
                "w", encoding=_ENCODING, newline="", dir=self.path.parent, delete=False
            ) as stream:
                writer = csv.DictWriter(stream, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)
            Path(stream.name).replace(self.path)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
