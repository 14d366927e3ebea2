"""An application as a backend: `--backend examples/app.py:answer`."""

import re


def answer(prompt: str) -> str:
    """Reply with the sum of the integers in `prompt`. Call your own application here instead."""
    numbers = [int(number) for number in re.findall(r"\d+", prompt)]
    return f"Answer: {sum(numbers)}"
