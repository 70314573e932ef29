"""Maps that find and certify the equilibrium in each cell, and maps that count equilibria."""

from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import sympy as sp
import xarray as xr
from scipy.optimize import brentq, minimize_scalar
from scipy.special import lambertw

import triadyn as td

R, V = td.Recurrence, td.Verdict
ENGINES = ["numpy", pytest.param("numba", marks=pytest.mark.slow)]
COBWEB = "x[t+1] = (1 - w)*x[t] + 4*w*(a - atan(5*x[t]))"
PAIR = "x[t+1] = a - tanh(b*y[t]); y[t+1] = y[t]/2 + atan(x[t])"
CUSP = "x[t+1] = x[t] + (a + b*x[t] - x[t]^3)/10"
MAGNET = "x[t+1] = tanh(b*x[t] + a)"
PAIR_GRID = {"a": np.linspace(-2, 2, 9), "b": np.linspace(0.1, 3, 8)}
FOLDED_GRID = {"a": np.linspace(-0.9, 0.9, 10), "b": np.linspace(0.3, 2.7, 7)}


def assert_same_map(first, second):
    xr.testing.assert_equal(first.verdict, second.verdict)
    xr.testing.assert_allclose(first.drop_vars("margin"), second.drop_vars("margin"), rtol=1e-9, atol=1e-9)


def cells(found):
    return (found.isel(dict(zip(found.sizes, index))) for index in np.ndindex(*found.sizes.values()))


def pair_at_rest(a, b):
    x = brentq(lambda x: a - np.tanh(2 * b * np.arctan(x)) - x, -9, 9, xtol=1e-15)
    y = 2 * np.arctan(x)
    return x, y, abs(np.linalg.eigvals([[0, -b / np.cosh(b * y) ** 2], [1 / (1 + x**2), 0.5]])).max()


def cobweb_slope(a):
    """The root is 1 − w times this."""
    x = brentq(lambda x: 4 * (a - np.arctan(5 * x)) - x, -20, 20, xtol=1e-15)
    return 1 + 20 / (1 + 25 * x**2)


def magnet_roots(a, b):
    def residual(x):
        return np.tanh(b * x + a) - x

    scan = np.linspace(-1, 1, 2000)
    return np.array([brentq(residual, *scan[k : k + 2]) for k in np.flatnonzero(np.diff(np.sign(residual(scan))))])


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_coordinates_and_radii_without_a_closed_form(engine):
    found = td.radius_map(R(PAIR), PAIR_GRID, engine=engine)
    assert set(found.verdict.values.ravel()) == {V.STABLE, V.UNSTABLE}
    for cell in cells(found):
        x, y, radius = pair_at_rest(float(cell.a), float(cell.b))
        assert [float(cell.x), float(cell.y), float(cell.radius)] == pytest.approx([x, y, radius], abs=1e-9)
        assert cell.verdict == (V.STABLE if radius < 1 else V.UNSTABLE)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("assume", "branch"), [("x < 1", 0), ("x > 1", -1)])
def test_an_assumption_picks_the_branch_and_cells_beyond_the_fold_are_undefined(assume, branch, engine):
    a = np.array([0.01, 0.2, 0.36, 0.3678794, 0.3678795, 0.5, 3])
    found = td.radius_map(R("x[t+1] = a*exp(x[t])", assume=assume), {"a": a}, engine=engine)
    x = np.where(a < 1 / np.e, -lambertw(-a, branch).real, np.nan)
    assert found.x.values == pytest.approx(x, abs=1e-9, nan_ok=True)
    assert found.radius.values == pytest.approx(x, abs=1e-9, nan_ok=True)
    assert list(found.verdict.values) == [V.UNSTABLE if branch else V.STABLE] * 4 + [V.UNDEFINED] * 3


@pytest.mark.parametrize("engine", ENGINES)
def test_cells_without_an_equilibrium_or_a_model_are_undefined(engine):
    system = R("x[t+1] = x[t] - (tanh(x[t]) + atan(x[t]) - a)/b")  # It has one where |a| < 1 + π/2.
    found = td.radius_map(system, {"a": [-3, 0, 2.5, 2.6], "b": [0, 4]}, engine=engine)
    is_undefined = (abs(found.a) > 1 + np.pi / 2) | (found.b == 0)
    for flags in (found.verdict == V.UNDEFINED, found.x.isnull(), found.radius.isnull(), found.margin.isnull()):
        assert (flags == is_undefined).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_cells_at_and_beside_a_boundary(engine):
    with mpmath.workdps(40):
        x = mpmath.findroot(lambda x: x * mpmath.tan(x) - 1, 0.8)
        flip = float(x / mpmath.cos(x))
    found = td.radius_map(R("x[t+1] = a*cos(x[t])"), {"a": [flip - 1e-15, flip + 1e-15]}, engine=engine)
    assert list(found.verdict.values) == [V.STABLE, V.UNSTABLE]
    found = td.radius_map(R(MAGNET), {"a": 0, "b": [-1.01, -1, -0.99]}, engine=engine)
    assert list(found.verdict.values) == [V.UNSTABLE, V.INCONCLUSIVE, V.STABLE]


def test_a_map_asks_for_a_choice_where_there_are_several():
    with pytest.raises(td.EquilibriumError, match="near"):
        td.radius_map(R(MAGNET), FOLDED_GRID)


@pytest.fixture(scope="module")
def folded():
    system = R(MAGNET, near={"x": 1})
    return system, td.radius_map(system, FOLDED_GRID, engine="numpy")


def test_near_keeps_to_its_branch_as_long_as_that_exists(folded):
    for cell in cells(folded[1]):
        a, b = float(cell.a), float(cell.b)
        x = magnet_roots(a, b).max()
        assert [float(cell.x), float(cell.radius)] == pytest.approx([x, b * (1 - x**2)], abs=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("update", [MAGNET, CUSP])
def test_the_choice_in_a_cell_does_not_depend_on_the_rest_of_the_grid(update, engine):
    system, (a, b) = R(update, near={"x": 0.4}), FOLDED_GRID.values()
    whole = td.radius_map(system, FOLDED_GRID, engine="numpy")
    shuffled = np.random.default_rng(0).permutation(a)
    for grid in (
        {"a": a, "b": b},
        {"b": b[::-1], "a": shuffled},
        {"a": a[3:5], "b": b[4:]},
        {"a": a[2:3], "b": b[-1:]},
    ):
        part = td.radius_map(system, grid, engine=engine).transpose("a", "b")
        assert_same_map(part, whole.sel(grid))
    row = td.radius_map(system, {"a": a, "b": b[4]}, engine=engine)
    assert row.x.values == pytest.approx(whole.x.values[:, 4], abs=1e-9)
    points = [float(td.stability(system, {"a": value, "b": b[4]}).equilibrium["x"]) for value in a]
    assert points == pytest.approx(row.x.values, abs=1e-9)


@pytest.mark.slow
def test_a_store_and_an_executor_give_the_same_map(folded, tmp_path):
    system, whole = folded
    assert_same_map(td.radius_map(system, FOLDED_GRID, store=tmp_path / "map.zarr").load(), whole)
    with ThreadPoolExecutor(2) as executor:
        assert_same_map(td.radius_map(system, FOLDED_GRID, executor=executor), whole)


@pytest.mark.slow
def test_the_engines_agree_across_a_fold():
    system, grid = R(MAGNET, near={"x": 0.4}), {"a": td.span(-1, 1, 61), "b": td.span(0, 3, 61)}
    found = td.radius_map(system, grid, engine="numba")
    assert_same_map(found, td.radius_map(system, grid, engine="numpy"))
    assert abs(np.tanh(found.b * found.x + found.a) - found.x).max(skipna=False) < 1e-9


def test_simulation_confirms_a_map_and_notices_a_wrong_one(folded):
    system, found = folded
    assert td.check(system, found, samples=10).holds
    assert not td.check(system, found.assign(x=found.x + 0.1), samples=3).holds
    assert not td.check(system, found.assign(radius=found.radius + 0.1), samples=3).holds


def test_simulation_confirms_undefined_cells():
    system = R("x[t+1] = a*exp(x[t])", assume="x < 1")
    assert td.check(system, td.radius_map(system, {"a": [-3, 0.2, 0.5]})).holds


def test_a_saved_map_keeps_its_coordinates(folded, tmp_path):
    system, found = folded
    td.save(found, tmp_path / "map.nc")
    loaded = td.load(tmp_path / "map.nc")
    xr.testing.assert_identical(loaded, found)
    assert td.check(system, loaded, samples=3).holds


def test_tuning_a_step_size():
    best = td.tune(R(COBWEB), {"a": 0.7}, over={"w": (0, 1)})
    assert best.values["w"] == pytest.approx(1 / cobweb_slope(0.7), abs=1e-5) and best.radius < 1e-4


@pytest.mark.slow
def test_tuning_for_the_worst_equilibrium():
    best = td.tune(R(COBWEB), over={"w": (0, 1)}, worst_case={"a": (0.5, 1)})
    steep, flat = cobweb_slope(0.5), cobweb_slope(1)
    assert best.radius == pytest.approx((steep - flat) / (steep + flat), abs=1e-5) and best.verdict == V.STABLE


@pytest.mark.slow
def test_tuning_a_parameter_that_moves_the_equilibrium():
    best = td.tune(R(PAIR), {"a": 0.5}, over={"b": (0.01, 1)})
    known = minimize_scalar(lambda b: pair_at_rest(0.5, b)[2], bounds=(0.01, 1), options={"xatol": 1e-12})
    assert best.radius == pytest.approx(known.fun, abs=1e-3) and best.values["b"] == pytest.approx(known.x, abs=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_counts_around_a_cusp(engine):
    """Both the cusp's tip and the points a = ±2, b = 3 on its folds are cells."""
    found = td.equilibrium_map(R(CUSP), {"a": td.span(-3, 3, 7), "b": td.span(-1, 4, 6)}, engine=engine)
    assert found.is_complete.all()
    for cell in cells(found):
        a, b = float(cell.a), float(cell.b)
        discriminant = 4 * b**3 - 27 * a**2
        expected = (1, 0) if a == b == 0 else (3, 2) if discriminant > 0 else (2, 1) if discriminant == 0 else (1, 1)
        assert (cell.equilibria, cell.stable) == expected, (a, b)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("within", "least"), [(None, -1), ({"x": (0.05, 2)}, 0.05)])
def test_counts_without_a_closed_form(within, least, engine):
    found = td.equilibrium_map(R(MAGNET), FOLDED_GRID, within=within, engine=engine)
    assert found.is_complete.all()
    for cell in cells(found):
        roots = magnet_roots(float(cell.a), float(cell.b))
        roots = roots[roots > least]
        assert (cell.equilibria, cell.stable) == (len(roots), sum(float(cell.b) * (1 - roots**2) < 1))


def test_counts_where_equilibria_cross_or_form_a_family():
    logistic = td.equilibrium_map(R("x[t+1] = r*x[t]*(1 - x[t])"), {"r": [0, 0.5, 1, 2, 3, 3.5]})
    assert list(logistic.equilibria.values) == [1, 2, 1, 2, 2, 2] and list(logistic.stable.values) == [1, 1, 0, 1, 0, 0]
    line = td.equilibrium_map(R("x[t+1] = a*x[t] + b"), {"a": [0.5, 1], "b": [0, 1]})
    assert line.equilibria.values.tolist() == [[1, 1], [np.inf, 0]]


@pytest.mark.parametrize("suffix", [".nc", ".csv"])
def test_counts_can_be_saved_and_loaded(suffix, tmp_path):
    found = td.equilibrium_map(R(CUSP), {"a": [-1, 0.1], "b": [-1, 1, 2]}, within={"x": (-5, 5)})
    td.save(found, tmp_path / f"counts{suffix}")
    loaded = td.load(tmp_path / f"counts{suffix}")
    xr.testing.assert_equal(loaded, found)
    assert loaded.is_complete.dtype == bool


def test_a_root_that_few_starts_reach_is_followed_from_its_neighbours():
    """For a small e the equation is flat except within e of the root."""
    system = R("x[t+1] = x[t] - tanh((x[t] - 3*a)/e)*e/2 + e*exp(-x[t]^2)/10")
    found = td.radius_map(system, {"a": np.linspace(0, 4, 21), "e": np.geomspace(0.01, 2, 15)})
    assert (found.verdict == V.STABLE).all()
    for cell in cells(found):
        a, e = float(cell.a), float(cell.e)
        root = brentq(lambda x: 5 * np.tanh((x - 3 * a) / e) - np.exp(-(x**2)), -1, 13)  # noqa: B023
        assert float(cell.x) == pytest.approx(root, abs=1e-9)


def test_check_finds_a_wrong_point_in_any_sampled_cell():
    system = R(PAIR)
    found = td.radius_map(system, PAIR_GRID)
    found["x"][-1, -1] += 1e-3
    (wrong,) = td.check(system, found).disagreements
    assert not wrong.has_its_point


def test_an_equilibrium_that_exists_only_at_a_special_value_still_depends_on_the_step():
    game = td.Game({"x": "x^2/2 - a*x*y", "y": "y^2 - x*y"})
    system = td.Dynamics(game, td.GradientDescent(), "simultaneous", assume="x < 0")
    found = td.radius_map(system, {"a": [-1, 2], "eta": [0.5, 2]})
    assert (found.verdict.sel(a=-1) == "undefined").all()
    assert found.radius.sel(a=2).values == pytest.approx([0.5, 5])  # The Jacobian's other eigenvalue is 3.


def test_a_count_is_not_proved_where_a_step_of_zero_holds_every_point_still():
    system = R("x[t+1] = x[t] + h*(1 - x[t]^3)")
    assert td.equilibrium_map(system, {"h": [0, 0.5]}).is_complete.values.tolist() == [False, True]
    assert not td.equilibria(system, {"h": 0}).is_complete and str(td.equilibria(system).generic) == "Ne(h, 0)"


def test_remembered_algebra_serves_only_where_its_assumptions_hold():
    text = "x[t+1] = x[t] + h*(a - k*abs(a)*x[t])"
    system = R(text)
    for a, k in [(td.span(1, 2, 4), 1), (td.span(-2, -1, 4), 1), (td.span(-1, 2, 5), 1), (td.span(1, 2, 4), 3)]:
        found = td.radius_map(system, {"a": a, "k": k, "h": 0.2})
        assert found.x.values == pytest.approx(np.sign(a) / k)
        assert found.radius.values == pytest.approx(np.abs(1 - 0.2 * k * np.abs(a)))
    cubic = R("x[t+1] = x[t] + (a*x[t] - x[t]^3)/4", assume="x >= 0")
    assert [td.radius_map(cubic.near({"x": x}), {"a": [4]}).x.item() for x in (0.1, 2.1)] == pytest.approx([0, 2])


def test_a_step_inside_an_exponential_leaves_the_equilibrium_alone():
    system = R("x[t+1] = x[t]*exp(h*(a - x[t] - x[t]*log(x[t])/4))", assume="h > 0, x > 1/10")
    found = td.radius_map(system, {"a": np.linspace(1, 3, 5), "h": np.linspace(0.2, 1.5, 4)})
    for cell in cells(found):
        x = brentq(lambda x, a: a - x - x * np.log(x) / 4, 0.1, 9, (cell.a.item(),), xtol=1e-14)
        slope = 1 - cell.h.item() * x * (5 + np.log(x)) / 4
        assert (cell.x.item(), cell.radius.item()) == pytest.approx((x, abs(slope)), abs=1e-9)


@pytest.mark.parametrize(
    ("growth", "slope"), [("3/2 - x - 2*log(x)", "x + 2"), ("2 - x - tanh(x)", "x + x/cosh(x)**2")]
)
def test_the_kernel_decides_a_growth_rate_that_is_zero_without_proof(growth, slope, monkeypatch):
    monkeypatch.setattr("triadyn_numeric.maps.cells.exact_margins", lambda _, cells: np.full(len(cells), 99.0))
    system = R(f"x[t+1] = x[t]*exp(h*({growth.replace('x', 'x[t]')}))", assume="h > 0, x > 0")
    found = td.radius_map(system, {"h": td.span(0.1, 2, 30)})
    x = brentq(sp.lambdify(sp.Symbol("x"), sp.S(growth)), 0.1, 9, xtol=1e-15)
    assert found.radius.values == pytest.approx(np.abs(1 - found.h.values * float(sp.S(slope).subs("x", x))), abs=1e-9)


def test_closed_forms_by_cases_meet_on_a_kink():
    system = R("x[t+1] = max(0, a - y[t])/2; y[t+1] = max(0, b - x[t])/2")
    found = td.radius_map(system, {"a": td.span(1, 4, 7), "b": td.span(1, 4, 7)})
    for cell in cells(found):
        a, b = cell.a.item(), cell.b.item()
        if max(a, b) == 2 * min(a, b):
            assert cell.verdict == V.UNDEFINED
        else:
            assert cell.x.item() == pytest.approx(np.clip((2 * a - b) / 3, 0, a / 2))
            assert cell.radius.item() == pytest.approx(0.5 * (max(a, b) < 2 * min(a, b)), abs=1e-9)


@pytest.mark.slow
def test_a_closed_form_that_cancels_its_digits_is_solved_afresh():
    """Tullock's contest. Each effort is the player's prize times r·p·(1 − p), where p is a chance of winning."""
    game = td.Game({"x": "x - 2*sqrt(x)/(sqrt(x) + sqrt(y))", "y": "y - W*sqrt(y)/(sqrt(x) + sqrt(y))"})
    system = td.Dynamics(game, td.GradientDescent(), "simultaneous", assume="x > 0, y > 0, W > 0")
    found = td.radius_map(system, {"W": td.span(0.5, 3, 51), "eta": td.span(0.1, 1, 50)})
    chance = 1 / (1 + np.sqrt(found.W / 2))
    assert np.abs(found.x - chance * (1 - chance)).max(skipna=False) < 1e-9
    assert td.check(system, found, samples=6).holds


def test_a_quotient_is_proved_to_have_no_root_far_out():
    system = R("x[t+1] = x[t] + 1 + a*x[t] - (x[t]^3 - a)/(2 + 2*x[t]^2)", assume="x > 0")
    found = td.equilibrium_map(system, {"a": [0.1, 0.3, 0.7, 0.9]})
    roots = (np.roots([2 * a - 1, 2, 2 * a, 2 + a]) for a in found.a.values)
    assert (
        found.equilibria.values.tolist() == [np.sum((z.real > 0) & (abs(z.imag) < 1e-9)) for z in roots] == [1, 1, 0, 0]
    )
    assert found.is_complete.all()


def test_an_entropy_term_is_proved_small_near_zero():
    """x − x·log x rises from 0 to 1, and then falls for ever."""
    found = td.equilibrium_map(R("x[t+1] = a + x[t]*log(x[t])"), {"a": [-2, 1e-6, 0.5, 0.999, 1.001, 3]})
    assert found.equilibria.values.tolist() == [1, 2, 2, 2, 0, 0] and found.is_complete.all()
