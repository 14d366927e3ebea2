"""Experiment 1: a fictional utility's water bills (docs/reference-experiments.md)."""

from collections.abc import Iterator
from functools import cache

from pydantic import PositiveInt

from harness import REFERENCE_SEED, Item, LinearCongruentialGenerator, Task, find_last_number

# Each tier's lower bound in cubic metres, and its price per cubic metre.
_TIERS = ((0, 3), (10, 5), (25, 8), (40, 12))
_FIXED_FEE = 20
_DISCOUNT_PERCENTAGES = {"konut": 0, "resmi": 10, "tarim": 20}
_SUBSCRIBER_PROBABILITIES = {"konut": 0.40, "resmi": 0.34, "tarim": 0.26}
_CONSUMPTION_RANGE = range(6, 58)
_FIRST_ITEM_ID = 7001
_SEED_OFFSET = 900
_PROMPT_TEMPLATE = (
    "Tarife: ilk 10 m3 birim 3 , sonraki 15 m3 birim 5 , sonraki 15 m3 birim 8 , 40 ustu birim 12"
    " . Sabit bedel 20 . Abone tipi indirimi yuzde konut 0 , tarim 20 , resmi 10 . Tutari hesapla"
    " . Once her basamagi ayri ayri adim adim yaz , sonra sonucu yaz . Talep: tuketim {m3} m3"
    " abone tipi {subscriber} tutar ne kadar"
)


def compute_bill(consumption: int, subscriber: str) -> int:
    """Return the amount due for `consumption` cubic metres, rounded down after the discount."""
    total = _FIXED_FEE
    unbilled_volume = consumption
    for lower_bound, unit_price in reversed(_TIERS):
        total += max(unbilled_volume - lower_bound, 0) * unit_price
        unbilled_volume = min(unbilled_volume, lower_bound)
    return total * (100 - _DISCOUNT_PERCENTAGES[subscriber]) // 100


@cache
def _build_prompt_and_gold(consumption: int, subscriber: str) -> tuple[str, str]:
    prompt = _PROMPT_TEMPLATE.format(m3=consumption, subscriber=subscriber)
    return prompt, str(compute_bill(consumption, subscriber))


def _generate_item(index: int) -> Item:
    generator = LinearCongruentialGenerator(REFERENCE_SEED + _SEED_OFFSET + index)
    consumption = generator.draw_choice(_CONSUMPTION_RANGE)
    subscriber = generator.draw_weighted_choice(_SUBSCRIBER_PROBABILITIES)
    prompt, gold = _build_prompt_and_gold(consumption, subscriber)
    fields = {"m3": consumption, "subscriber": subscriber}
    return Item(str(_FIRST_ITEM_ID + index), prompt, gold, fields)


class Tariff(Task):
    """Multi-step arithmetic on a tiered tariff. The vote is the last number of the reply.

    Args:
        items: The number of items to generate.
    """

    def __init__(self, items: PositiveInt = 60) -> None:
        self._item_count = items

    def items(self) -> Iterator[Item]:
        return map(_generate_item, range(self._item_count))

    def read(self, text: str, item: Item) -> str | None:
        return find_last_number(text)
