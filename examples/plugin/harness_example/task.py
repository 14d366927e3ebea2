"""A task with two calls per sample, registered as `checked-sums` in pyproject.toml."""

from collections.abc import Iterator

from harness import Ask, Item, NumberReader, Task

OFF_BY_ONE_SCORE = 0.5


class CheckedSums(Task):
    """The model drafts a sum and then checks its draft. An off-by-one answer gets partial credit.

    Args:
        items: The number of items to generate.
    """

    def __init__(self, items: int = 10) -> None:
        self.item_count = items

    def items(self) -> Iterator[Item]:
        for first_term in range(self.item_count):
            second_term = first_term * 7
            yield Item(
                id=f"sum-{first_term}",
                prompt=f"What is {first_term} plus {second_term}?",
                gold=str(first_term + second_term),
            )

    async def solve(self, item: Item, ask: Ask) -> str:
        draft = await ask(item.prompt)
        return await ask(f"{item.prompt}\nA draft says: {draft}\nCheck it, and give the answer.")

    def read(self, text: str, item: Item) -> str | None:
        return NumberReader().read(text)

    def score(self, vote: str, item: Item) -> float:
        if vote == item.gold:
            return 1.0
        expected_sum = int(item.gold)
        if vote in (str(expected_sum - 1), str(expected_sum + 1)):
            return OFF_BY_ONE_SCORE
        return 0.0
