import numpy as np
import pytest
import sympy as sp

import triadyn as td

BALL = td.Dynamics(td.Game({"x": "k*x^2/2"}), td.HeavyBall(beta="b"))
MODE = td.games.complex_eigenvalue()


def test_heavy_ball_over_an_interval():
    values = {"eta": td.span(0.013, 0.5, 12), "b": td.span(-0.95, 0.95, 12)}
    found = td.radius_map(BALL, values, worst_case={"k": (1, 9)})
    for eta, b in np.ndindex(12, 12):
        step, momentum = found.eta.values[eta], found.b.values[b]
        ends = [np.abs(np.roots([1, step * k - 1 - momentum, momentum])).max() for k in (1, 9)]
        assert found.radius[eta, b] == pytest.approx(max(ends), abs=1e-8)
    assert found.is_proved.all() and td.check(BALL, found, samples=6).holds


def test_a_window_that_the_scan_misses_is_found_by_the_proof():
    spike = td.Recurrence("x[t+1] = (k/2 + h/(1 + 10^12*(k - 0.3111)^2))*x[t]")
    found = td.radius_map(spike, {"h": [0.5, 1]}, worst_case={"k": (0, 1)})
    assert (found.verdict == "stable").values.tolist() == [True, False] and found.is_proved.all()
    assert found.worst_k[1] == pytest.approx(0.3111, abs=1e-5)


def test_what_is_only_scanned_says_so():
    found = td.radius_map(td.Recurrence("x[t+1] = a*sin(k)*x[t]"), {"a": [0.5, 2]}, worst_case={"k": (0, 3)})
    assert found.radius.values == pytest.approx([0.5, 2]) and found.is_proved.values.tolist() == [False, True]
    assert "scanned in 1" in td.plot(found).get_suptitle()


def test_descent_over_a_disc():
    descent = td.Dynamics(MODE, td.GradientDescent())
    found = td.radius_map(descent, {"eta": [0.1, 0.4, 0.6]}, worst_case={"re, im": td.disc(2 + 1j, 0.5)})
    assert found.radius.values == pytest.approx(np.abs(1 - found.eta.values * (2 + 1j)) + found.eta.values / 2)
    best = td.best_rate(descent, over=["eta"], worst_case={("re", "im"): td.disc("c", "r")})
    assert best.is_proved and (best.radius, best.values) == (sp.sympify("r/c"), {"eta": sp.sympify("1/c")})


@pytest.mark.slow
def test_momentum_over_an_ellipse():
    worst = {"re, im": td.ellipse(2, 1, 0.5)}
    (entry,) = td.compare(MODE, methods=["heavy-ball"], worst_case=worst).entries
    assert entry.best.radius == pytest.approx((2 - 3.25**0.5) / 0.5, abs=1e-6) and entry.best.is_proved_stable


def test_a_stability_region_has_equal_axes():
    found = td.radius_map(td.Dynamics(MODE, td.Extragradient(eta=1)), {"re": "-1:2:9", "im": "0.1:2:7"})
    eigenvalues = found.re.values[:, None] + 1j * found.im.values
    assert found.radius.values == pytest.approx(np.abs(1 - eigenvalues + eigenvalues**2))
    assert td.plot(found).axes[0].get_aspect() == 1
    with pytest.raises(td.InputError, match="simultaneous"):
        td.Dynamics(MODE, order="alternating")


def test_the_command_line(cli):
    status, shown, _ = cli(
        "map", "complex-eigenvalue", "--method", "gd", "eta=[0.1,0.7]", "--worst-case", "re,im=disc(2,1)"
    )
    assert status == 0 and "1 stable, 1 unstable" in shown and "whole set" in shown
