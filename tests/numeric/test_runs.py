import tracemalloc
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import zarr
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
        ("log(1 + 2^x)", 0.1, [-5000, 5000], ["moving", "moving"]),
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


def mean_log_slope(r, steps=4000):
    with mpmath.workdps(30):
        x, logs = mpmath.mpf("0.3"), []
        for _ in range(steps):
            logs.append(mpmath.log(abs(r * (1 - 2 * x))))
            x = r * x * (1 - x)
        return float(sum(logs[steps // 2 :]) / (steps // 2))


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("more", ["", "; y[t+1] = y[t]/10"])
def test_the_tangent_recovers_from_a_flat_point(more, engine):
    system = td.Recurrence(LOGISTIC.equations[0] + more)
    start = [0.5, 1][: len(system.variables)]
    found = td.sweep(system, {"r": [2, 2.8, 3.5, 3.9]}, start=start, steps=4000, lyapunov=True, engine=engine).lyapunov
    assert found.values[0] == pytest.approx(np.log(0.1) if more else -np.inf)
    assert found.values[1:3] == pytest.approx([mean_log_slope(2.8), mean_log_slope(3.5)], abs=1e-9)
    assert found.values[3] == pytest.approx(mean_log_slope(3.9), abs=0.03)


def test_one_flat_point_at_any_time_and_a_superstable_cycle():
    # The slope is 0 from 9.25 to 10.25, and 1/2 below 2.
    falling = td.Recurrence("x[t+1] = max(min(x[t] - 1, 8.25), x[t] - 2, x[t]/2)")
    found = td.sweep(falling, start=[[10, 20, 400, 800, 1300]], steps=1000, lyapunov=True).lyapunov
    assert found.values == pytest.approx(np.log(0.5))
    cycle = td.sweep(td.Recurrence("x[t+1] = x[t]^2 - 1"), start=[0], steps=1000, lyapunov=True)
    assert cycle.lyapunov == -np.inf


def both_outcomes(system, values, start, steps):
    (swept,) = outcomes(td.sweep(system, values, start=start, steps=steps))
    assert td.simulate(system, values, start=start, steps=steps).outcome == swept
    return swept


@pytest.mark.parametrize("loss", ["x^2/2 + x - log(x)/100", "x^2/2 + x - log(x)/100 + sin(x)/50"])
def test_rest_outside_the_domain_is_not_settled(loss):
    dynamics = td.Dynamics(td.Game({"x": loss}), td.GradientDescent())
    assert both_outcomes(dynamics, {"eta": 0.9}, [1], 500) == "stalled"
    assert both_outcomes(dynamics, {"eta": 0.005}, [1], 3000) == "settled"


@pytest.mark.parametrize("eta", [0.1, 1e-4, 1e-9, 1e-20])
@pytest.mark.slow
def test_instability_is_seen_however_slow(eta):
    game = td.Game({"x": "x*sin(y)", "y": "-x*sin(y)"})
    for place in (0, np.pi):
        # The radius is √(1 + η²) together, exactly 1 in turn, and √(1 − η² + η⁴) with an extra gradient.
        for method, order, expected in [
            ("gradient-descent", "simultaneous", "stalled"),
            ("gradient-descent", "alternating", "settled"),
            ("extragradient", "simultaneous", "settled"),
        ]:
            assert both_outcomes(td.Dynamics(game, method, order), {"eta": eta}, [0, place], 9) == expected


@pytest.mark.parametrize("start", [1, 1e9, 1e100])
@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("x[t+1] = -2*tanh(x[t])", "moving"),
        ("x[t+1] = -2e-10*tanh(1e10*x[t])", "moving"),
        ("x[t+1] = 1e9 - 2*tanh(x[t] - 1e9)", "moving"),
        ("x[t+1] = max(-1, min(1, -x[t]))", "moving"),
        ("x[t+1] = -tanh(x[t-1])*2", "moving"),
        ("x[t+1] = 1 - 0.9*tanh(x[t])", "settled"),
        ("x[t+1] = 0.97*x[t]", "settled"),
        ("x[t+1] = max(0.97*x[t], x[t]/2)", "settled"),
    ],
)
def test_a_distant_start_hides_no_cycle(equation, expected, start):
    assert both_outcomes(td.Recurrence(equation), {}, [start * 1.5], 700) == expected


def test_a_distant_start_does_not_blur_the_equilibrium():
    halving = td.Recurrence("x[t+1] = x[t]/2 + 1")
    assert [both_outcomes(halving, {}, [1e9], steps) for steps in (30, 60)] == ["moving", "settled"]


GROWTH = td.Recurrence("x[t+1] = x[t] + (K - x[t]^2)/10", equilibrium={"x": "sqrt(K)"})


def test_distances_are_from_the_given_equilibrium():
    found = td.sweep(GROWTH, {"K": "c^2 - 1", "c": [0, 1, 3]}, start=[[1, 5]], steps=0).distance
    np.testing.assert_allclose(found, [[np.nan] * 2, [1, 5], [8**0.5 - 1, 5 - 8**0.5]])
    assert td.simulate(GROWTH, {"K": 4}, start=[1], steps=1).distance.values == pytest.approx([1, 0.7])
    assert td.simulate(GROWTH, {"K": 4}, start=[1], steps=1, target=[0]).distance.values == pytest.approx([1, 1.3])


def test_distances_from_a_family():
    axis, run = TURNS.at({"psi": "r"}), {"start": [3, 4, 12], "steps": 0}
    assert td.simulate(axis, {"eta": 0.1, "beta": 0}, **run).distance == 5
    assert td.sweep(axis, {"eta": 0.1, "beta": 0, "r": [0, 12]}, **run).distance.values.tolist() == [13, 5]


def test_a_store_keeps_the_target_that_it_was_begun_with(tmp_path):
    run = {"values": {"K": [4, 9]}, "start": [1], "steps": 200, "store": tmp_path / "runs.zarr"}
    td.sweep(GROWTH, **run, target=[0])
    with pytest.raises(td.InputError, match="differs in its target"):
        td.sweep(GROWTH, **run)
    del zarr.open_group(run["store"], mode="r+").attrs["distance_from"]  # As release 0.1.0 wrote it.
    assert td.sweep(GROWTH, **run).distance.values == pytest.approx([2, 3])


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_a_tail_is_the_path_until_the_run_diverges(engine):
    rates = [3.3, 3.9, 4.01, 4.5]
    runs = td.sweep(LOGISTIC, {"r": rates}, start=[0.3], steps=40, tail=35, engine=engine)
    for rate, tail, diverged_at in zip(rates, runs.x_tail.values, runs.diverged_at.values):
        path = [0.3]
        while len(path) <= 40 and np.isfinite(path[-1]):
            path.append(rate * path[-1] * (1 - path[-1]))
        finite = [x for x in path[6:] if np.isfinite(x)]
        assert tail[: len(finite)] == pytest.approx(finite, rel=1e-4) and np.isnan(tail[len(finite) :]).all()
        assert diverged_at == len(path) - 1 if rate > 4 else np.isnan(diverged_at)


@pytest.mark.parametrize("steps", [1, 300, 777])
def test_runs_in_banks_get_the_same_bits(steps, monkeypatch):
    def swept(has_few_registers):
        monkeypatch.setattr("triadyn_numeric.runs.banks.HAS_FEW_REGISTERS", has_few_registers)
        henon = td.Recurrence("x[t+1] = 1 - a*x[t]^2 + y[t]; y[t+1] = 0.3*x[t]")
        return td.sweep(henon, {"a": td.span(0, 2, 77)}, start=[0.1, 0.1], steps=steps, engine="numba")

    assert swept(True).identical(swept(False))
