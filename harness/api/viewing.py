"""The function that starts the viewer."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import import_extra
from harness.storage.references import DEFAULT_RUN_DIRECTORY, RunReference, resolve_run_path

if TYPE_CHECKING:
    from harness.viewer.server import Viewer


def view(
    runs: RunReference = DEFAULT_RUN_DIRECTORY, *, port: int = 0, browser: bool = True
) -> Viewer:
    """Start the viewer in a background thread. This needs the `view` extra.

    Args:
        runs: A directory of run files, or one run: its path, "latest" or its summary.
        port: The port on 127.0.0.1, or 0 for any free port.
        browser: Whether to open the viewer in the default browser.

    Returns:
        The running viewer. Its `url` is its address, and its `close()` stops it.

    Raises:
        InputError: `runs` is neither a directory nor a run file, or `port` is not available.
    """
    import_extra("starlette", "view")
    import_extra("uvicorn", "view")
    from harness.viewer.server import Viewer

    viewer = Viewer(Path(resolve_run_path(runs)), port)
    if browser:
        viewer.open_browser()
    return viewer
