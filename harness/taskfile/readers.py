"""Create the answer reader for a task file. Readers are imported on demand, for start-up time."""

from collections.abc import Iterable, Sequence

from harness.answers.number import NumberReader
from harness.answers.reader import Reader
from harness.errors import InputError
from harness.taskfile.spec import TaskFile

_MAX_LABEL_COUNT = 5000


def create_reader(spec: TaskFile, labels: Sequence[str] = ()) -> Reader:
    """Return the reader for `spec.answer`, restricted to the matches of `spec.pattern` if set."""
    reader = _create_base_reader(spec, labels)
    if not spec.pattern:
        return reader
    from harness.answers.pattern import PatternReader

    return PatternReader(spec.pattern, reader)


def _create_base_reader(spec: TaskFile, labels: Sequence[str]) -> Reader:
    if spec.answer == "number":
        return NumberReader(spec.decimal or ".", spec.tolerance)
    if spec.answer == "math":
        from harness.answers.symbolic import MathReader

        return MathReader()
    if spec.answer == "json":
        from harness.answers.structured import JsonReader

        return JsonReader(spec.json_schema, spec.fields, spec.partial)
    from harness.answers.choice import ChoiceReader
    from harness.answers.label import LabelReader
    from harness.answers.text import TextReader

    if spec.answer == "label":
        return LabelReader(labels)
    return ChoiceReader() if spec.answer == "choice" else TextReader()


def collect_labels(golds: Iterable[str]) -> list[str]:
    """Return the distinct labels among `golds`, sorted, with one spelling of each."""
    from harness.answers.phrases import normalize_label

    spellings = sorted(set(golds) - {""}, reverse=True)
    labels = {normalize_label(spelling): spelling for spelling in spellings}
    if len(labels) > _MAX_LABEL_COUNT:
        raise InputError(
            f"the golds contain more than {_MAX_LABEL_COUNT:,} labels. For open answers, set "
            "`answer: text`"
        )
    return [labels[key] for key in sorted(labels)]
