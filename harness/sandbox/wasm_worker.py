"""The worker process of `wasm.py`. It runs as a script and exits when its stdin is closed."""

import faulthandler
import json
import os
import signal
import sys
from typing import Any, TextIO

import eryx

# If the runtime does not enforce its own timeout, the process exits this much later.
WATCHDOG_DELAY_SECONDS = 30


def detach_standard_streams() -> tuple[TextIO, TextIO]:
    """Return private copies of stdin and stdout. Programs inherit only the null device."""
    requests = os.fdopen(os.dup(0))
    responses = os.fdopen(os.dup(1), "w")
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)
    return requests, responses


def handle_request(request: dict[str, Any], responses: TextIO) -> None:
    output = bytearray()

    def send_response(*, timed_out: bool = False, must_stop: bool = False) -> None:
        text = output[: request["max_output_bytes"]].decode(errors="replace")
        response = {"output": text, "timed_out": timed_out, "must_stop": must_stop}
        print(json.dumps(response), file=responses, flush=True)

    def append_output(chunk: bytes) -> None:
        output.extend(chunk)
        if len(output) > request["max_output_bytes"]:
            send_response(must_stop=True)
            os._exit(0)

    limits = eryx.ResourceLimits(
        execution_timeout_ms=round(request["timeout"] * 1000),
        max_memory_bytes=request["max_memory_bytes"],
        max_vfs_bytes=request["max_file_bytes"],
    )
    timed_out = False
    try:
        # No `network`, `volumes` or `callbacks` are granted.
        sandbox = eryx.Sandbox(
            resource_limits=limits, on_stdout=append_output, on_stderr=append_output
        )
        sandbox.execute(request["script"])
    except TimeoutError:
        timed_out = True
    except eryx.EryxError as error:
        if not output:  # the script did not start
            output.extend(str(error).encode())
    send_response(timed_out=timed_out)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to the whole console
    requests, responses = detach_standard_streams()
    for line in requests:
        request = json.loads(line)
        watchdog_timeout = request["timeout"] + WATCHDOG_DELAY_SECONDS
        faulthandler.dump_traceback_later(watchdog_timeout, exit=True, file=sys.stderr)
        handle_request(request, responses)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
