"""Second moments, against known values and against Kronecker products in NumPy."""

import pickle
from itertools import permutations, product

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import heavy_ball_matrix, linear_games

import triadyn as td

WELL = td.Game({"x": "k*x^2/2"})
XY = td.Game({"x": "x*y", "y": "-x*y"})
KXY = td.Game({"x": "k*x*y", "y": "-k*x*y"})
SPREAD = {"k": ["mu + s", "mu - s"]}


def extragradient(resample):
    return td.Dynamics(KXY, td.Extragradient(), "simultaneous", noise=SPREAD, resample=resample, assume="eta > 0")


@pytest.mark.parametrize(
    ("system", "values", "squared"),
    [
        (td.Dynamics(WELL, td.GradientDescent(0.5), noise=SPREAD), {"mu": 1, "s": 2}, 1.25),
        (td.Dynamics(WELL, td.HeavyBall(0.1, 0.5), noise={"k": {"mean": 1, "variance": 4}}), {}, 0.8201197),
        (td.Dynamics(WELL, td.HeavyBall(0.1, 0.5), noise={"k": "normal(mean=1, variance=4)"}), {}, 0.8201197),
        (td.Dynamics(WELL, td.GradientDescent(1), noise={"k": {0: 0.25, 1: 0.75}}), {}, 0.25),
        (td.Dynamics(WELL, td.GradientDescent(1), noise={"k": "uniform(0, 2)"}), {}, 1 / 3),
        (extragradient("round"), {"eta": 0.2, "mu": 1, "s": 1}, 0.9328),
        (extragradient("gradient"), {"eta": 0.2, "mu": 1, "s": 1}, 1.0064),
        (td.Dynamics(XY, td.GradientDescent(0.5), "shuffled"), {}, 1.03125),
        (td.Dynamics(XY, td.GradientDescent(0.5), "random"), {}, 1.125),
        (td.Dynamics(XY, td.HeavyBall(0.1, -0.5), "shuffled"), {}, 0.99704556),
        (td.Dynamics(td.games.quadratic_minmax(0.2, 1), td.GradientDescent(0.5), "shuffled"), {}, 0.8425),
        (td.Dynamics(td.games.quadratic_minmax(0.2, 1), td.GradientDescent(0.5), "random"), {}, 1.03),
        (td.Dynamics(td.games.cournot(3, 10, 1, 1), td.BestResponse(), "shuffled"), {}, 19 / 96),
        (td.Recurrence("x[t+1] = x[t]/k[t]", noise={"k": [1, 2]}), {}, 5 / 8),
        (td.Recurrence("x[t+1] = k*x[t]*(1 - x[t])", {"x": 0}, noise={"k": [0.2, 1.2]}), {}, 0.74),
        (
            td.Recurrence("x[t+1] = x[t] - k*(x[t] - cos(x[t]))", noise={"k": [0.5, 1]}),
            {},
            (0.163194**2 + 0.673612**2) / 2,
        ),
        # Each inner round has its own sample: E(1 + a·b)²/4, where a and b are 0 or 1.
        (td.Dynamics(WELL, td.LookaheadMinmax(eta=1, rounds=2, alpha=0.5), noise={"k": [0, 1]}), {}, 7 / 16),
        (td.Dynamics(WELL, td.GradientDescent(td.Periodic([1, 0.5])), noise={"k": [0, 1]}), {}, (0.5 * 0.625) ** 0.5),
    ],
)
def test_known_radii(system, values, squared):
    found = td.stability(pickle.loads(pickle.dumps(system)), values)
    assert found.radius**2 == pytest.approx(squared, abs=1e-6)
    assert found.verdict == ("stable" if squared < 1 else "unstable") and "second moments" in str(found)
    assert td.check(system, td.radius_map(system, values)).holds


def test_shuffling_makes_three_block_admm_converge():
    rows = sp.Matrix([[1, 1, 1], [1, 1, 2], [1, 2, 2]])
    blocks = sp.symbols("x y z")
    residual = rows * sp.Matrix(blocks)
    multipliers = sp.Matrix(sp.symbols("p q r"))
    outcomes = []
    for order in permutations(range(3)):
        state = np.eye(6)
        for block in order:
            column = np.array(rows[:, block], float).ravel()
            state[block] -= (column @ (np.array(rows, float) @ state[:3] - state[3:])) / (column @ column)
        state[3:] -= np.array(rows, float) @ state[:3]
        outcomes.append([sp.Rational(entry).limit_denominator(10**6) for entry in state.ravel()])
    names = [*blocks, *multipliers]
    updates = [f"{v}[t+1] = " + " + ".join(f"a{i}{j}*{w}[t]" for j, w in enumerate(names)) for i, v in enumerate(names)]
    noise = {tuple(f"a{i}{j}" for i in range(6) for j in range(6)): outcomes}
    assert td.stability(td.Recurrence(updates, noise=noise)).radius ** 2 == pytest.approx(0.96836, abs=1e-5)
    lagrangian = residual.dot(residual) / 2 - multipliers.dot(residual)
    game = td.Game(dict.fromkeys("xyz", lagrangian) | {"m": multipliers.dot(residual)}, variables={"m": list("pqr")})
    rules = dict.fromkeys("xyz", td.BestResponse()) | {"m": td.GradientDescent(1)}
    assert td.stability(td.Dynamics(game, rules, "shuffled(x, y, z) > m")).radius ** 2 == pytest.approx(
        0.96836, abs=1e-5
    )


@settings(max_examples=25)
@given(linear_games(), st.sampled_from(["fixed", "stage", "shuffled", "random"]), st.integers(-3, 3))
def test_second_moments_are_those_of_kronecker_products(game, kind, momentum):
    losses, jacobian, stages, order = game
    size = jacobian.rows
    beta = sp.Rational(momentum, 5)
    samples = [sp.Rational(1, 2), 2]
    orders = {"shuffled": [[[i] for i in p] for p in permutations(range(size))], "random": [[[i]] for i in range(size)]}
    matrices = []
    for own in orders.get(kind, [stages]):
        for drawn in product(samples, repeat=len(own)) if kind == "stage" else ([k] * len(own) for k in samples):
            moves = [
                heavy_ball_matrix(k * jacobian, [s], sp.Rational(3, 10), [beta] * size) for s, k in zip(own, drawn)
            ]
            matrices.append(np.array(sp.prod(moves[::-1]), float))
    flat = [np.tile(np.array(vector, float).ravel(), 2) for vector in jacobian.nullspace()]
    across = np.linalg.svd(np.reshape(flat, (-1, 2 * size)))[2][len(flat) :] if flat else np.eye(2 * size)
    operator = np.mean([np.kron(across @ m @ across.T, across @ m @ across.T) for m in matrices], axis=0)
    noisy = td.Game({player: sp.Symbol("k") * loss for player, loss in losses.items()})
    system = td.Dynamics(
        noisy,
        td.HeavyBall(0.3, beta),
        kind if kind in orders else order,
        noise={"k": samples} if any(jacobian) else None,
        resample="stage" if kind == "stage" else "round",
    )
    found = td.stability(system)
    assert found.radius**2 == pytest.approx(np.abs(np.linalg.eigvals(operator)).max(), abs=2e-3, rel=1e-6)
    assert found.neutral_roots == len(flat)


@pytest.mark.parametrize(
    ("system", "values", "condition"),
    [
        (td.Dynamics(WELL, td.GradientDescent(), noise=SPREAD, assume="eta > 0"), {}, "eta*(mu^2 + s^2) < 2*mu"),
        (
            td.Dynamics(WELL, td.HeavyBall(beta="b"), noise=SPREAD, assume="eta > 0, mu > 0, -1 < b < 1"),
            {},
            "eta*((1 + b)*s^2 + (1 - b)*mu^2) < 2*mu*(1 - b^2)",
        ),
        (extragradient("round"), {"mu": 1}, "eta^2*(s^4 + 6*s^2 + 1) < 1 + s^2"),
        (extragradient("gradient"), {"mu": 1}, "eta^2*(1 + s^2)^2 < 1 - s^2"),
    ],
)
def test_known_conditions(system, values, condition):
    assert td.verify(system, values, condition=condition).holds
    found = td.conditions(system, values)
    assert found.boundaries == ("mean square",) and "mean square" in td.report(found).text()


@pytest.mark.slow
def test_maps_agree_with_points_on_every_engine():
    system = td.Dynamics(td.games.dual_bilinear("k", 1), td.HeavyBall(), "shuffled", noise={"k": ["1 + s", "1 - s"]})
    values = {"eta": 0.5, "s": [0, 0.5], "beta": [-1, -0.5, 0, 0.5]}
    for engine in ("numpy", "numba"):
        found = td.radius_map(system, values, engine=engine)
        for s, beta in product(values["s"], values["beta"]):
            point = td.stability(system, {"eta": 0.5, "s": s, "beta": beta})
            assert point.neutral_roots == (s == 0)  # Otherwise the samples share no line of equilibria.
            assert found.verdict.sel(s=s, beta=beta) == point.verdict
            assert found.radius.sel(s=s, beta=beta) == pytest.approx(point.radius, abs=1e-9)


def test_a_flat_mean_is_not_neutral():
    found = td.stability(td.Dynamics(WELL, td.GradientDescent(0.75), noise={"k": [1, -1]}))
    assert (found.neutral_roots, found.radius) == (0, 1.25)


def test_the_noise_floor():
    ball = td.Dynamics(td.Game({"x": "k*x^2/2 + e*x"}), td.HeavyBall(beta="b"), noise={"e": {"variance": "s^2"}})
    expected = sp.sympify("eta*s**2*(1 + b)/(k*(1 - b)*(2 + 2*b - eta*k))")
    assert sp.simplify(td.stationary_covariance(ball)[0] - expected) == 0
    with pytest.raises(td.InputError, match="do not settle"):
        td.stationary_covariance(ball, {"eta": 4, "k": 1, "b": 0, "s": 1})


def test_the_floor_of_mini_batches_is_that_of_their_runs():
    game = td.Game({"x": "(a*x - b)^2/2 + x*y", "y": "y^2 - a*x*y"})
    system = td.Dynamics(game, td.Extragradient(eta=0.2), noise={"a, b": [[1, 0], [2, 3], [0, 1]]})
    ends = td.sweep(system, start=[0, 0], steps=100, repeats=100_000)
    assert np.cov(ends.x, ends.y) == pytest.approx(np.array(td.stationary_covariance(system), float), rel=0.03)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: td.stability(td.Recurrence("x[t+1] = sin(x[t])/2 + e", noise={"e": "normal"})), "moves the equilib"),
        (lambda: td.stability(td.Recurrence("x[t+1] = exp(e)*x[t]", noise={"e": "normal"})), "no polynomial in e"),
        (lambda: td.stability(td.Recurrence("x[t+1] = e^2*x[t]", noise={"e": {"variance": 1}})), "higher moments"),
        (lambda: td.stability(td.Recurrence("x[t+1] = x[t]/k", noise={"k": [0, 1]})), "zero"),
        (lambda: td.stability(td.Dynamics(WELL, noise={"k": [1, 2]}), {"k": 1}), "set by the noise"),
        (lambda: td.stability(td.Recurrence("x[t+1] = k*x[t]", noise={"k": {0: "p", 1: "1 - p"}}), {"p": 2}), "probab"),
        (lambda: td.Dynamics(WELL, noise={"kk": [1, 2]}), "Did you mean 'k'"),
        (lambda: td.Dynamics(WELL, noise={"x": "normal"}), "is a variable"),
        (lambda: td.Dynamics(WELL, noise={"k": {1: 0.5, 2: 0.4}}), "add up to 9/10"),
        (lambda: td.Dynamics(WELL, noise={"k": "normal(1, 2)"}), "Name the numbers"),
        (lambda: td.Dynamics(WELL, noise={"k": ["x", 1]}), "cannot depend on x"),
        (lambda: td.Dynamics(WELL, noise={"k": 3}), "Expected a list"),
        (lambda: td.Recurrence("x[t+1] = e[t] + e[t-1]*x[t]", noise={"e": "normal"}), "two different steps"),
        (lambda: td.normal_form(td.Dynamics(XY, order="shuffled")), "without noise"),
        (lambda: td.Dynamics(XY, order="shuffled").cycle(2), "no cycles"),
        (lambda: td.stationary_covariance(td.Dynamics(XY)), "no noise"),
    ],
)
def test_what_cannot_be_analysed_says_why(attempt, message):
    with pytest.raises(td.InputError, match=message):
        attempt()
