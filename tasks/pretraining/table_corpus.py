"""Loading a corpus from a user's table of texts and labels."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from harness import InputError, Row, read_table

from ..field_notes import Note
from .corpus import Corpus, normalize_text, sample_each_class
from .options import Options

_TEXT_COLUMNS = ("text", "note", "sentence", "utterance", "message", "question")
_LABEL_COLUMNS = ("label", "category", "class", "intent", "answer")
_HELD_OUT_FRACTION = 0.2
_MAX_HELD_OUT_COUNT = 10_000
_MAX_TOKENS_PER_TEXT = 256

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words.
_UNSPACED_CHARACTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Combining accents and the Indic scripts, whose vowel signs `\w` does not match.
_EXTRA_WORD_CHARACTERS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_TOKEN_PATTERN = re.compile(
    f"([{_UNSPACED_CHARACTERS}]+)|((?:[^\\W{_UNSPACED_CHARACTERS}]|[{_EXTRA_WORD_CHARACTERS}])+)"
)
# pandas writes the integer 1 as 1.0 in a column that has empty cells.
_INTEGRAL_FLOAT_PATTERN = re.compile(r"^(-?\d+)\.0$")
_FINAL_PERIOD_PATTERN = re.compile(r"(?<=\w)\.$")


def tokenize_text(text: str) -> list[str]:
    """Split `text` into words, and a script without spaces into character unigrams and bigrams."""
    normalized_text = unicodedata.normalize("NFKC", text).casefold()
    tokens: list[str] = []
    for unspaced_text, word in _TOKEN_PATTERN.findall(normalized_text):
        if word:
            tokens.append(word)
        else:
            tokens.extend(unspaced_text)
            tokens.extend(first + second for first, second in pairwise(unspaced_text))
    return tokens[:_MAX_TOKENS_PER_TEXT]


def load_table_corpus(data_path: Path, options: Options) -> Corpus:
    """Read `data_path`, and hold out `options.test` or else a stratified sample of its rows.

    Raises:
        InputError: A column is missing, an id is repeated, or there are too few classes or rows.
    """
    canonical_labels: dict[str, str] = {}
    notes, text_column = _read_notes(data_path, options, canonical_labels)
    labels = sorted({note.label for note in notes if note.label})
    if len(labels) < 2:
        raise InputError(f"{data_path} has {len(labels)} class(es); a classifier needs at least 2")

    if options.test:
        held_out_notes, _ = _read_notes(options.test, options, canonical_labels)
        for note in held_out_notes:
            if note.label not in labels:
                raise InputError(
                    f"{options.test}: the label {note.label!r} of item {note.id} "
                    f"is not in {data_path}"
                )
    else:
        held_out_notes = _sample_held_out_notes(notes, options.seed)
        if not held_out_notes:
            raise InputError(f"{data_path} has too few labelled rows for a held-out set")

    # A duplicate of a held-out text would leak it into pretraining or training.
    held_out_texts = {normalize_text(note) for note in held_out_notes}
    remaining_notes = [note for note in notes if normalize_text(note) not in held_out_texts]
    training_notes = [note for note in remaining_notes if note.label]
    if untrained_labels := set(labels) - {note.label for note in training_notes}:
        raise InputError(
            f"the class {min(untrained_labels)!r} has no training rows: all its texts are held out"
        )
    pretraining_texts = [note.text for note in remaining_notes]
    random.Random(options.seed).shuffle(pretraining_texts)
    return Corpus(
        labels=labels,
        pretraining_texts=pretraining_texts,
        training_notes=training_notes,
        held_out_notes=held_out_notes,
        tokenize=tokenize_text,
        has_random_subsets=True,
        text_column=text_column,
    )


def _normalize_label(label: str) -> str:
    """Ignore letter case, the Unicode normalisation form and a final period."""
    return _FINAL_PERIOD_PATTERN.sub("", unicodedata.normalize("NFKC", label).casefold())


def _sample_held_out_notes(notes: list[Note], seed: int) -> list[Note]:
    """Return a stratified sample of the labelled notes with distinct texts, in file order."""
    notes_by_text = {normalize_text(note): note for note in notes if note.label}
    distinct_notes = list(notes_by_text.values())
    fraction = min(_HELD_OUT_FRACTION, _MAX_HELD_OUT_COUNT / len(distinct_notes))
    sampled_notes = set(sample_each_class(distinct_notes, fraction, seed))
    return [note for note in notes if note in sampled_notes]


def _read_notes(
    path: Path, options: Options, canonical_labels: dict[str, str]
) -> tuple[list[Note], str]:
    """Return the rows that have a text, and the name of the text column.

    `canonical_labels` maps each normalised label to its first spelling, and is updated.
    """
    text_candidates = [options.text] if options.text else _TEXT_COLUMNS
    label_candidates = [options.label] if options.label else _LABEL_COLUMNS
    rows = list(read_table(path, [*text_candidates, *label_candidates]))
    text_column = _find_column(rows, text_candidates, "text")
    label_column = _find_column(rows, label_candidates, "label")

    notes = []
    for row_index, row in enumerate(rows):
        label = row.get_text(label_column).strip() if row.has_column(label_column) else ""
        label = _INTEGRAL_FLOAT_PATTERN.sub(r"\1", label)
        label = canonical_labels.setdefault(_normalize_label(label), label)
        text = row.get_text(text_column)
        if text.strip():
            note_id = row.get_text("id") if row.has_column("id") else str(row_index)
            notes.append(Note(note_id, text, label))
    for note_id, count in Counter(note.id for note in notes).items():
        if count > 1:
            raise InputError(f"{path}: the id {note_id!r} occurs {count} times")
    return notes, text_column


def _find_column(rows: list[Row], candidates: Sequence[str], parameter_name: str) -> str:
    for candidate in candidates:
        if any(row.has_column(candidate) for row in rows):
            return candidate
    raise InputError(
        f"{rows[0].source_location}: no column is named {' or '.join(candidates)}. "
        f"Set -p {parameter_name}=NAME to one of: {', '.join(rows[0])}"
    )
