import heapq
import random
from types import SimpleNamespace

import pytest
from limiters import LIMITERS, TokenBucket

import harness
from harness.client.rate_limiter import AdaptiveRateLimiter

START_TIME = 0.3


def simulate_traffic(limiter, server, call_count, rate_factor=1.0, random_rejection_share=0.0):
    """Send as fast as `limiter` allows. Return the duration and the share of rejected requests."""
    generator = random.Random(0)
    pending_rejections = []
    now = START_TIME
    sent_count = 0
    accepted_count = 0
    while accepted_count < call_count and sent_count < 3 * call_count:
        send_time = now + max(limiter.compute_delay(now), 0.0005)
        if pending_rejections and pending_rejections[0][0] <= send_time:
            now, _, record = heapq.heappop(pending_rejections)
            limiter.record_rejection(record, now, retry_after=1.0)
            continue
        now = send_time
        sent_count += 1
        record = limiter.record_request(now, estimated_tokens=10)
        if server.try_acquire(now) or generator.random() < random_rejection_share:
            heapq.heappush(pending_rejections, (now + 0.002, sent_count, record))
            continue
        limiter.record_reply()
        accepted_count += 1
        if accepted_count == call_count // 2:
            server.rate *= rate_factor
    return SimpleNamespace(seconds=now - START_TIME, rejected_share=1 - accepted_count / sent_count)


@pytest.mark.parametrize("limiter_name", LIMITERS)
@pytest.mark.parametrize("rate", [20, 100, 500])
@pytest.mark.parametrize(("rate_factor", "ideal_seconds"), [(1, 40), (0.5, 60), (2, 30)])
def test_rate_follows_an_unannounced_limit(limiter_name, rate, rate_factor, ideal_seconds):
    server = LIMITERS[limiter_name](rate)
    traffic = simulate_traffic(AdaptiveRateLimiter(), server, rate * 40, rate_factor)
    assert traffic.seconds <= 1.15 * ideal_seconds
    assert traffic.rejected_share <= 0.05


@pytest.mark.parametrize("rate", [20, 100])
def test_small_burst_capacity_does_not_lower_the_rate(rate):
    server = TokenBucket(rate, window_seconds=2 / rate)
    assert simulate_traffic(AdaptiveRateLimiter(), server, rate * 40).seconds <= 1.15 * 40


def test_random_rejections_do_not_lower_the_rate():
    server = TokenBucket(10**6)
    traffic = simulate_traffic(AdaptiveRateLimiter(), server, 3000, random_rejection_share=0.1)
    assert traffic.seconds < 10


@pytest.mark.parametrize("limit", [{"rpm": 600}, {"tpm": 6000}])
def test_configured_limit_is_respected(limit):
    traffic = simulate_traffic(AdaptiveRateLimiter(**limit), TokenBucket(10.1), 300)
    assert traffic.seconds == pytest.approx(30, rel=0.01)
    assert traffic.rejected_share == 0


def test_headers_lower_the_rate_before_any_rejection():
    limiter = AdaptiveRateLimiter()
    limits = harness.Limits(requests=harness.Allowance(600, 0, 60))
    limiter.apply_rate_limits(limits, in_flight_count=0, tokens_per_request=10)
    traffic = simulate_traffic(limiter, TokenBucket(10.1), 100)
    assert traffic.seconds == pytest.approx(10, rel=0.02)
    assert traffic.rejected_share == 0


@pytest.mark.parametrize("reset_time", [0.35, 4.3])
def test_rate_recovers_after_an_initially_exhausted_window(reset_time):
    server = SimpleNamespace(rate=1, try_acquire=lambda now: now < reset_time)
    assert simulate_traffic(AdaptiveRateLimiter(), server, 600).seconds < reset_time + 2
