"""Checks each item's first request against the backend, before any call is made."""

from harness.backend import Reply, Request
from harness.client.cancellation import SampleSuspended
from harness.errors import InputError
from harness.execution.sampler import Sampler
from harness.runs.setup import RunSetup
from harness.storage.calls import has_calls
from harness.storage.items import has_images, iter_item_rows
from harness.storage.records import CallKey
from harness.storage.run_file import RunFile


class PreflightError(InputError):
    """A run was refused before its first call."""


async def check_first_requests(setup: RunSetup, run: RunFile) -> None:
    """Start a sample of each item, if the task sends more than text, and stop it at its first call.

    Raises:
        PreflightError: The backend lacks a capability, or refuses an image or a schema.
    """
    if has_calls(run) or not (setup.task.required_capabilities or has_images(run)):
        return
    context = setup.build_ask_context(dict.fromkeys(setup.endpoints, _abort_before_call))
    sampler = Sampler(setup.task, context, run)
    for row in iter_item_rows(run):
        try:
            await sampler.take_sample(row, 0)
        except SampleSuspended:
            continue
        except InputError as error:
            raise PreflightError(str(error)) from error


async def _abort_before_call(key: CallKey, request: Request) -> Reply:
    raise SampleSuspended
