"""Serves the viewer on the loopback interface, from a background thread."""

import logging
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Self

import uvicorn

from harness.errors import InputError
from harness.viewer.app import create_app
from harness.viewer.catalog import RunCatalog
from harness.viewer.security import LOOPBACK_ADDRESS, AccessPolicy

_SHUTDOWN_TIMEOUT_SECONDS = 1
_SERVER_LOGGER = logging.getLogger("uvicorn.error")


class Viewer:
    """A running viewer. As a context manager, it stops on exit.

    Attributes:
        url: The address of the first page, including the access token.
    """

    def __init__(self, path: Path, port: int) -> None:
        catalog = RunCatalog(path)
        try:
            listening_socket = socket.create_server((LOOPBACK_ADDRESS, port))
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot listen on --port {port}: {error}. --port 0 selects a free port"
            ) from None
        self._policy = AccessPolicy(listening_socket.getsockname()[1])
        self.url = self._policy.url
        config = uvicorn.Config(
            create_app(catalog, self._policy),
            access_log=False,  # it would contain the token
            log_config=None,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listening_socket],), name="harness-viewer", daemon=True
        )
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def open_browser(self) -> None:
        """Open the first page in the default browser. This works once per viewer."""
        webbrowser.open(self._policy.launch_url)

    def wait_until_closed(self) -> None:
        """Block until another thread calls `close`, or until Ctrl-C raises `KeyboardInterrupt`."""
        self._thread.join()

    def close(self) -> None:
        """Stop the server, and release its port."""
        # uvicorn would log a traceback for each request that it cancels, such as a slow refresh.
        _SERVER_LOGGER.addFilter(self._is_from_other_thread)
        self._server.should_exit = True
        self._thread.join()
        _SERVER_LOGGER.removeFilter(self._is_from_other_thread)

    def _is_from_other_thread(self, record: logging.LogRecord) -> bool:
        return record.thread != self._thread.ident
