"""Every setting of a run, declared once: its type, its default and its command-line flag."""

from collections import UserDict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from harness.errors import InputError, format_unknown_name
from harness.reference_random import REFERENCE_SEED
from harness.validation import CommaSeparatedList, StrictModel, validate_input

MAX_SAMPLE_COUNT = 10_000
MAX_SWEEP_RUN_COUNT = 1000
MAX_RACE_CANDIDATE_COUNT = 50
DEFAULT_MARGIN = 0.01
MODEL_ROLE = "model"
JUDGE_ROLE = "judge"
BUDGET_SETTINGS = ("max_calls", "max_tokens_total", "max_cost")

type StopRuleName = Literal["never", "decided", "adaptive"]
type TransportName = Literal["httpx", "aiohttp"]


class FlagGroup(StrEnum):
    """The sections of a command's help."""

    SAMPLING = "sampling"
    BACKEND = "backend"
    BUDGET = "budget"
    EARLY_STOP = "early stop"
    CLUSTER = "cluster"
    SWEEP = "sweep"


_RESUME = ("resume",)
_RESUME_AND_RESCORE = ("resume", "rescore")


@dataclass(frozen=True)
class Flag:
    """How a setting appears on the command line.

    Attributes:
        group: The section of the help.
        metavar: The value's placeholder, or None for a switch.
        help: The help text.
        changed_by: Which of `resume` and `rescore` can change the setting. `rescore` can also
            change every setting of the judge.
        name: The long flag, if it is not the field's name with hyphens.
        short: The short flag.
    """

    group: FlagGroup
    metavar: str | None
    help: str
    changed_by: tuple[str, ...] = ()
    name: str | None = None
    short: str | None = None


def get_flags(model: type[BaseModel]) -> dict[str, Flag]:
    """Return the flag of each field of `model` that has one."""
    return {
        field_name: annotation
        for field_name, field in model.model_fields.items()
        for annotation in field.metadata
        if isinstance(annotation, Flag)
    }


def get_flag_name(setting_name: str) -> str:
    """Return the flag of a setting, such as "--header" for "headers"."""
    flag = (get_flags(Settings) | get_flags(Endpoint)).get(setting_name)
    return (flag and flag.name) or format_long_flag(setting_name)


def format_long_flag(field_name: str) -> str:
    """Return the flag of a field that declares no other name."""
    return f"--{field_name.replace('_', '-')}"


def _wrap_single_value(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class InlineTask(UserDict[str, Any]):
    """The keys of a task file, given in Python. Like any Python object, it is not stored."""

    __name__ = "inline"


def wrap_task_dict(task: Any) -> Any:
    """Return a dict as an `InlineTask`, and any other task unchanged."""
    return InlineTask(task) if isinstance(task, dict) else task


class Generation(StrictModel):
    """The settings that are sent with every prompt."""

    system: Annotated[str | None, Flag(FlagGroup.BACKEND, "TEXT", "the system prompt")] = None
    temperature: Annotated[
        NonNegativeFloat | None,
        Flag(FlagGroup.BACKEND, "T", "the sampling temperature (default: the server's)"),
    ] = None
    max_tokens: Annotated[
        PositiveInt | None,
        Flag(FlagGroup.BACKEND, "K", "the output limit of one reply, in tokens", _RESUME),
    ] = None
    reasoning_effort: Annotated[
        str | None, Flag(FlagGroup.BACKEND, "LEVEL", "the provider's reasoning level, such as low")
    ] = None


class Endpoint(Generation):
    """A backend and how to call it. A run has one for the model, and may have one for a judge."""

    backend: Annotated[
        Any,
        Flag(
            FlagGroup.BACKEND,
            "NAME",
            "a name from `harness list`, or file.py:name (default: simulator)",
            _RESUME,
        ),
    ] = None
    model: Annotated[
        str | None,
        Flag(
            FlagGroup.BACKEND,
            "NAME",
            "PROVIDER/MODEL, or the model's own name if a backend is given",
        ),
    ] = None
    base_url: Annotated[
        list[str],
        BeforeValidator(_wrap_single_value),
        Flag(FlagGroup.BACKEND, "URL", "the server's address; repeat it for replicas", _RESUME),
    ] = Field(default_factory=list)
    api_key_env: Annotated[
        str | None,
        Flag(FlagGroup.BACKEND, "NAME", "the environment variable that holds the key", _RESUME),
    ] = None
    headers: Annotated[
        dict[str, str],
        Flag(FlagGroup.BACKEND, "NAME:VALUE", "an additional HTTP header", _RESUME, "--header"),
    ] = Field(default_factory=dict)
    extra_body: Annotated[
        dict[str, Any], Flag(FlagGroup.BACKEND, "JSON", "additional fields for the request body")
    ] = Field(default_factory=dict)
    options: Annotated[
        dict[str, Any],
        Flag(FlagGroup.BACKEND, "KEY=VALUE", "an option of the backend", _RESUME, "--option", "-b"),
    ] = Field(default_factory=dict)
    transport: Annotated[
        TransportName | None,
        Flag(FlagGroup.BACKEND, "NAME", "httpx (default), or the faster aiohttp", _RESUME),
    ] = None
    stream: Annotated[
        bool,
        Flag(
            FlagGroup.BACKEND,
            None,
            "stream replies, and record the time to the first token",
            _RESUME,
        ),
    ] = False
    choices_per_request: Annotated[
        int,
        Field(ge=1, le=128),
        Flag(FlagGroup.BACKEND, "K", "get up to K samples of an item in one request", _RESUME),
    ] = 1
    timeout: Annotated[
        PositiveFloat,
        Flag(FlagGroup.BACKEND, "SECONDS", "the timeout of one call (default: 600)", _RESUME),
    ] = 600
    concurrency: Annotated[
        int | None,
        Field(ge=1, le=10_000),
        Flag(FlagGroup.BACKEND, "C", "maximum concurrent requests (default: adaptive)", _RESUME),
    ] = None
    rpm: Annotated[
        PositiveFloat | None,
        Flag(FlagGroup.BACKEND, "N", "maximum requests per minute (default: adaptive)", _RESUME),
    ] = None
    tpm: Annotated[
        PositiveFloat | None,
        Flag(FlagGroup.BACKEND, "N", "maximum tokens per minute (default: adaptive)", _RESUME),
    ] = None
    price: Annotated[
        Annotated[CommaSeparatedList[NonNegativeFloat], Field(min_length=2, max_length=4)] | None,
        Flag(
            FlagGroup.BACKEND,
            "IN,OUT",
            "US dollars per million tokens; append ,CACHED,CACHE_WRITE if those differ",
            _RESUME,
        ),
    ] = None


class Settings(StrictModel):
    """The settings of one run. `model_fields_set` names those that the user set."""

    task: Annotated[Any, BeforeValidator(wrap_task_dict)]
    endpoints: dict[str, Endpoint]
    params: Annotated[
        dict[str, Any],
        Flag(
            FlagGroup.SAMPLING,
            "KEY=VALUE",
            "a parameter of the task, or a key of its task file",
            _RESUME_AND_RESCORE,
            "--param",
            "-p",
        ),
    ] = Field(default_factory=dict)
    n: Annotated[
        int,
        Field(ge=1, le=MAX_SAMPLE_COUNT),
        Flag(FlagGroup.SAMPLING, "N", "samples per item, up to 10,000 (default: 1)", _RESUME, "-n"),
    ] = 1
    seed: Annotated[
        int,
        Field(ge=0, lt=2**62),
        Flag(FlagGroup.SAMPLING, "S", f"sample j uses seed S + j (default: {REFERENCE_SEED})"),
    ] = REFERENCE_SEED
    limit: Annotated[
        PositiveInt | None,
        Flag(FlagGroup.SAMPLING, "K", "use only the first K items of a fixed shuffle", _RESUME),
    ] = None
    retries: Annotated[
        int,
        Field(ge=0, le=1000),
        Flag(FlagGroup.SAMPLING, "R", "retries per failed call (default: 8)", _RESUME_AND_RESCORE),
    ] = 8
    stop: Annotated[
        StopRuleName,
        Flag(
            FlagGroup.SAMPLING,
            "RULE",
            "when to stop sampling an item early: never (default), decided or adaptive",
            _RESUME,
        ),
    ] = "never"
    confidence: Annotated[
        float,
        Field(gt=0.5, lt=1),
        Flag(FlagGroup.SAMPLING, "P", "the confidence of --stop adaptive (default: 0.95)", _RESUME),
    ] = 0.95
    max_missing: Annotated[
        float,
        Field(ge=0, lt=1),
        Flag(
            FlagGroup.SAMPLING,
            "SHARE",
            "the share of items that may lack a result, such as 0.02 (default: 0)",
            _RESUME_AND_RESCORE,
        ),
    ] = 0
    name: Annotated[
        Annotated[str, Field(max_length=200)] | None,
        Flag(FlagGroup.SAMPLING, "TEXT", "a label for the run", _RESUME_AND_RESCORE),
    ] = None
    mcp: Annotated[
        list[str],
        BeforeValidator(_wrap_single_value),
        Flag(
            FlagGroup.SAMPLING,
            "COMMAND_OR_URL",
            "give the model an MCP server's tools; can be repeated",
            _RESUME,
        ),
    ] = Field(default_factory=list)
    only_wrong: Annotated[
        Any, Flag(FlagGroup.SAMPLING, "RUN", "use only the items that were wrong in this run")
    ] = None
    against: Annotated[
        Any,
        Flag(
            FlagGroup.EARLY_STOP,
            "BASE",
            "stop once the run is better than this run or export, worse, or within --margin",
            _RESUME,
        ),
    ] = None
    precision: Annotated[
        Annotated[float, Field(gt=0, lt=0.5)] | None,
        Flag(
            FlagGroup.EARLY_STOP,
            "SHARE",
            "stop once the accuracy's interval has this half-width, such as 0.03",
            _RESUME,
        ),
    ] = None
    # The command line declares these two flags itself, because other commands share them.
    margin: Annotated[float, Field(gt=0, lt=1)] = DEFAULT_MARGIN
    fail_if_worse: Annotated[float, Field(ge=0, lt=1)] | None = None
    reuse: Annotated[
        list[Any],
        BeforeValidator(_wrap_single_value),
        Flag(
            FlagGroup.BUDGET,
            "RUN",
            "take the replies to identical requests from this run or directory; can be repeated",
            _RESUME_AND_RESCORE,
        ),
    ] = Field(default_factory=list)
    max_calls: Annotated[
        PositiveInt | None,
        Flag(FlagGroup.BUDGET, "K", "the maximum number of calls", _RESUME_AND_RESCORE),
    ] = None
    max_tokens_total: Annotated[
        PositiveInt | None,
        Flag(FlagGroup.BUDGET, "T", "the maximum number of tokens", _RESUME_AND_RESCORE),
    ] = None
    max_cost: Annotated[
        PositiveFloat | None,
        Flag(FlagGroup.BUDGET, "USD", "the maximum cost in US dollars", _RESUME_AND_RESCORE),
    ] = None
    batch: Annotated[
        bool, Flag(FlagGroup.BUDGET, None, "use the provider's batch API, at half price", _RESUME)
    ] = False
    ray: Annotated[
        str | None,
        Flag(
            FlagGroup.CLUSTER,
            "ADDRESS",
            "run the backend on Ray: an address, auto or local",
            _RESUME,
        ),
    ] = None
    ray_actors: Annotated[
        PositiveInt | None,
        Flag(FlagGroup.CLUSTER, "N", "the number of actors (default: as many as fit)", _RESUME),
    ] = None
    ray_cpus: Annotated[
        NonNegativeFloat, Flag(FlagGroup.CLUSTER, "N", "CPUs per actor (default: 1)", _RESUME)
    ] = 1
    ray_gpus: Annotated[
        NonNegativeFloat, Flag(FlagGroup.CLUSTER, "N", "GPUs per actor (default: 0)", _RESUME)
    ] = 0

    @property
    def model_endpoint(self) -> Endpoint:
        """The endpoint of the model under evaluation."""
        return self.endpoints[MODEL_ROLE]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Validate the API's flat keywords. A keyword whose value is None counts as not set."""
        known_names = {*cls.model_fields, *Endpoint.model_fields, JUDGE_ROLE} - {"endpoints"}
        if unknown_names := keywords.keys() - known_names:
            raise InputError(format_unknown_name("key", min(unknown_names), known_names))
        values = drop_unset_keywords(keywords)
        model_values = {name: values.pop(name) for name in Endpoint.model_fields if name in values}
        endpoints = {MODEL_ROLE: validate_input(Endpoint, model_values)}
        if JUDGE_ROLE in values:
            endpoints[JUDGE_ROLE] = validate_input(Endpoint, values.pop(JUDGE_ROLE), "judge.")
        settings = validate_input(cls, {**values, "endpoints": endpoints})
        settings._check_early_stop()
        return settings

    def _check_early_stop(self) -> None:
        if self.fail_if_worse is not None and not self.against:
            raise InputError("--fail-if-worse needs the base run. Give --against BASE")
        if self.against and self.precision:
            raise InputError("give --against or --precision, not both")
        if self.batch and (self.against or self.precision):
            raise InputError(
                "--batch sends all items at once, so --against and --precision cannot stop it early"
            )

    def to_keywords(self, *, include_defaults: bool = False) -> dict[str, Any]:
        """Return the flat keywords that `from_keywords` accepts."""

        def get_values(model: BaseModel) -> dict[str, Any]:
            return {
                name: value
                for name, value in model
                if name != "endpoints" and (include_defaults or name in model.model_fields_set)
            }

        keywords = get_values(self) | get_values(self.model_endpoint)
        if JUDGE_ROLE in self.endpoints:
            keywords[JUDGE_ROLE] = get_values(self.endpoints[JUDGE_ROLE])
        elif include_defaults:
            keywords[JUDGE_ROLE] = None
        return keywords


def drop_unset_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return `keywords` without those whose value is None, including the judge's."""
    values = {name: value for name, value in keywords.items() if value is not None}
    if isinstance(values.get(JUDGE_ROLE), Mapping):
        values[JUDGE_ROLE] = drop_unset_keywords(values[JUDGE_ROLE])
    return values


class SweepSettings(StrictModel):
    """What a sweep varies. On the command line, `--model`, `--price` and `-p` are repeated."""

    n: CommaSeparatedList[PositiveInt] = Field([1], min_length=1)
    seeds: Annotated[
        CommaSeparatedList[int], Flag(FlagGroup.SWEEP, "A,B", "make one run for each seed")
    ] = Field(default_factory=list)
    repeats: Annotated[
        int,
        Field(ge=1, le=MAX_SWEEP_RUN_COUNT),
        Flag(FlagGroup.SWEEP, "K", "make K runs with automatically chosen seeds"),
    ] = 1
    independent: Annotated[
        bool, Flag(FlagGroup.SWEEP, None, "make a separate run for each value of -n")
    ] = False
    race: Annotated[
        bool,
        Flag(FlagGroup.SWEEP, None, "drop each candidate as soon as another is shown to be better"),
    ] = False
    models: CommaSeparatedList[str] = Field(default_factory=list)
    prices: list[Any] = Field(default_factory=list)  # one for each of `models`
    vary: dict[str, list[Any]] = Field(default_factory=dict)
