import tracemalloc
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from reference import ORDERS, equation_8, equation_15

import triadyn as td

START, BETAS = [1, 0.8, 0.6], {"beta_theta": -0.5, "beta_phi": 0.2, "beta_psi": -0.1}
TRILINEAR = {order: td.Dynamics(td.games.trilinear(), order=order) for order in ORDERS}
TURNS = TRILINEAR["alternating"]
LOGISTIC = td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])")


def points(path):
    return np.stack([path[name].values for name in ("theta", "phi", "psi")], axis=-1)


def outcomes(result):
    return [str(td.Outcome(code)) for code in result.outcome.values.ravel()]


@pytest.mark.parametrize(("game", "loop"), [(td.games.dual_bilinear, equation_8), (td.games.trilinear, equation_15)])
def test_paths_and_sweeps_match_the_papers_equations(game, loop):
    dynamics, expected = td.Dynamics(game()), np.array(loop(START, 0.1, list(BETAS.values()), 301))
    assert points(td.simulate(dynamics, {"eta": 0.1, **BETAS}, start=START, steps=301)) == pytest.approx(
        expected, abs=1e-12
    )
    for engine in ("numpy", "numba"):
        result = td.sweep(dynamics, {"eta": [0.3, 0.1], **BETAS}, start=START, steps=301, engine=engine)
        assert points(result)[1] == pytest.approx(expected[-1], abs=1e-12)
        assert result.distance.values[1] == pytest.approx(np.linalg.norm(expected[-1]))


def test_a_precise_path_matches_exact_fractions():
    exact = equation_15(
        [1, Fraction(4, 5), Fraction(3, 5)], Fraction(1, 10), [Fraction(str(b)) for b in BETAS.values()], 5
    )[-1][2]
    found = td.simulate(TURNS, {"eta": 0.1, **BETAS}, start=START, steps=5, digits=50).psi.values[-1]
    assert mpmath.mp.dps == 15
    with mpmath.workdps(60):
        assert abs(found - mpmath.mpf(exact.numerator) / exact.denominator) < 1e-48


@pytest.mark.parametrize("digits", [None, 20])
def test_thinning_keeps_the_first_and_last_steps(digits):
    whole, thin = (
        td.simulate(TURNS, {"eta": 0.1, **BETAS}, start=START, steps=2500, every=k, digits=digits) for k in (1, 1100)
    )
    assert thin.step.values.tolist() == [0, 1100, 2200, 2500]
    assert (points(thin) == points(whole.sel(step=thin.step))).all()


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ([1, 1, 1], [(0, 0, 0, 7574), (0, 37, 200, 4919), (0, 1128, 2362, 3807)]),
        (START, [(0, 0, 0, 7709), (0, 59, 452, 4885), (0, 1306, 2717, 3888)]),
    ],
)
def test_the_counts_of_figure_6(start, expected):
    for order, counts in zip(ORDERS, expected):
        result = td.sweep(
            TRILINEAR[order], {"eta": 0.02, **dict.fromkeys(BETAS, td.span(-1, 1, 20))}, start=start, steps=100_000
        )
        found = [
            *(int((result.distance < limit).sum()) for limit in (0.1, 0.5, 1)),
            int(np.isinf(result.distance).sum()),
        ]
        assert found == pytest.approx(counts, abs=10)
        assert (np.isinf(result.distance) == (result.outcome == td.Outcome.DIVERGED)).all()


def test_false_convergence_is_stalled():
    arguments = {"values": {"eta": 0.02, "beta": 0}, "start": START, "steps": 20_000}
    result = td.sweep(TRILINEAR["simultaneous"], **arguments)
    assert outcomes(result) == ["stalled"] and result.theta.item() == pytest.approx(-13.0, abs=0.05)
    assert td.simulate(TRILINEAR["simultaneous"], **arguments).outcome == "stalled"
    assert td.simulate(TRILINEAR["simultaneous"], **arguments, digits=60).outcome == "diverged"


@pytest.mark.parametrize(
    ("loss", "eta", "start", "expected"),
    [
        ("x^4/4 - x^2/2", 0.1, [-2, 0, 0.1, 9], ["settled", "stalled", "settled", "diverged"]),
        ("-x^2", 1e-14, [0], ["stalled"]),
        ("cos(x)", 0.1, [0, 1, 8], ["stalled", "settled", "settled"]),
        ("x^2", 1e-20, [1], ["moving"]),
        ("x", 1e-13, [1], ["moving"]),
        ("cos(x)", 1e-13, [1], ["moving"]),
        ("x^4", 0.1, [1], ["moving"]),
        ("x^2", 1, [1], ["moving"]),
        ("softplus(x)", 0.1, [-900, 900], ["moving", "moving"]),
        ("relu(x)^2", 0.1, [-3], ["settled"]),
    ],
)
def test_outcomes_are_honest(loss, eta, start, expected):
    dynamics = td.Dynamics(td.Game({"x": loss}), td.GradientDescent(eta))
    assert outcomes(td.sweep(dynamics, start=[start], steps=5000)) == expected


def test_basins():
    wells = td.Dynamics(td.Game({"x": "x^4/4 - x^2/2", "y": "y^2"}), td.GradientDescent(0.1))
    result = td.sweep(wells, start={"x": td.span(-2, 2, 40), "y": [1, 2, 3]}, steps=1000, target=[1, 0])
    assert result.distance.dims == ("start_x", "start_y")
    assert result.distance.values == pytest.approx(np.repeat([2, 0], 60).reshape(40, 3), abs=1e-9)


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_the_step_of_divergence(engine):
    doubling = td.Recurrence("x[t+1] = a*x[t]")
    result = td.sweep(doubling, {"a": [2, 4, 1, 2**100]}, start=[1], steps=2000, engine=engine)
    np.testing.assert_array_equal(result.diverged_at, [1024, 512, np.nan, 11])
    path = td.simulate(doubling, {"a": 2}, start=[1], steps=2000, every=100)
    assert (path.step.values[-2:].tolist(), path.distance.values[-1], path.outcome) == (
        [1000, 1024],
        np.inf,
        "diverged",
    )


@pytest.mark.parametrize("digits", [None, 20])
def test_nan_is_divergence(digits):
    path = td.simulate(td.Recurrence("x[t+1] = sqrt(x[t]) - 2"), start=[9], steps=10, digits=digits)
    assert (path.outcome, path.step.values[-1]) == ("diverged", 3)


def test_lyapunov_exponents_and_the_tail():
    result = td.sweep(LOGISTIC, {"r": [2.5, 3.2, 4]}, start=[0.3], steps=40_000, lyapunov=True, tail=2)
    assert result.lyapunov.values == pytest.approx([np.log(0.5), np.log(0.16) / 2, np.log(2)], abs=2e-3)
    assert sorted(result.x_tail.values[1]) == pytest.approx((4.2 + np.array([-1, 1]) * np.sqrt(0.2 * 4.2)) / 6.4)
    assert outcomes(result) == ["settled", "moving", "moving"]


def test_zero_steps_give_the_start():
    assert points(td.simulate(TURNS, {"eta": 0.1, "beta": 0}, start=START, steps=0)).tolist() == [START]
    assert points(td.sweep(TURNS, {"eta": [0.1], "beta": 0}, start=START, steps=0)).tolist() == [START]


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        td.sweep(LOGISTIC, {"r": td.span(3.6, 3.9, 64)}, start=[0.3], steps=steps)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1000)
    assert peak(10**7) < peak(1000) + 200_000


@pytest.mark.parametrize("run", [td.simulate, td.sweep])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": [1, 2]}, "2 values, but needs 3"),
        ({"start": [1, 2, float("nan")]}, "finite"),
        ({"start": {"theta": 1, "phi": 1}}, "no value for psi"),
        ({"steps": -1}, "whole number"),
        ({"steps": 2.5}, "whole number"),
        ({"values": {"eta": "1e400", "beta": 0}}, "beyond 1e308"),
    ],
)
def test_bad_runs(run, changes, message):
    with pytest.raises(td.InputError, match=message):
        run(TURNS, **{"values": {"eta": 0.1, "beta": 0}, "start": START, "steps": 10} | changes)


@pytest.mark.parametrize(
    ("equations", "start"),
    [
        ("x[t+1] = -x[t]; y[t+1] = y[t]/2 + 5e8", [1, 1e9]),
        ("x[t+1] = 3.9*x[t]*(1 - x[t]); y[t+1] = y[t]/2", [0.3, 1e9]),
        ("x[t+1] = 1.05*x[t]; y[t+1] = y[t]", [1e-12, 1]),
    ],
)
def test_each_variable_is_judged_on_its_own_scale(equations, start):
    assert outcomes(td.sweep(td.Recurrence(equations), start=start, steps=100)) == ["moving"]
    assert td.simulate(td.Recurrence(equations), start=start, steps=100).outcome == "moving"
