"""`--reuse`: answers a run's requests with the replies that other runs have paid for."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.backend import Reply, Request
from harness.client.group import CallFunction
from harness.errors import InputError
from harness.execution.context import compute_seed, select_fields
from harness.messages import to_messages
from harness.runs.reuse_sources import (
    EndpointRecord,
    compute_request_digest,
    describe_endpoints,
    iter_reusable_replies,
)
from harness.runs.setup import RunSetup
from harness.storage.items import iter_item_rows
from harness.storage.records import CallKey
from harness.storage.references import RunReference, find_run_files, resolve_run_path
from harness.storage.requests import compute_options_digest
from harness.storage.reuse import ReplyIndex, ReusableReply, insert_reused_call
from harness.storage.run_file import RunFile, open_reader

_REUSED_CALLS_PER_COMMIT = 500
# The search for a run to suggest is bounded, so that it never delays the first call noticeably.
_MAX_RECENT_RUN_COUNT = 20
_MAX_COMPARED_CALL_COUNT = 2000


def resolve_reuse_paths(references: Iterable[RunReference]) -> list[str]:
    """Return the absolute paths of the run files that `references` name or contain."""
    paths = []
    for reference in references:
        path = Path(resolve_run_path(reference))
        if path.is_dir():
            paths += find_run_files([path])
        else:
            with open_reader(path):  # raises if it is not a run file
                paths.append(path)
    return [str(path.resolve()) for path in paths]


class ReusedReplies:
    """The replies in the runs of `--reuse` that the endpoints of `setup` can take."""

    def __init__(self, setup: RunSetup, own_path: Path | None = None) -> None:
        self._setup = setup
        self._index = ReplyIndex()
        self._copied_count = 0
        self._targets = {
            target.role: target
            for target in describe_endpoints(setup.build_metadata())
            if target.role in setup.endpoints
        }
        for path in map(Path, setup.settings.reuse):
            # A resumed run does not depend on its sources, which may be deleted by now.
            if path.is_file() and not (own_path and path.samefile(own_path)):
                with open_reader(path) as source:
                    for target in self._targets.values():
                        self._index.add_replies(iter_reusable_replies(source, target))
                        if _has_edited_backend(source, target):
                            setup.warnings.append(
                                f"the code of the backend {target.backend['name']} has changed "
                                f"since {path.name}, so the reused replies are the old code's"
                            )

    def find_reply(self, role: str, request: Request) -> ReusableReply | None:
        """Return a stored reply to `request`, at this run's price if it sets one."""
        digest = compute_request_digest(
            self._targets[role],
            request.messages,
            request.fields,
            request.item,
            compute_options_digest(vars(request)),
        )
        reply = self._index.find_reply(digest, request.seed)
        loaded = self._setup.endpoints[role]
        if reply and loaded.endpoint.price and (usage := reply.to_usage()):
            return reply._replace(cost=loaded.prices.compute_cost(usage))
        return reply

    def wrap_call_function(self, call: CallFunction, run: RunFile) -> CallFunction:
        """Return a function that copies a stored reply into `run`, or else makes the call."""

        async def reuse_or_call(key: CallKey, request: Request) -> Reply:
            reply = self.find_reply(key.role, request)
            if reply is None:
                return await call(key, request)
            insert_reused_call(run, key, reply)
            self._copied_count += 1
            if self._copied_count % _REUSED_CALLS_PER_COMMIT == 0:
                run.commit()
            return reply.to_reply()

        return reuse_or_call

    def close(self) -> None:
        """Release the index."""
        self._index.close()


def find_run_to_reuse(run: RunFile, directories: Iterable[Path]) -> Path | None:
    """Return a recent run of the same task that has a reply to one of `run`'s first requests."""
    paths = {path.resolve(): path for directory in directories for path in directory.glob("*.db")}
    paths.pop(run.path.resolve(), None)
    recent_paths = sorted(paths.values(), key=_read_modification_time, reverse=True)
    target = describe_endpoints(run.metadata)[0]
    requests = None
    for path in recent_paths[:_MAX_RECENT_RUN_COUNT]:
        with suppress(InputError), open_reader(path) as source:
            if source.read_metadata("task")["name"] != run.read_metadata("task")["name"]:
                continue
            if _has_edited_backend(source, target):
                continue
            for digest, seed, _ in islice(
                iter_reusable_replies(source, target), _MAX_COMPARED_CALL_COUNT
            ):
                requests = requests or _list_first_requests(run, target)
                if (digest, seed) in requests:
                    return path
    return None


def _has_edited_backend(source: RunFile, target: EndpointRecord) -> bool:
    return any(
        endpoint.is_same_model(target) and not endpoint.has_same_code(target)
        for endpoint in describe_endpoints(source.metadata)
    )


def _read_modification_time(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0.0


def _list_first_requests(run: RunFile, target: EndpointRecord) -> set[tuple[bytes, int]]:
    """Return the digest and seed of the first sample of the first items' own prompts."""
    settings = target.settings
    requests = set()
    for row in islice(iter_item_rows(run), _MAX_COMPARED_CALL_COUNT):
        item = row.to_item()
        messages = to_messages(item.prompt, settings["system"] or item.system)
        fields = select_fields(item, target.backend.get("fields") or ())
        digest = compute_request_digest(target, messages, fields, item.id)
        requests.add((digest, compute_seed(settings["seed"], 0, 0)))
    return requests
