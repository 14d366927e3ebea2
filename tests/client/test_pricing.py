import pytest

import harness
from harness.client.pricing import PriceTable

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"
AZURE = "https://example.openai.azure.com/openai/v1"
TOKENS = {"input": 1000, "output": 100}


@pytest.mark.parametrize(
    ("model", "address", "tier", "expected_factor"),
    [
        ("gpt-5", OPENAI, {"service_tier": "flex"}, 0.5),
        ("gpt-5", OPENAI, {"service_tier": "priority"}, 2),
        ("gpt-5", OPENAI, {"service_tier": "default"}, 1),
        ("claude-opus-5", ANTHROPIC, {"service_tier": "standard", "speed": "fast"}, 2),
    ],
)
def test_tier_and_speed_change_the_list_price(model, address, tier, expected_factor):
    prices = PriceTable(None, model, address)
    expected_cost = prices.compute_cost(harness.Usage(**TOKENS)) * expected_factor
    assert prices.compute_cost(harness.Usage(**TOKENS, **tier)) == pytest.approx(expected_cost)


@pytest.mark.parametrize(
    ("model", "address"), [("gpt-5", OPENAI), ("gpt-4o", AZURE), ("claude-3-haiku", ANTHROPIC)]
)
def test_batch_is_half_price(model, address):
    usage = harness.Usage(**TOKENS, service_tier="default")
    direct_cost = PriceTable(None, model, address).compute_cost(usage)
    batch_cost = PriceTable(None, model, address, is_batched=True).compute_cost(usage)
    assert batch_cost == pytest.approx(direct_cost / 2)


def test_reservation_covers_a_requested_or_observed_tier():
    observed = PriceTable(None, "gpt-5", OPENAI)
    cost = observed.compute_cost(harness.Usage(**TOKENS, service_tier="priority"))
    requested = PriceTable(None, "gpt-5", OPENAI, extra_body={"service_tier": "priority"})
    assert observed.compute_max_cost(1000, 100) >= cost
    assert requested.compute_max_cost(1000, 100) >= cost


def test_user_price_is_taken_as_given():
    usage = harness.Usage(**TOKENS, cached=400, service_tier="flex", cost_usd=9)
    prices = PriceTable([2, 10, 1], "gpt-5", OPENAI, is_batched=True)
    assert prices.compute_cost(usage) == pytest.approx((600 * 2 + 400 * 1 + 100 * 10) / 1e6)
