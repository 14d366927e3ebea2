"""Prices a call from the user's prices, else the provider's reported cost, else genai-prices."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness.backend import Backend, Usage

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_TOKENS_PER_PRICE_UNIT = 1_000_000
_PRICE_LOOKUP_USAGE = Usage(input=1000, output=1000)
# These providers discount every batch, also where genai-prices lists no batch price.
_BATCH_DISCOUNT_PROVIDERS = ("openai", "anthropic", "azure")
_BATCH_PRICE_FACTOR = 0.5


class _Tier(NamedTuple):
    """The options that select a list price. The field names are those of genai-prices."""

    service_tier: str | None = None
    speed: str | None = None
    processing: str | None = None


class PriceTable:
    """The prices of one endpoint.

    Args:
        user_prices: The value of `--price`: input, output, and optionally cached and cache write.
        model: The model's name.
        address: The server's address, which identifies the provider.
        is_batched: Whether calls go through a batch API.
        extra_body: The request's additional fields, which may ask for a service tier or speed.
    """

    def __init__(
        self,
        user_prices: list[float] | None,
        model: str | None = None,
        address: str | None = None,
        is_batched: bool = False,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self._user_prices = user_prices
        self._model = model
        self._address = address
        self._is_batched = is_batched
        fields = {name: str(value) for name, value in (extra_body or {}).items()}
        # A provider may serve a call at the standard tier although another one was requested.
        self._possible_tiers = {_Tier(), _Tier(fields.get("service_tier"), fields.get("speed"))}

    def compute_cost(self, usage: Usage) -> float | None:
        """Return the cost of `usage` in US dollars, or None if the price is unknown."""
        if self._user_prices:
            return _compute_user_cost(usage, self._user_prices)
        if usage.cost_usd is not None:
            return usage.cost_usd
        if not self._has_list_price:
            return None
        tier = _Tier(usage.service_tier, usage.speed)
        self._possible_tiers.add(tier)
        return self._compute_list_cost(usage, tier)

    def compute_max_cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """Return the highest possible cost of a call, or None if the price is unknown."""
        usages = (
            Usage(input=input_tokens, output=output_tokens),
            Usage(input=input_tokens, output=output_tokens, cache_write=input_tokens),
            Usage(input=input_tokens, output=output_tokens, cached=input_tokens),
        )
        if self._user_prices:
            return max(_compute_user_cost(usage, self._user_prices) for usage in usages)
        if not self._has_list_price:
            return None
        return max(
            self._compute_list_cost(usage, tier)
            for usage in usages
            for tier in self._possible_tiers
        )

    @cached_property
    def _has_list_price(self) -> bool:
        # The address must match, or a self-hosted model would get a vendor's price for its name.
        if not (self._model and self._address) or urlsplit(self._address).hostname in _LOCAL_HOSTS:
            return False
        try:
            # Some entries have no prices at all.
            return self._compute_list_cost(_PRICE_LOOKUP_USAGE, _Tier()) > 0
        except LookupError:
            return False

    def _compute_list_cost(self, usage: Usage, tier: _Tier) -> float:
        if not self._is_batched:
            return float(self._find_list_price(usage, tier).total_price)
        standard = self._find_list_price(usage, _Tier())
        batched = self._find_list_price(usage, _Tier(processing="batch"))
        lacks_batch_price = batched.total_price == standard.total_price
        if lacks_batch_price and standard.provider.id in _BATCH_DISCOUNT_PROVIDERS:
            return float(standard.total_price) * _BATCH_PRICE_FACTOR
        return float(batched.total_price)

    def _find_list_price(self, usage: Usage, tier: _Tier) -> Any:
        import genai_prices

        cached_tokens, cache_write_tokens = _clamp_cache_tokens(usage)
        price_context: Any = {name: value for name, value in tier._asdict().items() if value}
        return genai_prices.calc_price(
            genai_prices.Usage(
                input_tokens=usage.input,
                output_tokens=usage.output,
                cache_read_tokens=cached_tokens,
                cache_write_tokens=cache_write_tokens,
            ),
            self._model or "",
            provider_api_url=self._address,
            genai_request_timestamp=datetime.now(UTC),
            price_context=price_context,
        )


def get_model_name(backend: Backend) -> str | None:
    """Return the backend's `model` attribute if it is a name, and not a loaded model."""
    model = getattr(backend, "model", None)
    return model if isinstance(model, str) else None


def _clamp_cache_tokens(usage: Usage) -> tuple[int, int]:
    """Return the cached and cache-write tokens, reduced so that they fit in `usage.input`."""
    cached_tokens = min(usage.cached, usage.input)
    return cached_tokens, min(usage.cache_write, usage.input - cached_tokens)


def _compute_user_cost(usage: Usage, prices: list[float]) -> float:
    input_price, output_price, *cache_prices = prices
    cached_price, cache_write_price, *_ = (*cache_prices, input_price, input_price)
    cached_tokens, cache_write_tokens = _clamp_cache_tokens(usage)
    total = (
        (usage.input - cached_tokens - cache_write_tokens) * input_price
        + cached_tokens * cached_price
        + cache_write_tokens * cache_write_price
        + usage.output * output_price
    )
    return total / _TOKENS_PER_PRICE_UNIT
