import asyncio
import random
from collections import Counter

import pytest
from simulated_time import simulate_time

import harness


class NumberedTask(harness.Task):
    """Every gold is "a". With `group_size`, consecutive items form groups."""

    def __init__(self, item_count=400, group_size=None, prefix=""):
        self.item_count = int(item_count)
        self.group_size = group_size
        self.prefix = prefix

    def items(self):
        for index in range(self.item_count):
            group = self.group_size and f"group {index // self.group_size}"
            yield harness.Item(f"{self.prefix}{index}", f"{self.prefix}{index}", "a", {}, group)


class SimulatedModels:
    """A backend on which the model "NAME-80" is right on 80% of the items.

    An item has the same difficulty for all models, so equal accuracies give equal answers.

    Attributes:
        call_counts: The number of calls of each model.
        get_error: Returns an exception to raise for a model and a prompt, or None.
        max_delay: The most simulated seconds that a reply takes.
    """

    def __init__(self):
        self.call_counts = Counter()
        self.get_error = lambda model, prompt: None
        self.max_delay = 0
        self._delays = random.Random(0)

        async def answer(prompt, model):
            return await self._generate_reply(prompt, model)

        self.backend = answer

    async def _generate_reply(self, prompt, model):
        self.call_counts[model] += 1
        await asyncio.sleep(self._delays.uniform(0, self.max_delay))
        if error := self.get_error(model, prompt):
            raise error
        is_correct = random.Random(prompt).random() * 100 < int(model.rpartition("-")[2])
        usage = harness.Usage(input=10, output=5)
        return harness.Reply(text="a" if is_correct else "b", usage=usage)

    def run(self, model, task=None, **settings):
        return harness.run(task or NumberedTask(), model=model, **self._complete(settings))

    def sweep(self, models, task=None, **settings):
        return harness.sweep(task or NumberedTask(), models=models, **self._complete(settings))

    def resume(self, path, **settings):
        return harness.resume(path, **{"task": NumberedTask()} | self._complete(settings))

    def _complete(self, settings):
        return {"backend": self.backend, "concurrency": 4, "progress": False} | settings


@pytest.fixture
def clock():
    with simulate_time():
        yield


@pytest.fixture
def models(clock):
    return SimulatedModels()


@pytest.fixture
def create_task():
    return NumberedTask
