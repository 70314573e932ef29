import subprocess
import sys

import numpy as np
import pytest

import triadyn as td
from triadyn_numeric.nash.matrix_game import solve_matrix_game

TRAP = np.array([[2.0, -1], [-1, 1]])


def played(matrix, **settings):
    def best_row(columns):
        return int(np.argmax(sum(weight * matrix[:, column] for column, weight in columns)))

    def best_column(rows):
        return int(np.argmin(sum(weight * matrix[row] for row, weight in rows)))

    return td.nash_memory(lambda row, column: matrix[row, column], best_row, best_column, (0, 0), **settings)


def dense(mixture, size):
    return np.bincount(mixture.strategies, mixture.weights, size)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0, 1e-9), (0.5, 1e-8), (-1e6, 1e-3), (0, 1e200)])
def test_the_scale_of_the_payoffs_does_not_matter(offset, scale):
    memory = played(offset + scale * TRAP)
    assert memory.ended_by == "equilibrium" and (memory.value - offset) / scale == pytest.approx(0.2, abs=1e-5)
    assert [*dense(memory.maximizer, 2), *dense(memory.minimizer, 2)] == pytest.approx([0.4, 0.6] * 2, abs=1e-6)


@pytest.mark.parametrize("huge", [1e6, 1e10, 1e15])
def test_a_huge_payoff_that_is_never_played_hides_nothing(huge):
    rows, columns, value = solve_matrix_game(np.array([[2, -1, huge], [-1, 1, huge], [-huge, -huge, 0]]))
    assert [*rows, *columns, value] == pytest.approx([0.4, 0.6, 0, 0.4, 0.6, 0, 0.2], abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_constant_row_among_large_ones_is_solved(seed):
    """The payoffs in play have no range at all, and the other rows tie with them only to within rounding."""
    matrix = np.random.default_rng(seed).normal(size=(12, 40))
    matrix[0] = -4.5e-5
    rows, columns, value = solve_matrix_game(matrix)
    assert (matrix @ columns).max() - 1e-9 <= value <= (rows @ matrix).min() + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_random_matrix_games_end_in_a_nash_equilibrium(seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=random.integers(1, 30, 2)).round(seed % 3)
    memory = played(matrix)
    rows, columns = dense(memory.maximizer, len(matrix)), dense(memory.minimizer, matrix.shape[1])
    assert memory.ended_by == "equilibrium"
    assert (matrix @ columns).max() - 1e-5 <= memory.value <= (rows @ matrix).min() + 1e-5


def test_a_continuous_game_where_gradient_play_fails():
    """In (x − y)² on [−1, 1], x mixes the two ends equally, y stays at 0, and the value is 1."""
    line = np.linspace(-1, 1, 201)
    x, y = 0.3, 0.0
    for _ in range(2000):
        x = np.clip(x + 0.1 * (x - y), -1, 1)
        y += 0.1 * (x - y)
    assert ((line - y) ** 2).max() - (x - y) ** 2 > 3.9

    memory = td.nash_memory(
        lambda x, y: (x - y) ** 2,
        lambda ys: line[np.argmax(sum(weight * (line - y) ** 2 for y, weight in ys))],
        lambda xs: sum(weight * x for x, weight in xs),
        (0.3, 0.7),
    )
    assert memory.ended_by == "equilibrium" and memory.value == pytest.approx(1, abs=1e-5)
    assert dict(memory.maximizer) == pytest.approx({-1: 0.5, 1: 0.5}, abs=2e-3)
    assert sum(weight * y**2 for y, weight in memory.minimizer) < 1e-5


def test_the_budget_noise_and_patience():
    matrix = np.eye(8)
    short = played(matrix, iterations=3)
    assert (short.ended_by, len(short.gains)) == ("budget", 3)
    assert len(played(matrix, error=0.2).gains) < len(played(matrix).gains) == len(played(matrix, patience=4).gains) - 3


def test_a_poor_response_does_not_hide_the_others_gain():
    matrix = np.array([[0.0, 9], [1, 9]])
    memory = td.nash_memory(lambda a, b: matrix[a, b], lambda _: 1, lambda _: 1, (0, 0))
    assert memory.value == 1


@pytest.mark.parametrize("payoff", [np.nan, "1", None, np.ones(2)])
def test_a_payoff_must_be_a_number(payoff):
    with pytest.raises(td.InputError, match="Each payoff"):
        td.nash_memory(lambda a, b: payoff, len, len, (0, 0))


def test_it_needs_no_jax():
    program = "import sys; sys.modules['jax'] = None; import triadyn; triadyn.nash_memory(max, len, len, (0, 0))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("seed", range(5))
def test_swapped_responses_are_no_equilibrium(seed):
    matrix = np.random.default_rng(seed).normal(size=(6, 6))

    def worst_row(columns):
        return int(np.argmin(sum(weight * matrix[:, column] for column, weight in columns)))

    def worst_column(rows):
        return int(np.argmax(sum(weight * matrix[row] for row, weight in rows)))

    assert td.nash_memory(lambda a, b: matrix[a, b], worst_row, worst_column, (0, 0)).ended_by == "weak responses"


def test_a_weight_is_listed_only_if_it_matters():
    for seed in range(40):
        rows, columns, _ = solve_matrix_game(np.random.default_rng(seed).integers(-2, 3, (25, 25)) / 3)
        assert min(rows[rows > 0].min(), columns[columns > 0].min()) > 1e-9
