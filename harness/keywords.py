"""The static types of the API's keyword arguments. `harness.settings` validates their values."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from harness.settings import StopRuleName, TransportName


class EndpointKeywords(TypedDict, total=False):
    """The keywords that configure the model, and the keys of `judge`."""

    backend: Any
    model: str | None
    base_url: str | Sequence[str] | None
    api_key_env: str | None
    headers: Mapping[str, str] | None
    extra_body: Mapping[str, Any] | None
    options: Mapping[str, Any] | None
    system: str | None
    temperature: float | None
    max_tokens: int | None
    reasoning_effort: str | None
    transport: TransportName | None
    stream: bool
    choices_per_request: int
    timeout: float
    concurrency: int | None
    rpm: float | None
    tpm: float | None
    price: str | Sequence[float] | None


class _SharedKeywords(EndpointKeywords, total=False):
    params: Mapping[str, Any] | None
    judge: EndpointKeywords | None
    seed: int
    limit: int | None
    retries: int
    stop: StopRuleName
    confidence: float
    max_missing: float
    name: str | None
    mcp: str | Sequence[str]
    only_wrong: Any
    precision: float | None
    margin: float
    reuse: Any
    max_calls: int | None
    max_tokens_total: int | None
    max_cost: float | None
    batch: bool
    ray: str | None
    ray_actors: int | None
    ray_cpus: float
    ray_gpus: float


class RunKeywords(_SharedKeywords, total=False):
    """The keywords of `run`."""

    n: int
    against: Any
    fail_if_worse: float | None


class ResumeKeywords(RunKeywords, total=False):
    """The keywords of `resume` and `rescore`."""

    task: Any


class SweepKeywords(_SharedKeywords, total=False):
    """The keywords of `sweep`."""

    n: int | str | Sequence[int]
    seeds: str | Sequence[int]
    repeats: int
    independent: bool
    race: bool
    models: str | Sequence[str]
    prices: Sequence[str | Sequence[float]]
    vary: Mapping[str, Sequence[Any]]
