"""The sandbox settings that users choose."""

from typing import Annotated, Literal

from pydantic import Field

from harness.validation import StrictModel


class SandboxOptions(StrictModel):
    """The kind of sandbox, and the limits of one program.

    Attributes:
        kind: "wasm" has only the standard library, and needs the `code` extra. "bubblewrap" also
            has the installed packages, and needs Linux and the `bwrap` program.
        timeout: The wall-clock limit in seconds, for the program and its tests together.
        memory_mb: The memory limit in MiB, including the interpreter.
    """

    kind: Literal["wasm", "bubblewrap"] = "wasm"
    timeout: Annotated[float, Field(ge=0.1, le=3600)] = 10
    memory_mb: Annotated[int, Field(ge=64, le=1024**2)] = 512

    @property
    def memory_bytes(self) -> int:
        return self.memory_mb * 1024**2
