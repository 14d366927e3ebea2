"""The function that writes a task file."""

from collections.abc import Sequence
from pathlib import Path

from harness.taskfile.init import write_task_file
from harness.validation import split_commas


def init(
    data: str | Path,
    *,
    out: str | Path | None = None,
    sheet: str | None = None,
    prompt: str | Sequence[str] = (),
    gold: str | None = None,
) -> Path:
    """Write a task file for a table of questions and answers.

    Args:
        data: The path of the table.
        out: The path of the task file. By default, beside the table.
        sheet: The sheet of a workbook.
        prompt: The columns that make up the prompt. By default they are inferred.
        gold: The column of the correct answers. By default it is inferred.

    Returns:
        The path of the task file.

    Raises:
        InputError: The table can't be read, or its columns are ambiguous.
    """
    output_path = Path(out) if out else None
    return write_task_file(
        Path(data), output_path, sheet, prompt_columns=split_commas(prompt), gold_column=gold
    )
