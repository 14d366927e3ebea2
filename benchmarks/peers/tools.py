"""The tool of the harness's tool loop. `inspect_task.py` has the same one."""


async def add_numbers(left: int, right: int) -> int:
    """Add two numbers."""
    return left + right
