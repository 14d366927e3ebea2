"""Experiment 2: classify the held-out notes by prompting (docs/reference-experiments.md)."""

from collections.abc import Iterator
from itertools import islice

from pydantic import NonNegativeInt

from harness import InputError, Item, LabelReader, Task

from .field_notes import HELD_OUT_INDICES, LABELLED_INDICES, LABELS, Note, generate_note

# Turkish without accents, like the notes: "Put the meter reader's note in one of these classes."
_INSTRUCTION = """\
Sayac okuyucusunun notunu su siniflardan birine ayir. Yalnizca sinifin adini yaz.
- olagan: okuma ya da olcum normal yapildi, vana ve kapak kontrol edildi, sorun gorulmedi
- erisilemedi: abone evde bulunamadi, kapi kapali ya da kilitli, zil calmadi, bodruma girilemedi
- sayac arizasi: sayac durmus, cami kirik, ibre ya da mekanizma donmuyor, rakamlar silik
- kacak suphesi: muhur kopmus, baglanti, boru ya da kelepce degistirilmis, sayac ters takilmis
"""


class Notes(Task):
    """Four-class text classification with optional few-shot examples.

    Args:
        shots: The number of labelled examples in each prompt.

    Raises:
        InputError: `shots` exceeds the number of labelled notes.
    """

    labels = LABELS

    def __init__(self, shots: NonNegativeInt = 0) -> None:
        if shots > len(LABELLED_INDICES):
            raise InputError(
                f"shots={shots} exceeds the number of labelled notes, {len(LABELLED_INDICES)}"
            )
        self._shot_count = shots
        self._reader = LabelReader(LABELS)

    def items(self) -> Iterator[Item]:
        labelled_notes = [generate_note(index) for index in LABELLED_INDICES]
        for note in map(generate_note, HELD_OUT_INDICES):
            prompt = self._build_prompt(note, labelled_notes)
            yield Item(id=note.id, prompt=prompt, gold=note.label, fields={"text": note.text})

    def read(self, text: str, item: Item) -> str | None:
        return self._reader.read(text)

    def _build_prompt(self, note: Note, labelled_notes: list[Note]) -> str:
        # An example with the same text as `note` would leak the gold label into the prompt.
        candidates = (example for example in labelled_notes if example.text != note.text)
        examples = islice(candidates, self._shot_count)
        example_text = "".join(
            f"\nNot: {example.text}\nSinif: {example.label}\n" for example in examples
        )
        return f"{_INSTRUCTION}{example_text}\nNot: {note.text}\nSinif:"
