"""Games of JAX and PyTorch functions, against formulas and against Jacobians written out by hand."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize

import triadyn as td
from triadyn_core.methods.catalogue import all_methods

RANDOM = np.random.default_rng(0)
COUPLING, CENTRE = RANDOM.normal(size=(25, 25)) / 5, RANDOM.normal(size=25)
FRAMEWORKS = ["jax", pytest.param("torch", marks=pytest.mark.slow)]


def library(name):
    if name == "jax":
        return jnp, lambda array: array
    torch = pytest.importorskip("torch")
    return torch, torch.tensor


def smooth_game(name, size=25):
    xp, own = library(name)
    coupling, centre = own(COUPLING[:size, :size]), own(CENTRE[:size])

    def value(w):
        x, y = w["x"]["layer"], w["y"][0]
        return x @ x / 2 + xp.log(xp.cosh(x - centre)).sum() + x @ coupling @ y - y @ y / 2

    weights = {"x": {"layer": own(np.zeros(size))}, "y": [own(np.zeros(size))]}
    return td.Game.from_functions({"x": value, "y": value}, weights, maximizers=["y"])


def by_hand():
    x = scipy.optimize.fsolve(lambda x: x + np.tanh(x - CENTRE) + COUPLING @ COUPLING.T @ x, np.zeros(25), xtol=1e-13)
    return x, np.block([[np.diag(1 + np.cosh(x - CENTRE) ** -2), COUPLING], [-COUPLING.T, np.eye(25)]])


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_fifty_weights_give_the_radius_of_their_matrix(name):
    game = smooth_game(name)
    x, jacobian = by_hand()
    matrices = td.games.quadratic(jacobian, sizes={"x": 25, "y": 25})
    for rule, order in [(td.HeavyBall(0.1, 0.3), "alternating"), (td.Consensus(weight=1, eta=0.05), "simultaneous")]:
        found = td.stability(td.Dynamics(game, rule, order))
        assert found.radius == pytest.approx(td.stability(td.Dynamics(matrices, rule, order)).radius, abs=1e-10)
    assert found.residual < 1e-14 and found.error < 1e-10 and (found.nash, found.minimax) == ("strict", True)
    assert np.asarray(game.weights(found.equilibrium)["x"]["layer"]) == pytest.approx(x, abs=1e-6)
    assert not jax.config.jax_enable_x64


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jax", "torch"])
def test_every_analysis_takes_it(name):
    game = smooth_game(name)
    values = np.linalg.eigvals(by_hand()[1])
    descent = td.Dynamics(game, td.GradientDescent(), "simultaneous")
    steps = td.stable_set(descent, "eta")
    assert (steps.inf, float(steps.sup)) == (0, pytest.approx((2 * values.real / abs(values) ** 2).min(), rel=1e-9))
    best = min(np.abs(1 - eta * values).max() for eta in np.linspace(0, 1, 20_001))
    assert td.tune(descent, over={"eta": (0, 1)}).radius == pytest.approx(best, abs=1e-4)
    assert td.check(descent, td.radius_map(descent, {"eta": td.span(0.1, 1, 9)}), samples=2).holds
    assert td.compare(game, methods=["gd"], orders=["simultaneous"]).entries[0].best.radius == pytest.approx(
        best, abs=1e-4
    )
    assert td.simulate(descent, {"eta": 0.3}, start={"x": 0, "y": 1}, steps=300).outcome == "settled"


def test_arrays_that_a_float32_trace_has_seen_keep_their_digits_and_stay_usable():
    centre = np.array([1 / 3, 2 / 3])

    def loss(w):
        return ((w["x"] - centre) ** 2).sum()

    before = jax.jit(loss)
    before({"x": jnp.zeros(2)})
    found = td.stability(td.Dynamics(td.Game.from_functions({"x": loss}, {"x": [0, 0]}), td.GradientDescent(0.1)))
    assert found.equilibrium["x"] == pytest.approx(centre, abs=1e-15)
    assert loss({"x": jnp.zeros(2)}) == pytest.approx(5 / 9)


def judged(loss, **place):
    return td.stability(
        td.Dynamics(td.Game.from_functions({"x": lambda w: loss(w["x"])}, **place), td.GradientDescent(0.1))
    )


@pytest.mark.parametrize(
    ("loss", "place"),
    [
        (lambda x: x**3, {"near": {"x": 1}}),
        (lambda x: (x[0] - 1) ** 3 + (x[1] - 0.3) ** 2, {"near": {"x": [2, 1]}}),
        (lambda x: -(x[0] ** 6) + x[1] ** 2, {"near": {"x": [0, 1]}}),
        (lambda x: x**2 - 5 * jax.nn.relu(x) ** 2, {"at": {"x": 0}}),
        (lambda x: x**2, {"at": {"x": 1}}),
    ],
)
def test_what_is_singular_or_no_equilibrium_is_never_stable(loss, place):
    assert judged(loss, **place).verdict == "inconclusive"


def test_a_curved_set_of_equilibria_is_neutral():
    found = judged(lambda x: (x[0] * x[1] - 1) ** 2, near={"x": [1, 2]})
    a, b = found.equilibrium["x"]
    assert (found.verdict, found.neutral_roots) == ("stable", 1)
    assert found.radius == pytest.approx(1 - 0.2 * (a**2 + b**2))


@pytest.mark.parametrize(
    ("loss", "weights", "message"),
    [
        (jnp.log, -1, "loss of x is not finite"),
        (jnp.sqrt, 0, "gradient of x is not finite"),
        (lambda x: x, [1, 2], "one number"),
        (lambda x: x @ jnp.ones(3), [1, 2], "Check the shapes"),
        (lambda x: x * np.random.default_rng().normal(), 1, "is random"),
        (lambda x: (x**2).astype("float32"), 1, "rounded to float32"),
        (jnp.sin, np.nan, "finite real numbers"),
        (lambda x: 2 * x, 1, "finds no equilibrium"),
        (lambda x: jnp.exp(-x[0]) + x[1] ** 2, [2, 1], "finds no equilibrium"),
    ],
)
def test_refusals(loss, weights, message):
    with pytest.raises(td.InputError, match=message):
        judged(loss, near={"x": weights})


def separable(name, size, lowest):
    """Each pair of weights has the eigenvalues k ± 0.3i, with k from 1 to 2 but for the first."""
    xp, own = library(name)
    k = own(np.concatenate([[lowest], np.linspace(1, 2, size - 1)]))

    def value(w):
        return (k * (w["x"] ** 2 - w["y"] ** 2)).sum() / 2 + 0.3 * w["x"] @ w["y"] + (xp.sin(w["x"]) ** 4).sum()

    near = {player: own(np.full(size, 0.01)) for player in "xy"}
    return td.Dynamics(td.Game.from_functions(dict.fromkeys("xy", value), near, maximizers=["y"]), "gd", "simultaneous")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jax", "torch"])
@pytest.mark.parametrize(("lowest", "verdict"), [(0.5, "stable"), (1, "stable"), (0.004, "unstable")])
def test_a_large_game_has_its_outermost_roots(name, lowest, verdict):
    found = td.stability(separable(name, 2000, lowest), {"eta": 0.1})
    assert found.verdict == verdict and found.error < 0.01
    assert found.radius == pytest.approx(abs(1 - 0.1 * (lowest + 0.3j)), abs=found.error)


@pytest.mark.slow
def test_a_root_that_hides_in_a_cluster_is_not_called_stable():
    k = np.concatenate([[-1e-7], np.linspace(1e-6, 1, 5000)])
    assert judged(lambda x: (k * x**2).sum() / 2, at={"x": 0 * k}).verdict != "stable"


@pytest.mark.slow
def test_the_largest_stable_step_of_a_large_game():
    k = np.concatenate([np.linspace(1, 2, 2000), [7]])
    game = td.Game.from_functions({"x": lambda w: (k * w["x"] ** 2).sum() / 2}, {"x": np.ones(len(k))})
    assert float(td.stable_set(td.Dynamics(game, "gd"), "eta").sup) == pytest.approx(2 / 7, rel=1e-6)


LOSSES = {"x": "x^2 + x*y + x^4/8", "y": "y^2 - 2*x*y + x^2*y/4"}


def small_game(name):
    def first(w):
        return w["x"] ** 2 + w["x"] * w["y"] + w["x"] ** 4 / 8

    def second(w):
        return w["y"] ** 2 - 2 * w["x"] * w["y"] + w["x"] ** 2 * w["y"] / 4

    own = library(name)[1]
    return td.Game.from_functions({"x": first, "y": second}, {"x": own(0.5), "y": own(-1.0)})


def trained(name, dynamics, values, steps):
    trainer = td.Trainer(dynamics, values)
    step = jax.jit(trainer.step) if name == "jax" else trainer.step
    states = [trainer.start()]
    for _ in range(steps):
        states.append(step(states[-1]))
    return np.array([[float(state.weights[player]) for player in "xy"] for state in states])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jax", "torch"])
def test_every_method_trains_as_it_does_in_formulas(name):
    game = small_game(name)
    rules = [rule for rule in all_methods(False) if rule not in ("proximal-point", "best-response")]
    orders = ["simultaneous", "alternating", "2*y > x | x, y"]
    for index, rule in enumerate([*rules, td.HeavyBall(td.Periodic([0.1, 0.3]))]):
        formulas = td.Dynamics(td.Game(LOSSES), rule, orders[index % 3])
        values = dict.fromkeys(formulas.parameters, 0.1)
        path = td.simulate(formulas, values, start=[0.5, -1], steps=3)
        found = trained(name, td.Dynamics(game, rule, orders[index % 3]), values, 3)
        assert found == pytest.approx(np.stack([path.x, path.y], axis=1), abs=1e-5), rule


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.slow
def test_implicit_steps_solve_their_equations_and_a_random_order_moves_one_player(name):
    def gradients(x, y):
        return np.array([2 * x + y + x**3 / 2, 2 * y - 2 * x + x**2 / 4])

    game = small_game(name)
    old, new = trained(name, td.Dynamics(game, td.ProximalPoint(0.5), "simultaneous"), {}, 1)
    assert new == pytest.approx(old - 0.5 * gradients(*new), abs=1e-5)
    old, new = trained(name, td.Dynamics(game, td.BestResponse()), {}, 1)
    assert [gradients(new[0], old[1])[0], gradients(*new)[1]] == pytest.approx([0, 0], abs=1e-5)
    random = td.Dynamics(game, td.GradientDescent(0.001), "random")
    points = trained(name, random, {}, 200)
    moves = np.diff(points, axis=0) != 0
    assert (moves.sum(axis=1) == 1).all() and 75 < moves[:, 0].sum() < 125
    assert td.simulate(random, start={"x": 0.5, "y": -1}, steps=200).x[:, 0].values == pytest.approx(
        points[:, 0], abs=1e-5
    )


@pytest.mark.parametrize("rule", ["heavy-ball", "optimistic", "extragradient", "lookahead-minmax"])
@pytest.mark.parametrize("rank", [6, pytest.param(4, marks=pytest.mark.slow)])
def test_a_map_by_eigenvalues_is_the_map_by_full_spectra(rule, rank):
    left, right = np.random.default_rng(rank).normal(size=(2, 6, rank))
    H = left @ (left + right / 2).T / 6
    dynamics = td.Dynamics(td.games.quadratic(H, sizes=dict.fromkeys("abcdef", 1)), rule, "simultaneous")
    fixed = {name: 0.4 for name in ("beta", "alpha") if name in (*dynamics.parameters, *dynamics.groups)}
    region = td.radius_map(dynamics, fixed | {"eta": td.span(0.05, 2, 7)})
    each = [td.stability(dynamics, fixed | {"eta": eta}) for eta in region.eta.values]
    assert region.radius.values == pytest.approx([one.radius for one in each], rel=1e-8)
    assert list(region.verdict.values) == [one.verdict for one in each]


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.parametrize("size", [1, pytest.param(800, marks=pytest.mark.slow)])
def test_a_detached_opponent_still_moves_the_gradient(name, size):
    own = library(name)[1]
    cut = jax.lax.stop_gradient if name == "jax" else lambda tensor: tensor.detach()
    coupling = own(np.concatenate([[1], np.linspace(0, 0.5, size - 1)]))
    losses = {
        "G": lambda w: (coupling * w["G"]) @ w["D"] + w["G"] @ w["G"] / 20,
        "D": lambda w: -(coupling * cut(w["G"])) @ w["D"] + w["D"] @ w["D"] / 20,
    }
    game = td.Game.from_functions(losses, {player: own(np.full(size, 0.1)) for player in losses})
    found = td.stability(td.Dynamics(game, td.GradientDescent(0.5), "simultaneous"))
    assert (found.verdict, found.radius) == ("unstable", pytest.approx(abs(0.95 + 0.5j), abs=1e-8))


def bowl(w):
    return (w["x"] ** 2).sum()


def test_it_survives_pickling():
    dynamics = td.Dynamics(td.Game.from_functions({"x": bowl}, {"x": [1, 2]}), td.GradientDescent(0.1))
    assert td.stability(pickle.loads(pickle.dumps(dynamics))).radius == pytest.approx(0.8)


@pytest.mark.slow
def test_a_module_s_frozen_weights_stay_and_a_loss_that_ignores_its_weights_is_refused():
    torch = pytest.importorskip("torch")
    model, x = torch.nn.Linear(1, 1), torch.tensor([[1.0], [2.0]])
    model.bias.requires_grad_(False)
    game = td.Game.from_functions(
        {"n": lambda w: torch.func.functional_call(model, w["n"], x).square().sum()}, {"n": model}
    )
    assert td.stability(td.Dynamics(game, td.GradientDescent(0.01))).roots == pytest.approx([0.9])
    with pytest.raises(td.InputError, match="functional_call"):
        td.Game.from_functions({"n": lambda w: model(x).square().sum()}, {"n": model})


def test_an_untrained_network_does_not_drift_to_where_its_unit_saturates():
    """The labels are exact, so the weights that made them are the minimum."""
    x, truth = np.random.default_rng(0).normal(size=(200, 3)), np.array([1, -2, 0.5])

    def loss(weights):
        return jnp.mean((jnp.tanh(x @ weights["w"]) - np.tanh(x @ truth)) ** 2)

    game = td.Game.from_functions({"w": loss}, near={"w": jnp.array([0.06, -0.2, -0.5])})
    found = td.stability(td.Dynamics(game, td.GradientDescent(0.1)))
    assert found.verdict == "stable" and found.equilibrium["w"] == pytest.approx(truth)
