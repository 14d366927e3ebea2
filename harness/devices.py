"""Chooses the torch device for a local model."""

from typing import Any

from harness.errors import InputError, import_extra, truncate_text

_MAX_CAUSE_LENGTH = 200


def select_device(name: str | None) -> Any:
    """Return the torch device called `name`, or else an accelerator if there is one, or the CPU.

    Raises:
        InputError: The device does not exist, or torch is not installed.
    """
    torch = import_extra("torch", "hf")
    try:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        device = torch.device(name or accelerator or "cpu")
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = truncate_text(str(error), _MAX_CAUSE_LENGTH)
        raise InputError(f"device={name} is not available: {cause}") from None
    return device
