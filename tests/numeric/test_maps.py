from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import HARD, linear_games

import triadyn as td
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.cells import margins_of
from triadyn_numeric.maps.exact import exact_margins
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.support.grid import Grid
from triadyn_reports.audits import printed
from triadyn_symbolic.algebra.matrices import determinant
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.analysis.linearise import linearise

ENGINES = pytest.mark.parametrize("engine", ["numpy", "numba"])
DUAL = td.Dynamics(td.games.dual_bilinear())
TRIADS = dict.fromkeys(["beta_theta", "beta_phi", "beta_psi"], td.span(-1, 1, 20))
SLICE = {"eta": 0.02, "beta_theta": td.span(-1, 1, 21), "beta_phi": td.span(-1, 1, 21), "beta_psi": -0.3}


def assert_matches_stability(system, values, engine, cells=40):
    """In some cells of each verdict, and in those nearest to the circle."""
    result, generator = td.radius_map(system, values, engine=engine), np.random.default_rng(0)
    verdicts, margins = result.verdict.values.ravel(), result.margin.values.ravel()
    chosen = [generator.permutation(np.flatnonzero(verdicts == verdict))[: cells // 3] for verdict in td.Verdict]
    for cell in {*np.concatenate(chosen), *np.argsort(np.where(margins == 0, 1, np.abs(margins)))[: cells // 3]}:
        place = dict(zip(result.verdict.dims, np.unravel_index(cell, result.verdict.shape)))
        point = values | {name: values[name][int(index)] for name, index in place.items()}
        if verdicts[cell] == td.Verdict.UNDEFINED:
            with pytest.raises(td.UndefinedError):
                td.stability(system, point)
            continue
        exact = td.stability(system, point)
        assert verdicts[cell] == exact.verdict, point
        assert result.radius.values.flat[cell] == pytest.approx(exact.radius, rel=1e-9, abs=1e-9), point
        assert margins[cell] == pytest.approx(exact.margin, rel=4e-3, abs=0), point
    return result


@ENGINES
def test_the_papers_grid(engine):
    stable = td.radius_map(DUAL, {"eta": 0.02, **TRIADS}, engine=engine).verdict == td.Verdict.STABLE
    assert stable.dims == tuple(TRIADS)
    assert int(stable.sum()) == 1519
    assert int(stable[:10, :10, :10].sum()) == 1519 - 790


@ENGINES
@pytest.mark.parametrize("case", HARD, ids=lambda case: case["id"])
def test_hard_cases(case, engine):
    dynamics = td.Dynamics(td.Game(case["losses"]), td.HeavyBall(beta=case["beta"]), case["order"], case["equilibrium"])
    cell = td.radius_map(dynamics, {"eta": [case["eta"], 0.3]}, engine=engine).isel(eta=0)
    assert str(td.Verdict(int(cell.verdict))) == case["verdict"]
    assert float(cell.margin) == pytest.approx(float(case.get("margin", 0)), rel=4e-3, abs=0)


@ENGINES
@pytest.mark.parametrize("eta", ["1e-8", "1e-15", "1e-70", 0.5, 2, 1000, "sqrt(2)"])
def test_steps_of_every_size(eta, engine):
    count = 41 if engine == "numba" and eta != "1e-70" else 9
    assert_matches_stability(
        DUAL,
        SLICE | {"eta": eta, "beta_theta": td.span(-1, 1, count), "beta_phi": td.span(-1, 1, count), "beta_psi": 0},
        engine,
        20,
    )


@settings(max_examples=20)
@given(linear_games(), st.sampled_from(["1e-7", "1", "4"]))
def test_random_games(game, largest):
    losses, _, _, order = game
    dynamics = td.Dynamics(td.Game(losses), order=order)
    assert_matches_stability(
        dynamics, {"eta": td.span(0, largest, 41), "beta_p0": td.span(-1, 1, 41), "beta": 0}, "numba", 15
    )


def test_a_high_degree():
    names = [f"p{i}" for i in range(6)]
    ring = td.Game({p: f"{p}^2/4 + {p}*({names[i - 1]} - {names[i - 2]}/{i + 1})" for i, p in enumerate(names)})
    values = {"eta": td.span(0.01, 1, 30), "beta_p0": td.span(-1, 1, 30), "beta_p1": 0.5, "beta": -0.3}
    assert_matches_stability(td.Dynamics(ring), values, "numba", 15)


@ENGINES
def test_a_region_that_is_marginal_throughout(engine):
    steps, couplings = np.arange(1, 61), np.arange(1, 61)
    values = {"eta": td.span(0.05, 3, 60), "s": td.span(0.05, 3, 60), "beta": 0}
    result = td.radius_map(td.Dynamics(td.games.bilinear("s")), values, engine=engine)
    assert (
        result.verdict.values == np.where(np.outer(steps, couplings) <= 800, td.Verdict.MARGINAL, td.Verdict.UNSTABLE)
    ).all()


def test_a_slanted_plane_of_marginal_cells():
    system = td.Recurrence(["x[t+1] = (1 + a + b)*x[t] - c*y[t]", "y[t+1] = y[t] + c*x[t+1]"])
    values = {"a": td.span(-0.5, 0.5, 31), "b": td.span(-0.5, 0.5, 31), "c": td.span(0.1, 1, 10)}
    result = assert_matches_stability(system, values, "numba")
    assert int((result.verdict == td.Verdict.MARGINAL).sum()) == 310


@ENGINES
@pytest.mark.parametrize(
    "rate",
    [
        "b/(a - 0.3)",
        "sqrt(a*b)",
        "log(a + b)",
        "exp(a*b) - 1",
        "tanh(a)*cos(9b)",
        "abs(a - b)^(1/3)",
        "max(a, b) + sinh(a)/cosh(b) + atan(a)*tan(b)",
    ],
)
def test_functions_of_the_axes_and_their_domains(rate, engine):
    system = td.Recurrence([f"x[t+1] = x[t] - ({rate})*x[t] + (x[t] - x[t-1])/4"])
    assert_matches_stability(system, {"a": td.span(-1, 1, 21), "b": td.span(-1, 1, 11)}, engine, 20)


def test_a_division_by_zero_marks_only_its_own_cell():
    result = td.radius_map(td.Recurrence("x[t+1] = x[t]/(a - 0.3)/20"), {"a": td.span(0, 1, 11)})
    assert [str(td.Verdict(code)) for code in result.verdict.values[2:5]] == ["stable", "undefined", "stable"]
    assert np.isnan(result.radius.values[3])


def test_a_parameter_may_share_a_name_with_a_field():
    result = td.radius_map(td.Recurrence("x[t+1] = radius*x[t]"), {"radius": [0.5, -2]})
    assert result.radius.dims == ("radius_value",)
    assert result.radius.values.tolist() == [0.5, 2]


def test_an_executor_gives_the_same_map():
    values = SLICE | {"beta_theta": td.span(-1, 1, 300), "beta_phi": td.span(-1, 1, 300)}
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert td.radius_map(DUAL, values, executor=executor).identical(td.radius_map(DUAL, values))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"eta": 0.1, **dict.fromkeys(TRIADS, td.span(-1, 1, 10**6))}, "GB"),
        ({"eta": "0:1", "beta": 0}, "low:high:count"),
        ({"eta": [], "beta": 0}, "at least one"),
        ({"eta": [0.1, np.nan], "beta": 0}, "not finite"),
    ],
)
def test_bad_grids(values, message):
    with pytest.raises(td.InputError, match=message):
        td.radius_map(DUAL, values)


def test_spans_are_exact():
    assert td.span(-1, 1, 21)[13] == sp.Rational(3, 10)
    assert np.asarray(td.span(-1, 1, 21))[13] == 0.3


def test_check_confirms_a_map_and_a_slice_of_it():
    result = td.radius_map(DUAL, SLICE)
    whole, part = td.check(DUAL, result, samples=30), td.check(DUAL, result.isel(beta_theta=3, beta_phi=slice(5, None)))
    assert whole.holds and part.holds and whole.max_error < 1e-9
    assert {cell.verdict for cell in whole.cells} == {td.Verdict.STABLE, td.Verdict.UNSTABLE}


def test_check_catches_the_printed_equation_10():
    planted = td.radius_map(DUAL, SLICE)
    matrix = sp.lambdify([printed.ETA, *printed.BETAS], printed.equation_10(sp.eye(1), sp.eye(1)))
    for i, j in np.ndindex(planted.radius.shape):
        radius = np.abs(
            np.linalg.eigvals(matrix(0.02, planted.beta_theta[i].item(), planted.beta_phi[j].item(), -0.3))
        ).max()
        planted.radius[i, j], planted.margin[i, j], planted.verdict[i, j] = radius, 1 - radius, radius > 1
    found = td.check(DUAL, planted, samples=30)
    assert not found.holds and found.max_error > 0.01 and len(found.disagreements) > 20


@pytest.mark.parametrize("case", HARD, ids=lambda case: case["id"])
def test_check_measures_the_hard_cases(case):
    dynamics = td.Dynamics(td.Game(case["losses"]), td.HeavyBall(beta=case["beta"]), case["order"], case["equilibrium"])
    found = td.check(dynamics, td.radius_map(dynamics, {"eta": [case["eta"]]}))
    assert found.holds
    assert found.cells[0].measured_radius == pytest.approx(float(case.get("radius", 1)), abs=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_check_copes_with_repeated_roots(seed):
    game = td.Game({"x": "x^2/2", "y": "y^2/2 - x*y - y*z", "z": "z^2/2 - x*z"})
    dynamics = td.Dynamics(game, td.Optimistic(), "simultaneous")
    found = td.check(dynamics, td.radius_map(dynamics, {"eta": [0.1, 0.5]}), seed=seed)
    assert [cell.measured_radius for cell in found.cells] == pytest.approx([0.4 + 0.26**0.5, 0.5**0.5], abs=1e-9)


@ENGINES
@pytest.mark.parametrize("kind", [td.Recurrence, td.Flow])
def test_the_formulas_for_two_roots_hold_where_they_meet_or_change_places(kind, engine):
    """The roots are s ± √d, for a map about 1 and about 0."""
    left = "{}[t+1]" if kind is td.Recurrence else "{}'"
    now = "[t]" * (kind is td.Recurrence)
    system = kind([f"{left.format('x')} = s*x{now} + d*y{now}", f"{left.format('y')} = x{now} + s*y{now}"])
    small = [sign * sp.Rational(1, 10**k) for k in (3, 9, 15, 16, 17, 30) for sign in (-1, 1)]
    values = {"s": [*small, *(1 + e for e in small), 0, 1, -1], "d": [*small, *(1 + e for e in small), 0, 1, -1]}
    found = td.radius_map(system, values, engine=engine)
    with mpmath.workdps(90):
        roots = [[mpmath.mpf(s) + k * mpmath.sqrt(d) for k in (-1, 1)] for s in values["s"] for d in values["d"]]
        gaps = [1 - max(map(abs, pair)) if now else -max(map(mpmath.re, pair)) for pair in roots]
    ours = found.margin if now else -found.abscissa
    assert ours.values.ravel() == pytest.approx(list(map(float, gaps)), rel=4e-3, abs=1e-80)


@pytest.mark.parametrize("shape", [(1, 1, 12_800), (33_001, 1, 1), (7, 3, 41), (19, 2_000, 1), (2, 17, 1_000)])
def test_every_cell_is_visited_whatever_the_shape(shape):
    system = td.Recurrence("x[t+1] = a*x[t] + (b + c)*x[t-1]")
    values = {name: np.linspace(-0.9 + k / 7, 0.8, count) for k, (name, count) in enumerate(zip("abc", shape))}
    a, b, c = np.meshgrid(*values.values(), indexing="ij")
    root = np.sqrt(a * a / 4 + b + c + 0j)
    found = td.radius_map(system, values, engine="numba")
    np.testing.assert_allclose(found.radius, np.maximum(abs(a / 2 + root), abs(a / 2 - root)), atol=1e-7)


def test_clustered_roots_are_certified():
    """With one momentum and a small step, five roots crowd about that momentum."""
    players = "uvwxy"
    losses = {p: f"{p}*({i + 1}*{p} + 2*{players[i - 1]} - {players[i - 2]})" for i, p in enumerate(players)}
    system, values = td.Dynamics(td.Game(losses), td.HeavyBall(beta="b")), {"eta": [1e-7, 1e-3], "b": [-0.9, 0.01, 0.9]}
    plan, cells = Plan(linearise(system), Grid.of(values)), np.arange(6)
    found = margins_of(plan.job(cells), Engine.NUMBA, cells)
    exact = [td.stability(system, {"eta": eta, "b": b}).margin for eta in values["eta"] for b in values["b"]]
    assert found == pytest.approx(exact, rel=4e-3)


def _ring(players, order):
    losses = {f"x{i}": f"x{i}^2/{i + 2} + x{i}*(x{(i + 1) % players} - x{(i - 1) % players})" for i in range(players)}
    return td.Dynamics(td.Game(losses), td.HeavyBall(beta="b"), order)


@pytest.mark.parametrize(
    ("system", "pattern", "engine"),
    [
        (td.Recurrence("x[t+1] = x[t] - eta*x[t-25] + b*(x[t] - x[t-1])"), "ZERO", "numba"),
        (td.Recurrence("x[t+1] = x[t] - eta*x[t-14]*cos(b) + sin(b)*(x[t] - x[t-1])"), "BOTH", "numpy"),
        (_ring(7, "simultaneous"), "BOTH", "numba"),
        pytest.param(_ring(13, "alternating"), "BOTH", "numba", marks=pytest.mark.slow),
    ],
)
def test_the_kernels_decide_high_degrees_by_themselves(system, pattern, engine):
    """Against the exact test, which shares none of their arithmetic."""
    grid = Grid.of({"eta": [1e-5, 0.01, 0.13, 0.4], "b": [-0.9, -0.3, 0.45, 0.85]})
    plan, cells = Plan(linearise(system), grid), np.arange(16)
    assert plan.job().kernel.factors[0].pattern.name == pattern
    exact = exact_margins(plan, cells)
    assert margins_of(plan.job(cells), Engine(engine), cells) == pytest.approx(exact, abs=1e-9)
    quick = margins_of(plan.job(), Engine(engine), cells)
    assert np.mean(abs(quick - exact) < 1e-9) == np.mean(~np.isnan(quick)) > 0.3


def test_a_sparse_determinant_is_that_of_the_numbers():
    ring, random = Ring([x := sp.Symbol("x")]), np.random.default_rng(0)
    for _ in range(5):
        band = random.integers(-3, 4, (14, 14)) * (np.abs(np.subtract.outer(*[np.arange(14)] * 2)) % 13 < 2)
        rows = [
            [ring.ratio(int(entry) + x * int(i == j)).numerator for j, entry in enumerate(row)]
            for i, row in enumerate(band)
        ]
        assert float(determinant(rows)(flint.fmpq(2))) == pytest.approx(np.linalg.det(band + 2 * np.eye(14)), abs=1e-3)
