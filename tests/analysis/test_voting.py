"""The majority vote and the stop rules."""

import asyncio
import random
from collections import Counter

import pytest
import stopping
from helpers import VoteTableTask, get_public_data, read_answers
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.samples import Sample
from harness.voting import StopRule

VOTES = st.sampled_from(["a", "b", "c", ""])
VOTE_TABLES = st.integers(1, 9).flatmap(
    lambda n: st.lists(st.lists(VOTES, min_size=n, max_size=n), min_size=1, max_size=5)
)


def find_winner(votes):
    counts = Counter(vote for vote in votes if vote)
    return min(counts, key=lambda vote: (-counts[vote], votes.index(vote)), default=None)


def has_majority(votes):
    cast_votes = [vote for vote in votes if vote]
    return 2 * cast_votes.count(find_winner(votes)) > len(cast_votes)


def count_samples_until_decided(votes):
    for sample_count in range(1, len(votes)):
        remaining_count = len(votes) - sample_count
        possible_winners = {
            find_winner(votes[:sample_count] + [vote] * remaining_count)
            for vote in ("a", "b", "c", "new", "")
        }
        if len(possible_winners) == 1:
            return sample_count
    return len(votes)


def build_samples(votes):
    return [Sample(index, "voted", vote or None) for index, vote in enumerate(votes)]


def count_requested_samples(rule, samples):
    sample_count = 0
    while needed_indices := rule.find_needed_samples(samples[:sample_count]):
        sample_count += len(needed_indices)
    return sample_count


@settings(max_examples=15)
@given(VOTE_TABLES)
def test_majority_wins_and_first_vote_breaks_ties(table):
    summary = VoteTableTask(table).run()

    expected_answers = [find_winner(votes) for votes in table]
    consensus_answers = [find_winner(votes) for votes in table if has_majority(votes)]
    assert [answer for _, answer, _ in read_answers(summary.run)] == expected_answers
    assert summary.correct == expected_answers.count("a")
    assert summary.consensus == len(consensus_answers)
    assert summary.wrong_consensus == len(consensus_answers) - consensus_answers.count("a")


@given(st.lists(VOTES, min_size=1, max_size=9))
def test_decided_stops_as_soon_as_the_winner_cannot_change(votes):
    rule = StopRule("decided", len(votes), 0.95)
    assert count_requested_samples(rule, build_samples(votes)) == count_samples_until_decided(votes)


@given(st.lists(VOTES, min_size=20, max_size=20), st.floats(0.6, 0.999))
def test_adaptive_requests_no_sample_beyond_its_stopping_point(votes, confidence):
    samples = build_samples(votes)
    rule = StopRule("adaptive", len(votes), confidence)

    expected_count = next(count for count in range(21) if rule.is_finished(samples[:count]))
    assert count_requested_samples(rule, samples) == expected_count


@pytest.mark.parametrize(
    ("votes", "expected_count"),
    [("a" * 40, 3), ("ab" + "a" * 38, 6), ("ab" * 6 + "a" * 28, 15), ("ab" * 20, 39)],
)
def test_adaptive_stops_at_the_documented_lead(votes, expected_count):
    rule = StopRule("adaptive", 40, 0.95)
    assert count_requested_samples(rule, build_samples(votes)) == expected_count


@pytest.mark.parametrize(("confidence", "expected_count"), [(0.85, 2), (0.95, 3), (0.99, 5)])
def test_higher_confidence_requires_more_samples(confidence, expected_count):
    summary = VoteTableTask([["a"] * 20]).run(stop="adaptive", confidence=confidence)
    assert summary.calls == expected_count


@pytest.mark.parametrize("stop", ["never", "decided", "adaptive"])
@pytest.mark.parametrize("status", ["failed", "unjudged"])
def test_missing_sample_is_still_needed(stop, status):
    samples = build_samples("aaa")
    samples[1] = Sample(1, status)
    rule = StopRule(stop, 3, 0.95, is_settled=stop == "adaptive")

    assert rule.find_needed_samples(samples) == [1]
    assert not rule.is_finished(samples)


def test_settled_item_is_finished_as_stored():
    samples = build_samples("abaa")
    settled_rule = StopRule("adaptive", 40, 0.95, is_settled=True)

    assert not StopRule("adaptive", 40, 0.95).is_finished(samples)
    assert settled_rule.is_finished(samples)
    assert not settled_rule.is_finished(samples[1:])
    assert not settled_rule.is_finished([])


@pytest.mark.parametrize("stop", ["never", "decided", "adaptive"])
def test_result_does_not_depend_on_the_order_of_replies(stop):
    generator = random.Random(1)
    task = VoteTableTask([generator.choices("aabc", k=8) for _ in range(30)])

    async def generate_delayed_reply(request):
        for _ in range(generator.randrange(20)):
            await asyncio.sleep(0)
        return task.reply(request)

    summary = harness.run(task, backend=generate_delayed_reply, n=8, stop=stop, concurrency=64)
    assert read_answers(summary.run) == read_answers(task.run(stop=stop).run)


@pytest.mark.integration
def test_adaptive_meets_its_targets_on_recorded_votes():
    paths = sorted(get_public_data("votes").iterdir())
    means = stopping.compute_means(map(stopping.measure_file, paths))

    assert means["samples"] <= 7.1
    assert means["accuracy at n = 40"] - means["accuracy"] <= 0.3
