"""The Linux sandbox for code that needs native packages: this Python, under bubblewrap."""

import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.sandbox.options import SandboxOptions
from harness.sandbox.protocol import (
    MAX_RAW_OUTPUT_BYTES,
    MAX_TEMPORARY_FILE_BYTES,
    SandboxError,
    ScriptResult,
)
from harness.sandbox.seccomp import build_seccomp_filter

# Not all of /usr, where container images often keep the user's application.
_SYSTEM_LIBRARY_PATHS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")
_ISOLATION_FLAGS = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session"
)
# Each further thread or allocator arena reserves address space, which counts against the limit.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
_MAX_OPEN_FILE_COUNT = 256

_PRELUDE_TEMPLATE = """\
import os, resource, site, sys
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # stdin holds this script
resource.setrlimit(resource.RLIMIT_AS, ({memory_bytes}, {memory_bytes}))
resource.setrlimit(resource.RLIMIT_NOFILE, ({file_count}, {file_count}))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
site.setquit()
sys.path += {package_directories!a}
"""


class BubblewrapSandbox:
    def execute_script(self, script: str, options: SandboxOptions) -> ScriptResult:
        bwrap_path = shutil.which("bwrap")
        if bwrap_path is None:
            raise SandboxError("bwrap is not on the PATH. Install the Linux package bubblewrap")
        prelude = _PRELUDE_TEMPLATE.format(
            memory_bytes=options.memory_bytes,
            file_count=_MAX_OPEN_FILE_COUNT,
            package_directories=site.getsitepackages(),
        )
        with (
            _open_bytes(build_seccomp_filter()) as filter_file,
            _open_bytes((prelude + script).encode()) as script_file,
        ):
            process = subprocess.Popen(
                [bwrap_path, *_build_arguments(filter_file.fileno())],
                stdin=script_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=_ENVIRONMENT,
                pass_fds=[filter_file.fileno()],
                start_new_session=True,  # Ctrl-C must not end a program that is being scored
            )
        return _collect_result(process, options.timeout)


@contextmanager
def _open_bytes(content: bytes) -> Iterator[IO[bytes]]:
    """Provide an unnamed file with `content`, for a child process to read."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def _build_arguments(filter_descriptor: int) -> list[str]:
    """Mount only the interpreter and its libraries, read-only, and an empty /tmp."""
    interpreter_path = str(Path(sys.executable).resolve())
    library_directory = str(Path(sys.base_prefix, "lib").resolve())
    read_only_paths = [
        *_SYSTEM_LIBRARY_PATHS,
        interpreter_path,
        library_directory,
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
    ]
    arguments = [*_ISOLATION_FLAGS.split(), "--seccomp", str(filter_descriptor)]
    arguments += ["--size", str(MAX_TEMPORARY_FILE_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for path in read_only_paths:
        arguments += ["--ro-bind-try", path, path]
    arguments += ["--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"]
    # Without /proc, the dynamic loader cannot find libpython relative to the interpreter.
    arguments += ["--setenv", "LD_LIBRARY_PATH", library_directory]
    return [*arguments, interpreter_path, "-I", "-S", "-X", "utf8", "-"]


def _collect_result(process: subprocess.Popen[bytes], timeout: float) -> ScriptResult:
    """Read the output until the process exits, or until it exceeds the time or output limit."""
    assert process.stdout
    timed_out = threading.Event()

    def stop_after_timeout() -> None:
        timed_out.set()
        process.kill()

    timer = threading.Timer(timeout, stop_after_timeout)
    timer.start()
    with process:
        output = process.stdout.read(MAX_RAW_OUTPUT_BYTES)
        timer.cancel()
        process.kill()
    return ScriptResult(output.decode(errors="replace"), timed_out.is_set())
