"""The benchmark's task for Inspect: a majority vote over `sample_count` epochs."""

from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool


def build_sample(row):
    return Sample(input=row["question"], target=str(row["answer"]))


@tool(name="add_numbers")
def create_addition_tool():
    async def add_numbers(left: int, right: int):
        """Add two numbers.

        Args:
            left: The first number.
            right: The second number.
        """
        return left + right

    return add_numbers


@task
def create_sums_task(data_path: str, sample_count: int, has_tool: bool):
    return Task(
        dataset=json_dataset(data_path, build_sample),
        solver=[use_tools(create_addition_tool()), generate()] if has_tool else generate(),
        scorer=match(numeric=True),
        epochs=Epochs(sample_count, "mode"),
    )
