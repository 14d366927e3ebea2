"""The run files that the viewer may serve, with caches of what it has read from them."""

import threading
from collections import OrderedDict, defaultdict
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from harness.errors import InputError
from harness.storage.run_file import open_reader
from harness.viewer.snapshot import RunSnapshot, read_file_version

_RUN_FILE_PATTERNS = ("*.db", "*/*.db")
_MAX_CACHED_SNAPSHOTS = 3
# A snapshot that takes longer than this to build is refreshed only when the page polls.
_MAX_BLOCKING_REFRESH_SECONDS = 0.5
# Such a refresh then waits this multiple of its own duration, to leave CPU time for the run.
_REFRESH_INTERVAL_FACTOR = 3


class UnknownResourceError(InputError):
    """A URL names a run or an item that the viewer does not serve."""


class _CachedSnapshot(NamedTuple):
    snapshot: RunSnapshot
    build_seconds: float
    end_time: float


class RunCatalog:
    """The run files in a directory and its direct subdirectories, or one run file.

    A run's name is its path relative to `directory`. A name from a URL is only ever looked up
    among the listed names, and never used to build a path.
    """

    def __init__(self, path: Path) -> None:
        self.single_run_name = None
        self.directory = path.resolve()
        if not path.is_dir():
            with open_reader(path):  # raises InputError unless it is a run file
                self.single_run_name = self.directory.name
            self.directory = self.directory.parent
        self._snapshots: OrderedDict[str, _CachedSnapshot] = OrderedDict()
        self._eviction_lock = threading.Lock()
        self._build_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def list_paths(self) -> dict[str, Path]:
        """Return each run file's path by its name, omitting links that leave the directory."""
        if self.single_run_name:
            paths = [self.directory / self.single_run_name]
        else:
            paths = [
                path for pattern in _RUN_FILE_PATTERNS for path in self.directory.glob(pattern)
            ]
        return {
            path.relative_to(self.directory).as_posix(): path
            for path in sorted(paths)
            if path.is_file() and path.resolve().is_relative_to(self.directory)
        }

    def get_path(self, name: str) -> Path:
        """Return the path of the run `name`, or raise `UnknownResourceError`."""
        path = self.list_paths().get(name)
        if path is None:
            raise UnknownResourceError(f"there is no run {name!r} in this viewer")
        return path

    def read_version(self) -> str:
        """Return a string that changes whenever a run file is added, removed or written."""
        versions = {name: read_file_version(path) for name, path in self.list_paths().items()}
        return sha256(ascii(versions).encode()).hexdigest()

    def get_snapshot(self, name: str, *, is_poll: bool = False) -> RunSnapshot:
        """Return the run's cached snapshot, or a new one if the file has changed."""
        path = self.get_path(name)
        cached = self._snapshots.get(name)
        if cached is None or _needs_refresh(cached, is_poll):
            with self._build_locks[name]:  # concurrent requests share one build
                cached = self._snapshots.get(name)
                if cached is None or _needs_refresh(cached, is_poll):
                    cached = _build_snapshot(path)
                    self._snapshots[name] = cached
        self._record_use(name)
        return cached.snapshot

    def _record_use(self, name: str) -> None:
        """Mark a snapshot as the most recently used, and evict the least recently used one."""
        with self._eviction_lock:
            if name in self._snapshots:
                self._snapshots.move_to_end(name)
            if len(self._snapshots) > _MAX_CACHED_SNAPSHOTS:
                self._snapshots.popitem(last=False)


def _build_snapshot(path: Path) -> _CachedSnapshot:
    start_time = monotonic()
    snapshot = RunSnapshot(path)
    end_time = monotonic()
    return _CachedSnapshot(snapshot, end_time - start_time, end_time)


def _needs_refresh(cached: _CachedSnapshot, is_poll: bool) -> bool:
    if cached.snapshot.version == read_file_version(cached.snapshot.path):
        return False
    if cached.build_seconds <= _MAX_BLOCKING_REFRESH_SECONDS:
        return True
    age_seconds = monotonic() - cached.end_time
    return is_poll and age_seconds > cached.build_seconds * _REFRESH_INTERVAL_FACTOR
