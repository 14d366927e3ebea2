"""The budget and the admission controllers that the runs of one command share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.client.admission import AdmissionController
from harness.client.budget import Budget
from harness.client.cancellation import CancellationToken, ChangeNotifier
from harness.client.endpoints import LoadedEndpoint
from harness.client.pricing import PriceTable
from harness.settings import Settings
from harness.storage.run_file import RunFile

# Endpoints that agree on these settings and on their address use the same server.
SERVER_SETTINGS = ("backend", "base_url", "concurrency", "rpm", "tpm")


class SharedLimits:
    """The limits of one run, or of several runs that execute in sequence or concurrently.

    Args:
        settings: The settings whose budget applies to all runs.
    """

    def __init__(self, settings: Settings) -> None:
        self.budget = Budget(settings)
        self._notifier = ChangeNotifier()
        self._admissions: list[tuple[list[Any], AdmissionController]] = []
        self._counted_paths: set[Path] = set()

    def create_cancellation_token(self) -> CancellationToken:
        """Return a token that stops one run, and that wakes it when any run's call ends."""
        return CancellationToken(self._notifier)

    def get_admission(self, loaded: LoadedEndpoint) -> AdmissionController:
        """Return the admission controller of the server that `loaded` uses."""
        server = [loaded.address, *(getattr(loaded.endpoint, name) for name in SERVER_SETTINGS)]
        for other_server, admission in self._admissions:  # a backend object may be unhashable
            if other_server == server:
                return admission
        admission = AdmissionController(loaded, self._notifier)
        self._admissions.append((server, admission))
        return admission

    def add_stored_spend(
        self, run: RunFile, settings: Settings, endpoints: Mapping[str, LoadedEndpoint]
    ) -> None:
        """Count the stored calls of `run` against the budget, unless they are counted already."""
        path = run.path.resolve()
        if not self.budget.is_limited or path in self._counted_paths:
            return
        self._counted_paths.add(path)
        for role, endpoint in settings.endpoints.items():
            prices = endpoints[role].prices if role in endpoints else PriceTable(endpoint.price)
            self.budget.add_stored_spend(run, role, prices)
