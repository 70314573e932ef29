"""Finite games. Expected values come from closed forms, from Nashpy, and from updates written out in NumPy."""

import pickle
from pathlib import Path

import nashpy
import numpy as np
import pytest
import sympy as sp

import triadyn as td

COORDINATION = td.games.finite(np.diag([2, 1]), np.diag([2, 1]))


def together(game, rule, *arguments, **keywords):
    return td.Dynamics(game, rule, "simultaneous", *arguments, **keywords)


@pytest.mark.parametrize(
    ("game", "rule", "radius"),
    [
        (td.games.matching_pennies(), td.MultiplicativeWeights(0.3), (1 + 0.09) ** 0.5),
        (td.games.rock_paper_scissors(), td.MultiplicativeWeights(0.3), (1 + 0.03) ** 0.5),
        (td.games.finite([[-4, -1], [-3, -2]]), td.Replicator(0.1), 0.95),
        (td.games.jordan(), td.Replicator(0.1), abs(1 + 0.1 * np.exp(1j * np.pi / 3))),
    ],
)
def test_known_radii(game, rule, radius):
    found = td.stability(together(game, rule))
    assert found.radius == pytest.approx(radius, abs=1e-14)
    assert len(found.roots) == len(game.all_variables) - len(game.players)


def test_optimism_and_logit_response_have_their_known_thresholds():
    optimistic = together(td.games.rock_paper_scissors(), td.MultiplicativeWeights(optimism=1), assume="eta > 0")
    assert td.stable_set(optimistic, "eta") == sp.Interval.open(0, 1)
    logit = together(td.games.shapley(), td.LogitResponse(), "uniform")
    assert td.stable_set(td.continuous_limit(logit, order=0), "sharpness").sup == 6


def test_the_equilibria_are_nash_s_on_faces_too():
    listed = td.equilibria(together(COORDINATION, td.MultiplicativeWeights(0.1)))
    assert listed.is_complete and [point["x1"] for point in listed] == [0, sp.Rational(1, 3), 1]
    assert [p.stability.radius for p in listed] == pytest.approx([np.exp(-0.1), 1 + 0.2 / 3, np.exp(-0.2)])
    assert [str(p.stability.nash) for p in listed] == ["strict", "weak", "strict"]
    with pytest.raises(td.InputError, match="a move that pays a player"):
        td.stability(together(COORDINATION, td.Replicator(0.1), {"x": [1, 0], "y": [0, 1]}))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))])
def test_random_games_have_the_equilibria_that_nashpy_finds(seed):
    random = np.random.default_rng(seed)
    tables = random.integers(-999, 999, (2, *random.integers(2, 5, 2)))
    theirs = [np.concatenate(pair) for pair in nashpy.Game(*tables.astype(float)).vertex_enumeration()]
    ours = [list(map(float, p.values())) for p in td.equilibria(together(td.games.finite(*tables), "replicator"))]
    assert len(ours) == len(theirs)
    assert all(np.abs(np.array(ours) - point).max(axis=1).min() < 1e-7 for point in theirs)


def test_a_degenerate_game_has_its_family_and_symbols_their_cases():
    *points, family = td.equilibria(together(td.games.finite([[1, 1], [0, 1]], np.eye(2)), td.Replicator()))
    assert len(points) == 2 and family.is_family and family["y2"] == 1
    stag = [["a", 0], [0, 1]]
    listed = td.equilibria(together(td.games.finite(stag, stag), td.Replicator(), assume="a > 0"))
    assert {sp.simplify(point["x1"]) for point in listed} == {0, 1, 1 / (1 + sp.Symbol("a"))}


def onto_simplex(y):
    falls = (np.cumsum(np.sort(y)[::-1]) - 1) / np.arange(1, len(y) + 1)
    return np.maximum(y - falls.max(), 0)


def normalised(weights):
    return weights / weights.sum()


class OwnHedge(td.Method):
    on_simplex = True

    def update(self, x, direction, memory):
        weights = td.exp(td.log(x) - direction / 5)
        return weights / td.total(weights), {}


RULES = {
    "hedge": (td.MultiplicativeWeights(0.2), lambda p, u: normalised(p * np.exp(0.2 * u))),
    "own": (OwnHedge(), lambda p, u: normalised(p * np.exp(0.2 * u))),
    "replicator": (td.Replicator(0.1), lambda p, u: p + 0.1 * p * (u - p @ u)),
    "logit": (td.LogitResponse(0.3, 0.5), lambda p, u: 0.7 * p + 0.3 * normalised(np.exp(u / 2))),
    "attraction": (td.ExperienceWeightedAttraction(0.2, 0.5), lambda p, u: normalised(p**0.5 * np.exp(0.2 * u))),
    "projected": (td.GradientDescent(0.2), lambda p, u: onto_simplex(p + 0.2 * u)),
}
A, B = np.array([[3, -1, 0], [-2, 1, -3]]), np.array([[-1, 2, -4], [2, -2, 1]])


def alternate(step, state):
    x = step(state[:2], A @ state[2:])
    return np.concatenate([x, step(state[2:], x @ B)])


@pytest.mark.parametrize("name", RULES)
def test_runs_and_radii_follow_the_rule_as_it_is_written(name):
    rule, step = RULES[name]
    dynamics = td.Dynamics(td.games.finite(A, B), rule)
    state = np.array([0.3, 0.7, 0.2, 0.3, 0.5])
    path = td.simulate(dynamics, start={"x": [3, 7], "y1": 0.2, "y2": 0.3}, steps=20)
    for _ in range(20):
        state = alternate(step, state)
    assert [path[v].values[-1] for v in dynamics.variables] == pytest.approx(state, abs=1e-12)
    if name != "own":  # Its logarithm has no derivative on a face.
        found = td.stability(dynamics)
        rest = np.array(list(map(float, found.equilibrium.values())))
        along = np.array([[1, -1, 0, 0, 0], [0, 0, 1, -1, 0], [0, 0, 0, -1, 1]]).T
        moves = np.array([alternate(step, rest + 1e-7 * d) - rest for d in along.T]).T / 1e-7
        assert found.radius == pytest.approx(np.abs(np.linalg.eigvals(np.linalg.pinv(along) @ moves)).max(), abs=1e-5)


@pytest.mark.parametrize("rule", [td.Nesterov(0.9, 0.9), td.HeavyBall(0.3, -0.4), td.Extragradient(eta=0.4)], ids=str)
def test_inside_the_simplex_a_projected_rule_is_the_rule_along_it(rule):
    """Along the unit direction of the simplex, this population has the curvature 1."""
    population = td.Dynamics(td.games.finite([[-4, -1], [-3, -2]]), rule)
    assert td.stability(population).roots == pytest.approx(
        td.stability(td.Dynamics(td.Game({"x": "x^2/2"}), rule)).roots
    )


def test_a_run_near_the_edges_keeps_its_small_probabilities():
    play = together(td.games.rock_paper_scissors(), td.MultiplicativeWeights(0.5))
    path = td.simulate(play, start=[[5, 3, 2], [1, 1, 2]], steps=2000)
    assert 0 < path.x3.min() < 1e-18 and np.allclose(path.x1 + path.x2 + path.x3, 1)
    assert len(td.plot(path).axes) == 4


def test_a_map_agrees_with_runs_and_a_study_gives_the_same_game(cli):
    Path("A.csv").write_text(",left,right\ntop,1,-1\nbottom,-1,1\n")
    Path("s.toml").write_text('game = { name = "finite", A = "A.csv", B = [["-b", 1], [1, -1]] }\nmethod = "logit"')
    system = pickle.loads(pickle.dumps(td.load_study("s.toml").system))
    region = td.radius_map(system, {"b": 2, "eta": td.span(0.1, 1, 4), "sharpness": [1, 4]})
    assert td.check(system, region, samples=4).holds and len(set(region.verdict.values.ravel())) == 2
    assert "1/2" in cli("equilibria", "matching-pennies", "--method", "mwu")[1]
    assert "Payoffs" in td.derive(together(td.games.matching_pennies(), "replicator")).text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.games.finite([[1, 2], [3]]), "differ in length"),
        (lambda: td.games.finite(np.ones((2, 3))), "one for each player"),
        (lambda: td.games.finite(np.ones((2, 3)), np.ones((3, 2))), "shapes"),
        (lambda: td.games.finite([[1, np.nan], [0, 1]]), "at 1, 2"),
        (lambda: td.games.finite([["x1", 0], [0, 1]]), "named like"),
        (lambda: td.games.finite(*np.ones((2, 20, 20))), "32 actions"),
        (lambda: td.Dynamics(td.games.cournot(), td.Replicator()), "mixed strategies"),
        (lambda: td.Dynamics(COORDINATION, td.BestResponse()), "LogitResponse"),
        (lambda: td.simulate(together(COORDINATION, td.Replicator(1)), start={"x1": 2, "y1": 0}, steps=1), "negative"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(td.InputError, match=message):
        call()
