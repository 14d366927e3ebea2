"""At n = 1, equivalent items are counted together. The results must equal those of each item."""

import json
import math
import random
from collections import Counter, defaultdict
from statistics import fmean

import pytest

import harness
from harness.testing import ScriptedBackend

LABELS = ["a", "b", "c"]
FIELD_NAMES = ["topic", 'quoted "name".x', "größe[0]"]
FIELD_VALUES = ["x", "1", 1, 1.0, True, None, math.nan, ["x"], [{"id": 1}, {"id": 2}]]
ITEM_COUNT = 70


class RandomTask(harness.Task):
    by = FIELD_NAMES

    def __init__(self, seed, labels=()):
        self.seed = seed
        self.labels = labels

    def items(self):
        generator = random.Random(self.seed)
        for index in range(ITEM_COUNT):
            fields = dict.fromkeys(FIELD_NAMES, "x")
            fields[generator.choice(FIELD_NAMES)] = generator.choice(FIELD_VALUES)
            reply = generator.choice([*LABELS, ""])
            group = generator.choice([None, None, "g", "h"])
            yield harness.Item(str(index), f"say {reply}", generator.choice(LABELS), fields, group)


def run_random_task(seed, labels=(), **settings):
    backend = ScriptedBackend(lambda request: request.messages[-1]["content"].removeprefix("say"))
    return harness.run(RandomTask(seed, labels), backend=backend, **settings)


@pytest.mark.parametrize(("seed", "labels"), [(0, ()), (1, LABELS)])
def test_summary_equals_the_totals_of_the_items(seed, labels):
    summary = run_random_task(seed, labels)
    records = list(harness.export(summary, detail="full"))

    assert summary.correct == sum(record["score"] for record in records)
    assert summary.consensus == sum(record["answer"] is not None for record in records)
    assert summary.wrong_consensus == summary.consensus - summary.correct
    assert summary.groups == len({record.get("group", record["id"]) for record in records})
    for name in FIELD_NAMES:
        scores_by_value = defaultdict(list)
        for record in records:
            scores_by_value[str(record["fields"][name])].append(record["score"])
        expected = {key: (len(scores), fmean(scores)) for key, scores in scores_by_value.items()}
        assert {each.value: (each.items, each.accuracy) for each in summary.by[name]} == expected


def test_confusion_matrix_counts_each_item():
    summary = run_random_task(2, LABELS)

    records = harness.export(summary, detail="full")
    expected = Counter((record["gold"], record["answer"] or "") for record in records)
    assert expected == {
        (gold, answer): item_count
        for gold, counts in summary.classification.confusion.items()
        for answer, item_count in counts.items()
    }


@pytest.mark.parametrize("max_calls", [None, 30])
def test_export_prints_the_keys_of_the_full_records(cli, max_calls):
    run_path = run_random_task(3, max_calls=max_calls).run
    full_records = list(harness.export(run_path, detail="full"))
    keys = ("id", "gold", "answer", "correct", "score", "votes", "group")
    records = [{key: record[key] for key in keys if key in record} for record in full_records]

    assert cli("export", run_path).out.splitlines() == list(map(json.dumps, records))
    assert cli("export --full", run_path).out.splitlines() == list(map(json.dumps, full_records))
