import numpy as np
import pytest
import sympy as sp
from reference import ORDERS

import triadyn as td
from triadyn_core.methods.catalogue import all_methods, method_description, read_method

H = np.array([[1, 0.5, -2, 1], [0.5, 2, 1, 0.25], [1.5, -1, 0.5, 0.5], [-1, 0.5, -0.25, 1]])
B = np.array([0.5, -1, 0.25, 1])
SIZES, NAMES = {"x": 2, "y": 1, "z": 1}, ["x1", "x2", "y", "z"]
VALUES = {"eta": 0.2, "beta": -0.3, "beta_re": 0.2, "beta_im": 0.4, "lam": 0.3, "gamma": 0.2, "alpha": 0.6}
START = [1, -0.5, 0.25, 2]
CATALOGUE = [
    *all_methods(for_strategies=False),
    "extragradient+heavy-ball",
    "sga+nesterov",
    "lookahead-minmax+extragradient+adam",
    "cgd+optimistic",
]


def scalar_game():
    w, owner = sp.symbols(NAMES), "xxyz"
    losses = dict.fromkeys(SIZES, 0)
    for i, j in np.ndindex(4, 4):
        losses[owner[i]] += (
            sp.Rational(H[i, j]) * w[i] * w[j] / (1 + (owner[i] == owner[j])) + int(i == j) * sp.Rational(B[i]) * w[i]
        )
    return td.Game(losses | {"y": -losses["y"]}, ["y"], {"x": ["x1", "x2"]})


def values_for(dynamics):
    return {name: value for name, value in VALUES.items() if name in (*dynamics.parameters, *dynamics.groups)}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("method", CATALOGUE)
@pytest.mark.slow
def test_the_contract_of_every_method(method, order):
    on_symbols = td.Dynamics(scalar_game(), method, order)
    on_arrays, values = td.Dynamics(td.games.quadratic(H, B, SIZES), method, on_symbols.order), values_for(on_symbols)
    compiled, plain = (td.simulate(dynamics, values, start=START, steps=12) for dynamics in (on_symbols, on_arrays))
    assert np.stack([compiled[name] for name in NAMES], 1) == pytest.approx(
        np.hstack([plain[p] for p in SIZES]), rel=1e-9, abs=1e-11
    )
    if method.endswith(("rmsprop", "adam")) and "frozen" not in method:
        with pytest.raises(td.InputError, match="FrozenPreconditionerAdam"):
            td.stability(on_symbols, values)
        return
    assert np.array(td.update_matrix(on_symbols, values), float) == pytest.approx(
        td.update_matrix(on_arrays, values), abs=1e-12
    )
    exact, rounded = td.stability(on_symbols, values), td.stability(on_arrays, values)
    assert rounded.radius == pytest.approx(exact.radius)
    assert np.concatenate(list(rounded.equilibrium.values())) == pytest.approx(
        np.array(list(exact.equilibrium.values()), float)
    )
    assert td.check(on_symbols, td.radius_map(on_symbols, values)).max_error < 1e-9


@pytest.mark.parametrize("method", ["extragradient", "sga", "consensus", "cgd", "look-ahead", "lola"])
def test_corrections_in_a_nonlinear_game(method):
    on_symbols = td.Dynamics(td.games.trilinear(2, 3), method)
    on_arrays, values = td.Dynamics(td.games.trilinear([[2]], [3]), method), values_for(on_symbols)
    first, second = (
        td.simulate(dynamics, values, start=[0.3, 0.2, 0.1], steps=10) for dynamics in (on_symbols, on_arrays)
    )
    assert first.distance.values == pytest.approx(second.distance.values)


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        (td.GradientDescent(0.05), lambda optax: optax.sgd(0.05)),
        (td.HeavyBall(0.05, -0.4), lambda optax: optax.sgd(0.05, -0.4)),
        (td.Nesterov(0.05, 0.6), lambda optax: optax.sgd(0.05, 0.6, nesterov=True)),
        (td.Optimistic(0.05), lambda optax: optax.optimistic_gradient_descent(0.05)),
        (td.RMSProp(0.05, epsilon=1e-3), lambda optax: optax.rmsprop(0.05, eps=1e-3, eps_in_sqrt=False)),
        (td.Adam(0.05, epsilon=1e-3), lambda optax: optax.adam(0.05, eps=1e-3)),
    ],
)
def test_against_optax(method, reference):
    import jax
    import optax

    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64():
        optimiser, point = reference(optax), jax.numpy.array(START, float)
        state = optimiser.init(point)
        for _ in range(20):
            change, state = optimiser.update(H @ point + B, state)
            point = point + change
    end = td.simulate(td.Dynamics(scalar_game(), method, "simultaneous"), start=START, steps=20).isel(step=-1)
    assert [end[name].item() for name in NAMES] == pytest.approx(np.asarray(point), rel=1e-9)


def test_players_may_learn_differently():
    mixed = td.Dynamics(td.games.bilinear(), {"theta": td.HeavyBall(beta="b"), "phi": td.Optimistic("h")})
    written = ["x[t+1] = x[t] + eta*y[t] + b*(x[t] - x[t-1])", "y[t+1] = y[t] - h*(2*x[t+1] - x[t])"]
    assert td.verify(mixed, polynomial=td.characteristic_polynomial(td.Recurrence(written))).holds


class WeightDecay(td.Method):
    eta: object = "eta"
    decay: object = 0.25

    def update(self, x, direction, memory):
        return (1 - self.decay) * x - self.eta * direction, {}


def test_a_method_that_moves_the_equilibrium():
    # The game has a line of equilibria, but decay leaves one point, so no root is neutral.
    game, arrays = td.games.dual_bilinear(c=1), td.games.dual_bilinear([[1]], [[1]], [1])
    found, rounded = (td.stability(td.Dynamics(g, WeightDecay()), {"eta": 0.5}) for g in (game, arrays))
    end = td.simulate(td.Dynamics(game, WeightDecay()), {"eta": 0.5}, start=[1, 2, 3], steps=500)
    assert (found.neutral_roots, rounded.neutral_roots, end.outcome) == (0, 0, "settled")
    assert end.phi.values[-1] == pytest.approx(float(found.equilibrium["phi"])) == rounded.equilibrium["phi"][0]


@pytest.mark.parametrize(
    ("game", "method", "message"),
    [
        (td.games.bilinear(), td.BestResponse(), "no single minimum"),
        (td.Game({"x": "x^4"}), td.BestResponse(), "positive curvature"),
        (td.games.trilinear(), td.ProximalPoint(), "no closed form"),
        (td.games.bilinear(), td.LookaheadMinmax(rounds=[2, 3]), "one number of rounds"),
        (td.games.bilinear(), td.LookaheadMinmax(rounds="k"), "whole number"),
        (td.games.bilinear(), "heavy-ball+adam", "cannot wrap"),
        (td.games.bilinear(), "extragradiant", "Did you mean 'extragradient'"),
    ],
)
def test_combinations_without_meaning_say_so(game, method, message):
    with pytest.raises(td.InputError, match=message):
        td.Dynamics(game, method)


def test_a_best_response_needs_a_minimum():
    dynamics = td.Dynamics(td.games.cournot(), td.BestResponse())
    assert td.radius_map(dynamics, {"b": [-1, 0, 1]}).verdict.values.tolist() == [td.Verdict.UNDEFINED] * 2 + [
        td.Verdict.STABLE
    ]


def test_a_description_reads_back():
    method = td.SGA(td.HeavyBall("h", "b"), weight="w")
    assert read_method(method_description(method)) == method


@pytest.mark.parametrize("other", [td.Extragradient(), td.CGD(), td.LookAhead(), td.Consensus(td.LOLA(), weight=0.5)])
def test_lola_beside_another_correction_rests_where_training_does(other):
    jacobian, rules = [[1, 0, 1], [-1, 1, -1], [1, -1, 1]], [td.LOLA(), td.LOLA(), other]
    symbols = td.Game({"x": "x^2/2 + x*z + x", "y": "y^2/2 - x*y - y*z", "z": "z^2/2 + x*z - y*z"})
    for game in (symbols, td.games.quadratic(jacobian, [1, 0, 0], dict.fromkeys("xyz", 1))):
        dynamics = td.Dynamics(game, rules, "simultaneous")
        found = td.stability(dynamics, {"eta": 0.1})
        point = np.array(list(found.equilibrium.values()), float).ravel()
        moved = td.simulate(dynamics, {"eta": 0.1}, start=point, steps=1, target=point)
        assert moved.distance.values[-1] < 1e-10
        assert found.radius == pytest.approx(
            np.abs(np.linalg.eigvals(np.array(td.update_matrix(dynamics, {"eta": 0.1}), float))).max()
        )


def test_a_misnamed_hyperparameter():
    with pytest.raises(td.InputError, match="Choose from: eta, beta"):
        td.HeavyBall(lr=0.1)


class HalvedMemory(td.Method):
    """Heavy ball again, with a position that is not `x` itself in its memory."""

    eta: object = "eta"

    def start(self, x, direction):
        return {"half": x / 2}

    def update(self, x, direction, memory):
        return x - self.eta * direction + x / 2 - memory["half"], {"half": x / 2}


@pytest.mark.parametrize("base", [td.HeavyBall(beta=0.5), td.ComplexMomentum(real=0.5, imaginary=0), HalvedMemory()])
@pytest.mark.parametrize("game", [td.games.bilinear(), td.games.bilinear([[1.0]])], ids=["symbols", "arrays"])
def test_lookahead_keeps_the_velocity_however_it_is_stored(game, base):
    position, velocity = np.array([1, 0.5]), np.zeros(2)
    for _ in range(4):
        before = position
        for _ in range(3):
            velocity = velocity / 2 - 0.3 * np.array([-position[1], position[0]])
            position = position + velocity
        position = before + 0.4 * (position - before)
    dynamics = td.Dynamics(game, td.LookaheadMinmax(base, rounds=3, alpha=0.4), "simultaneous")
    path = td.simulate(dynamics, {"eta": 0.3}, start=[1, 0.5], steps=4)
    assert np.ravel([path.theta[-1], path.phi[-1]]) == pytest.approx(position)
