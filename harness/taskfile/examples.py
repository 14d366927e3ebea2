"""Select the rows of a task file's few-shot examples."""

from itertools import islice

from harness.errors import InputError
from harness.tables.row import Row
from harness.taskfile.rows import read_source
from harness.taskfile.spec import Examples
from harness.taskfile.template_set import TemplateSet


class ExampleRows:
    """The first `shots` rows of `examples.data`, or of each of its groups.

    Attributes:
        groups: The rows by their value of `group_by`, or under "" if that key is not set.
    """

    def __init__(self, source: Examples | None, templates: TemplateSet) -> None:
        self.groups: dict[str, list[Row]] = {}
        self._column = source.group_by if source else None
        if source is None or not source.shots:
            return
        rows = read_source(source, templates.get_used_columns())
        for row in rows if self._column else islice(rows, source.shots):
            group = self.groups.setdefault(self._get_value(row), [])
            if len(group) < source.shots:
                group.append(row)
        if "shots" in source.model_fields_set:
            self._check_row_counts(source.shots, templates.task_name)

    def find_group(self, row: Row) -> str:
        """Return the key in `groups` for an item's row, or raise `InputError` if there is none."""
        value = self._get_value(row)
        if value not in self.groups:
            raise InputError(
                f"{row.source_location}: examples.data has no row whose {self._column} is {value!r}"
            )
        return value

    def _get_value(self, row: Row) -> str:
        return row.get_text(self._column) if self._column else ""

    def _check_row_counts(self, shot_count: int, task_name: str) -> None:
        for value, rows in (self.groups or {"": []}).items():
            if len(rows) < shot_count:
                condition = f" whose {self._column} is {value!r}" if self._column else ""
                raise InputError(
                    f"{task_name}: examples.data has {len(rows)} rows{condition}, too few for "
                    f"{shot_count} shots"
                )
