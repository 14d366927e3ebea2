"""The code that runs inside a sandbox. `runner.py` sends its source, so it imports no harness code.

It prints `token` when it starts. After the program and the tests it prints `token` again, then a
status line and an error message. The token is random, so a program cannot print a report itself.
"""

import io
import linecache
import sys
from collections.abc import Buffer
from typing import TextIO

MAX_OUTPUT_BYTES = 16_000
MAX_MESSAGE_LENGTH = 2000
TRACEBACK_FRAME_COUNT = 5


class TruncatingWriter(io.RawIOBase):
    """Forwards the first `MAX_OUTPUT_BYTES` bytes to `stream`, and discards the rest."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._byte_count = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer, /) -> int:
        view = memoryview(data)
        remaining_count = MAX_OUTPUT_BYTES - self._byte_count
        if remaining_count >= 0:
            self._stream.write(bytes(view[:remaining_count]).decode(errors="replace"))
            if view.nbytes > remaining_count:
                self._stream.write(f"\n[output truncated after {MAX_OUTPUT_BYTES:,} bytes]\n")
            self._stream.flush()
        self._byte_count += view.nbytes
        return view.nbytes


def format_error(error: BaseException, sources: dict[str, str]) -> str:
    import traceback  # slow to import in WebAssembly, and needed only after a failure

    for file_name, source in sources.items():
        linecache.cache[file_name] = (len(source), None, source.splitlines(True), file_name)
    program_frames = error.__traceback__ and error.__traceback__.tb_next
    lines = traceback.format_exception(
        type(error), error, program_frames, limit=-TRACEBACK_FRAME_COUNT
    )
    return "".join(lines)[-MAX_MESSAGE_LENGTH:]


def execute_sources(sources: dict[str, str], is_script: bool) -> tuple[str, str]:
    """Execute `sources`, keyed by file name, in one module. Return the status and the message."""
    module = type(sys)("__main__" if is_script else "program")
    sys.modules[module.__name__] = module
    execute_code = exec  # bound before the program can replace the built-in
    try:
        code_objects = []
        for file_name, source in sources.items():
            code_objects.append(compile(source, file_name, "exec"))
        for code_object in code_objects:
            execute_code(code_object, vars(module))
    except MemoryError:
        vars(module).clear()
        return "memory", ""
    except AssertionError as error:
        return "assertion", format_error(error, sources)
    except BaseException as error:
        if is_script and isinstance(error, SystemExit) and not error.code:
            return "passed", ""
        return "exception", format_error(error, sources)
    return "passed", ""


def run_and_report(sources: dict[str, str], is_script: bool, token: str) -> None:
    stream = sys.stdout
    print(token, end="", file=stream, flush=True)
    writer = TruncatingWriter(stream)
    sys.stdout = io.TextIOWrapper(writer, "utf-8", "backslashreplace", write_through=True)
    sys.stderr = sys.stdout
    status, message = execute_sources(sources, is_script)
    stream.write(f"{token}{status}\n{message.encode(errors='replace').decode()}")
    stream.flush()
