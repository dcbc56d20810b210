"""A seeded slice of the fuzzer's work."""

import os
from collections import Counter

import pytest

from robustness import fuzzer, seeds


@pytest.fixture(scope="module")
def corpus():
    return [[*seeds.onnx_seeds()], [*seeds.tflite_seeds()]]


def test_every_seed_runs_undamaged(corpus):
    assert [seed.name for group in corpus for seed in group if fuzzer.outcome(seed.data, seed.arrays) != "ran"] == []


def test_damaged_models_run_or_are_refused(corpus):
    outcomes = dict(fuzzer.fuzz(corpus, range(3000)))
    assert {number: text for number, text in outcomes.items() if text not in fuzzer.HARMLESS} == {}
    counts = Counter(outcomes.values())
    assert min(counts["ran"], counts["refused"]) > 500


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    ("fault", "report"), [(lambda: os._exit(3), "crash"), (spin, "hang"), (lambda: [][0], "IndexError")]
)
def test_the_fuzzer_sees_each_kind_of_fault_and_goes_on(corpus, monkeypatch, fault, report):
    monkeypatch.setattr(fuzzer, "_CPU_SECONDS", 0.05)
    outcomes = dict(fuzzer.fuzz(corpus, range(2), lambda data, arrays: fault()))
    assert [text[: len(report)] for text in outcomes.values()] == [report] * 2
