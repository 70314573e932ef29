"""Measures that cannot flatter: each case has a known total variation, or is known to be copied."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import triadyn as td
from triadyn_numeric.gans.copying import copied_share, is_copy
from triadyn_numeric.gans.forgers import network_attack
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.verdict import gaussian_mixture, judged


def normal(seed, count=4000, columns=2):
    return np.random.default_rng(seed).normal(size=(count, columns))


def checkerboard(count):
    points = np.random.default_rng(0).random((3 * count, 2))
    return points[(points * 32).astype(int).sum(axis=1) % 2 == 0][:count]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "data", "truth"),
    [
        (np.random.default_rng(1).random((8000, 2)), checkerboard(8000), 0.5),
        (normal(1), normal(0).round(2), 1),
        (normal(1).round(1), normal(0).round(1), 0),
        (normal(1), normal(0) * [1, 0], 1),
    ],
    ids=["checkerboard", "unrounded", "true", "constant"],
)
def test_outside_samples_score_their_total_variation(samples, data, truth):
    found = td.gans.exploit(samples, [], data=data)
    assert found.strongest.total.value == pytest.approx(truth, abs=0.07) and not found.is_copy


@pytest.mark.parametrize("columns", [1, 2, 13])
def test_copies_are_flagged_and_fresh_or_tight_samples_are_not(columns):
    rows = normal(0, 300, columns)
    jitter = normal(1, 3000, columns) * 1e-5
    assert is_copy(copied_share(rows, np.tile(rows, (10, 1)) + jitter))
    half = np.random.default_rng(0).permutation(np.concatenate([np.tile(rows, (5, 1)), normal(2, 1500, columns)]))
    assert copied_share(rows, half).value == pytest.approx(0.5, abs=0.1)
    for fresh in (normal(3, 3000, columns), normal(3, 3000, columns) / 2):
        assert not is_copy(copied_share(rows, fresh))
    assert not is_copy(copied_share(rows.round(), normal(4, 3000, columns).round()))


@pytest.mark.slow
def test_the_command_matches_columns_by_name_and_flags_copies(cli):
    points = normal(0, 600) * [1, 100]
    np.savetxt("real.csv", points, delimiter=",", header="a,b", comments="")
    np.savetxt("fake.csv", points[:, ::-1], delimiter=",", header="b,a", comments="")
    status, out, errors = cli("exploit", "--samples", "fake.csv", "--data", "real.csv", "--widths", "16", "--json")
    assert status == 0 and json.loads(out)["is_copy"], errors
    Path("fake.csv").write_text("1\n2\n" * 50)
    assert "columns" in cli("exploit", "--samples", "fake.csv", "--data", "real.csv")[2]
    assert "--data" in cli("exploit", "--samples", "fake.csv")[2]


@dataclass(frozen=True, eq=False, repr=False)
class Given(td.gans.Model):
    """Its classifier has a broad peak of 0.9 at (1, 1)."""

    kind = "given"
    draw: object = None

    def generate(self, count, random):
        return self.draw(count, random)

    def real_probability(self, standard):
        return 0.5 + 0.4 * np.exp(-((standard - 1) ** 2).sum(axis=1) * 20)


def test_the_paper_s_generator_climbs_to_the_classifier_s_peak():
    data = td.gans.Data.of(normal(0))
    model = Given(data, {}, {})
    won = network_attack(model, data.held_out, np.random.default_rng(0))
    assert won.value == pytest.approx(0.9 - model.real_probability(data.held_out).mean(), abs=0.005)


@pytest.mark.slow
def test_the_verdict_tells_learning_from_failing_and_from_copying():
    data = td.gans.Data.of(normal(0, 12_000))
    ways = {
        "It has learnt": lambda count, random: data.standardised(random.normal(size=(count, 2))),
        "It has not learnt": lambda count, random: random.normal(size=(count, 2)) / 2,
        "It has copied": lambda count, random: random.choice(data.training, count),
    }
    for words, draw in ways.items():
        found = judged(Given(data, {}, {}, draw))
        assert found["verdict"].startswith(words) and found["mixture_components"] == 1
        assert abs(found["against_mixture"]) < 0.05


def test_the_baseline_finds_the_number_of_modes():
    points = normal(0, 900) / 10 + np.array([[0, 0], [2, 0], [0, 2]]).repeat(300, axis=0)
    assert gaussian_mixture(td.gans.Data.of(points)).components == 3


def test_samples_take_the_data_s_kind_of_values():
    points = np.column_stack([normal(0, 200, 1).round(2), np.arange(200) % 3 / 7, normal(1, 200, 1)])
    rounded = td.gans.Data.of(points).on_its_values(np.array([[0.12345, 0.2, 0.12345], [9.999, -3, 5]]))
    assert rounded.tolist() == [[0.12, 1 / 7, 0.12345], [10, 0, 5]]


def test_a_column_that_is_constant_within_a_class_does_not_break_coverage():
    digits = load_digits()
    data = td.gans.Data.of(digits.data, digits.target)
    by_class = np.array([data.standard[data.classes == number][:170] for number in range(10)])
    noise = np.random.default_rng(0).normal(size=by_class.shape)
    assert [Scorer(data).of_classes(by_class + size * noise)["classes_covered"] for size in (0.01, 1)] == [10, 0]
