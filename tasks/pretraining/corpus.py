"""The texts of the experiment, and the sampling of training subsets from them."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

from harness import InputError

from ..field_notes import (
    HELD_OUT_INDICES,
    LABELLED_INDICES,
    LABELS,
    UNLABELLED_INDICES,
    Note,
    generate_note,
)
from .options import Options

ALL_LABELS = "all"
_DEFAULT_TOTAL_COUNTS = (10, 20, 40, 80, 160)
_DEFAULT_PER_CLASS_COUNTS = (5, 10, 30)


@dataclass
class Corpus:
    """The data splits of the experiment.

    Attributes:
        labels: The class names.
        pretraining_texts: The texts to pretrain on.
        training_notes: The labelled notes that training subsets are sampled from.
        held_out_notes: The notes that every classifier is scored on.
        tokenize: Splits a text into words.
        has_random_subsets: Whether each training run samples its own subset. If false, a subset
            of a given total size is a prefix of `training_notes`.
        text_column: The name of the column that holds the texts.
    """

    labels: list[str]
    pretraining_texts: list[str]
    training_notes: list[Note]
    held_out_notes: list[Note]
    tokenize: Callable[[str], list[str]]
    has_random_subsets: bool
    text_column: str = "text"

    def sample_subset(self, count: int, seed: int, per_class: bool) -> list[Note]:
        """Return a stratified subset. For one `seed`, larger subsets contain the smaller ones."""
        if not (self.has_random_subsets or per_class):
            return self.training_notes[:count]
        generator = random.Random(seed)
        ranked_notes = []
        for class_notes in _shuffle_by_class(self.training_notes, generator):
            for index, note in enumerate(class_notes):
                rank = index if per_class else index / len(class_notes)
                tie_breaker = generator.random()
                ranked_notes.append((rank, tie_breaker, note))
        ranked_notes.sort()
        if per_class:
            subset = [note for rank, _, note in ranked_notes if rank < count]
        else:
            subset = [note for _, _, note in ranked_notes[:count]]
        generator.shuffle(subset)
        return subset


def _shuffle_by_class(notes: Sequence[Note], generator: random.Random) -> list[list[Note]]:
    """Return one shuffled list of notes per class, ordered by label."""
    notes_by_label = defaultdict(list)
    for note in notes:
        notes_by_label[note.label].append(note)
    return [
        generator.sample(class_notes, len(class_notes))
        for _, class_notes in sorted(notes_by_label.items())
    ]


def sample_each_class(notes: Sequence[Note], fraction: float, seed: int) -> list[Note]:
    """Return `fraction` of the notes of each class, rounded to the nearest count."""
    return [
        note
        for class_notes in _shuffle_by_class(notes, random.Random(seed))
        for note in class_notes[: round(len(class_notes) * fraction)]
    ]


def normalize_text(note: Note) -> str:
    """Return the key by which two notes count as duplicates."""
    return " ".join(note.text.casefold().split())


def generate_reference_corpus() -> Corpus:
    return Corpus(
        labels=LABELS,
        pretraining_texts=[generate_note(index).text for index in UNLABELLED_INDICES],
        training_notes=[generate_note(index) for index in LABELLED_INDICES],
        held_out_notes=[generate_note(index) for index in HELD_OUT_INDICES],
        tokenize=_tokenize_reference_text,
        has_random_subsets=False,
    )


def _tokenize_reference_text(text: str) -> list[str]:
    return [word.strip(",") for word in text.lower().split()]


def compute_subset_sizes(corpus: Corpus, options: Options) -> dict[str, int]:
    """Map each label count, such as "10" or "all", to its total number of notes, smallest first.

    Raises:
        InputError: The corpus has too few training notes for one of the label counts.
    """
    class_sizes = Counter(note.label for note in corpus.training_notes)
    subset_sizes = {}
    for count in options.counts or _get_default_counts(class_sizes, options.per_class):
        if isinstance(count, str):
            size = class_sizes.total()
        elif options.per_class:
            if options.counts:
                _check_class_sizes(class_sizes, count)
            size = sum(min(count, class_size) for class_size in class_sizes.values())
        else:
            size = count
        if size > class_sizes.total():
            raise InputError(
                f"too few rows for counts={count}: there are {class_sizes.total()} training rows"
            )
        subset_sizes[str(count)] = size
    return dict(sorted(subset_sizes.items(), key=lambda entry: entry[1]))


def _get_default_counts(class_sizes: Counter[str], per_class: bool) -> Sequence[int | str]:
    if not per_class:
        return _DEFAULT_TOTAL_COUNTS
    median_size = median_low(class_sizes.values())
    counts = [count for count in _DEFAULT_PER_CLASS_COUNTS if count < median_size]
    return [*counts, ALL_LABELS]


def _check_class_sizes(class_sizes: Counter[str], count: int) -> None:
    label, class_size = class_sizes.most_common()[-1]
    if count > class_size:
        raise InputError(
            f"too few rows for counts={count} with per_class=true: "
            f"the class {label!r} has {class_size} training rows"
        )
