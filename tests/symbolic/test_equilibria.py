"""Finding, certifying and choosing equilibria, and their existence in closed-form answers."""

import json
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial

import triadyn as td
from triadyn_symbolic.solving.intervals import Interval, Intervals

R, V = td.Recurrence, td.Verdict
HIMMELBLAU = "(x^2 + y - 11)^2 + (x + y^2 - 7)^2"
COSINE = "x[t+1] = a*cos(x[t])"
WELL = "x[t+1] = x[t] - eta*(h + x[t]^3 - x[t])"
LOGISTIC = "x[t+1] = r*x[t]*(1 - x[t])"


def descent(losses, method=None, order="simultaneous", **keywords):
    game = td.Game({"x": losses} if isinstance(losses, str) else losses)
    return td.Dynamics(game, method or td.GradientDescent(), order, **keywords)


def places(points, name="x"):
    return sorted(float(point[name]) for point in points)


def verdicts(system, values):
    return list(td.radius_map(system, values).verdict.values)


def holds_at(conditions, **values):
    return all(relation.subs(values) for relation in conditions.inequalities)


# What exists, and what does not


def test_a_tangent_that_never_reaches_its_target_has_no_equilibrium():
    dyn = descent({"x": "y*(tanh(x) - a)", "y": "-y*(tanh(x) - a)"}, td.Extragradient())
    with pytest.raises(td.InputError, match="no equilibrium"):
        td.stability(dyn, {"eta": 0.1, "a": 2})
    assert td.stable_set(dyn, "a", {"eta": 0.1}) == sp.Interval.open(-1, 1)


def test_a_claim_is_false_where_there_is_no_equilibrium():
    dyn = descent("exp(x) - a*x", assume="eta > 0")  # It rests at log(a), with the root 1 − ηa.
    refuted = td.verify(dyn, condition="eta*a < 2")
    assert refuted.holds is False and refuted.counterexample["a"] <= 0
    assert td.verify(dyn, condition="a > 0, eta*a < 2").holds


def test_conditions_state_existence():
    found = td.conditions(R("x[t+1] = x[t] + c - x[t]^2/4", assume="x > 0"))  # It rests at 2√c, with the root 1 − √c.
    assert [holds_at(found, c=c) for c in (-1, 0, 0.1, 3.9, 4, 5)] == [False, False, True, True, False, False]
    assert td.Boundary.FOLD in found.boundaries


def test_conditions_without_a_closed_form_are_in_the_coordinates():
    found = td.conditions(R(COSINE, assume="0 < a < 2"))
    assert found.equations
    for a in (0.5, 1.31, 1.33, 1.9):
        x = mpmath.findroot(lambda x, a=a: a * mpmath.cos(x) - x, 0.8)
        assert all(abs((e.lhs - e.rhs).subs({"a": a, "x": x})) < 1e-12 for e in found.equations)
        assert holds_at(found, a=a, x=x) == (a * mpmath.sin(x) < 1)


def test_inverting_a_function_adds_no_solutions():
    found = td.equilibria(R("x[t+1] = x[t] - atan(x[t]) + 2"))
    assert found == [] and found.is_complete
    assert len(td.equilibria(descent("c*x - 3*x^(1/3)", assume="c > 0"))) == 1


def test_a_power_of_a_modulus_loses_no_solution():
    found = td.stability(descent("3*abs(x)^(5/3)/5 - x"), {"eta": 0.1})
    assert found.equilibrium == {"x": 1} and found.radius == pytest.approx(1 - 0.2 / 3)


def test_a_cell_whose_equilibrium_breaks_the_assumptions_is_undefined():
    duopoly = R(["x[t+1] = (9 - y[t])/2", "y[t+1] = (10 - c - x[t])/2"], assume="x > 0, y > 0")
    assert verdicts(duopoly, {"c": [1, 9]}) == [V.STABLE, V.UNDEFINED]  # y = (11 − 2c)/3


def test_an_assumption_chooses_the_equilibrium():
    update = "x[t+1] = x[t] + c - x[t]^2/4"
    assert td.stable_set(R(update, assume="x > 0"), "c") == sp.Interval.open(0, 4)
    assert td.stable_set(R(update, assume="x < 0"), "c") == sp.EmptySet


def test_a_family_whose_roots_vary_is_not_always_stable():
    try:
        summary = td.conditions(R("x[t+1] = x[t] + b*x[t]*(x[t] - x[t-1])")).summary  # The roots are 1 and bx.
    except td.InputError:
        summary = "refused"
    assert summary != "always stable"


def test_a_family_may_meet_an_assumption_away_from_the_origin():
    dyn = descent(dict.fromkeys("xy", "a*(x - y)^2/2"), order="alternating", assume="x > a, eta > 0")
    found = td.conditions(dyn)  # The root across the family is (1 − ηa)².
    assert [holds_at(found, a=a, eta=0.5) for a in (-1, 1, 5)] == [False, True, False]


def test_a_method_may_rest_where_the_gradient_does_not_vanish():
    class Proportional(td.Method):
        eta: object = "eta"

        def update(self, x, direction, memory):
            return x - self.eta * x * direction, {}

    found = td.equilibria(descent({"x": "-x*(9 - x - y)", "y": "-y*(9 - x - y)"}, Proportional()))
    assert {(point["x"], point["y"]) for point in found} == {(0, 0), (0, sp.S(9) / 2), (sp.S(9) / 2, 0), (3, 3)}


def test_an_equilibrium_given_by_an_inverse_function():
    found = td.radius_map(R("x[t+1] = x[t] - eta*(sinh(x[t]) - a)*exp(x[t])"), {"eta": 0.5, "a": [0.5, 3]})
    x = np.arcsinh([0.5, 3])
    assert list(found.verdict.values) == [V.STABLE, V.UNSTABLE]
    assert found.radius.values == pytest.approx(abs(1 - np.cosh(x) * np.exp(x) / 2))


def test_a_constant_passed_is_the_constant_typed():
    passed, typed = descent({"x": "x^2/2", "y": "k*y^2/2"}), descent({"x": "x^2/2", "y": "0*y^2/2"})
    assert td.stable_set(passed, "eta", {"k": 0}) == td.stable_set(typed, "eta") == sp.Interval.open(0, 2)
    assert verdicts(passed, {"eta": 0.5, "k": [-1, 0, 1]}) == [V.UNSTABLE, V.STABLE, V.STABLE]
    assert td.stability(passed, {"eta": 0, "k": 1}).verdict == V.MARGINAL


@pytest.mark.parametrize(
    ("loss", "k"),
    [
        ("k*x^4 + x^2/2 - x", 0),
        ("exp(k*x) + x^2/2", 0),
        ("exp(k*x) + x^2/2", 1),
        ("x^k/k + x", 2),
        ("k*abs(x) + x^2", 0),
        ("k*x^(3/2) + x^2 + x", 0),
    ],
)
def test_a_constant_that_changes_the_kind_of_model(loss, k):
    passed = td.stability(descent(loss), {"eta": 0.25, "k": k})
    typed = td.stability(descent(loss.replace("k", f"({k})")), {"eta": 0.25})
    assert (passed.verdict, passed.radius) == (typed.verdict, typed.radius)
    assert float(passed.equilibrium["x"]) == float(typed.equilibrium["x"])
    assert td.radius_map(descent(loss), {"eta": 0.25, "k": [k]}).radius.item() == pytest.approx(typed.radius)


def test_a_whole_exponent_given_later_allows_a_negative_base():
    system = R("x[t+1] = (1 - eta)^n*x[t]", equilibrium={"x": 0}, assume="eta > 0")
    assert td.stable_set(system, "eta", {"n": 2}) == sp.Interval.open(0, 2)
    scaled = R("x[t+1] = (1 - eta*k)^n*x[t]", assume="eta > 0")
    assert td.stability(scaled, {"eta": 0.5, "k": 1, "n": 2}).radius == 0.25


def test_a_value_that_is_not_real_leaves_its_cell_undefined():
    dyn = td.Dynamics(td.games.quadratic_minmax(), td.GradientDescent(), "simultaneous")
    assert verdicts(dyn, {"eta": 0.1, "mu": 1, "sigma": "sqrt(s)", "s": [-0.5, 1]}) == [V.UNDEFINED, V.STABLE]
    assert verdicts(R("x[t+1] = x[t] - eta*x[t]"), {"eta": "1/L", "L": [0, 1]}) == [V.UNDEFINED, V.STABLE]


# Lists


@pytest.fixture(scope="module")
def himmelblau():
    dyn = descent(dict.fromkeys("xy", HIMMELBLAU))
    return dyn, td.equilibria(dyn, {"eta": 0.001})


def himmelblau_gradient(x, y):
    return 4 * x * (x**2 + y - 11) + 2 * (x + y**2 - 7), 2 * (x**2 + y - 11) + 4 * y * (x + y**2 - 7)


def test_the_nine_points_of_himmelblau(himmelblau):
    _, found = himmelblau
    assert found.is_complete and len({round(x, 6) for x in places(found)}) == len(found) == 9
    for point in found:
        x, y = float(point["x"]), float(point["y"])
        assert himmelblau_gradient(x, y) == pytest.approx((0, 0), abs=1e-11)
        curvatures = np.linalg.eigvalsh([[12 * x**2 + 4 * y - 42, 4 * (x + y)], [4 * (x + y), 12 * y**2 + 4 * x - 26]])
        assert point.stability.radius == pytest.approx(abs(1 - 0.001 * curvatures).max(), abs=1e-12)
        assert point.stability.verdict == (V.STABLE if curvatures.min() > 0 else V.UNSTABLE)
        assert point.kind == ("saddle" if curvatures.prod() < 0 else "node")
    assert sum(point.stability.verdict == V.STABLE for point in found) == 4


def test_each_of_himmelblaus_rows_can_be_analysed(himmelblau):
    dyn, found = himmelblau
    for point in found:
        assert td.stability(dyn.at(point), {"eta": 0.001}).radius == point.stability.radius


@pytest.mark.parametrize(
    ("update", "values", "count"),
    [
        (LOGISTIC, {"r": 2.5}, 2),
        (WELL, {"eta": 0.1, "h": 0.1}, 3),
        (COSINE, {"a": 4}, 3),
        ("x[t+1] = a*exp(x[t])", {"a": 0.25}, 2),
        ("x[t+1] = tanh(2*y[t]) + a; y[t+1] = atan(2*x[t])", {"a": 0.1}, 3),
    ],
)
def test_every_row_can_be_analysed_and_pickled(update, values, count):
    system = R(update)
    found = td.equilibria(system, values)
    assert len(found) == count and found.is_complete
    for point, copy in zip(found, pickle.loads(pickle.dumps(found))):
        radius = point.stability.radius
        assert td.stability(system.at(point), values).radius == radius == copy.stability.radius
        assert td.stability(pickle.loads(pickle.dumps(system.at(point))), values).radius == radius
        assert pickle.loads(pickle.dumps(point.stability)).equilibrium == point


def test_rows_in_parameters_say_where_they_exist():
    system = R("x[t+1] = x[t] + (c*x[t] - x[t]^3)/2")
    found = td.equilibria(system)
    assert sorted(bool(point.exists.subs("c", -1)) for point in found) == [False, False, True]
    assert sorted(td.stability(system.at(point), {"c": 0.25}).radius for point in found) == [0.75, 0.75, 1.125]


@pytest.mark.parametrize(
    ("update", "kind"),
    [
        ("x[t+1] = x[t]/2; y[t+1] = y[t]/3", "node"),
        ("x[t+1] = y[t]/2; y[t+1] = -x[t]", "focus"),
        ("x[t+1] = 2*y[t]; y[t+1] = -x[t]", "focus"),
        ("x[t+1] = x[t]/2; y[t+1] = -3*y[t]", "saddle"),
        ("x[t+1] = y[t]; y[t+1] = -x[t]", "non-hyperbolic"),
    ],
)
def test_kinds(update, kind):
    assert [point.kind for point in td.equilibria(R(update))] == [kind]


@pytest.mark.parametrize(
    ("update", "rough", "smooth"),
    [
        ("x[t+1] = sqrt(x[t])", [0], [1]),
        ("x[t+1] = abs(x[t])/2", [0], []),
        ("x[t+1] = min(1, 2*x[t] - 1)", [1], []),
        ("x[t+1] = max(0, 3*x[t] - 2*x[t]^2)", [0], [1]),
    ],
)
def test_points_on_kinks_and_edges_are_listed_without_a_verdict(update, rough, smooth):
    found = td.equilibria(R(update))
    assert places(p for p in found if p.obstacle) == rough and places(p for p in found if p.stability) == smooth
    with pytest.raises(td.InputError, match="no linearisation"):
        td.stability(R(update).at({"x": rough[0]}))


def test_a_point_on_the_edge_of_a_smooth_power_is_listed():
    assert places(td.equilibria(R("x[t+1] = x[t]^(3/2)"))) == [0, 1]


def test_bounds_make_an_endless_list_complete():
    system = R("x[t+1] = x[t] + cos(x[t]) - exp(-x[t]^2)/2")
    assert not td.equilibria(system).is_complete
    found = td.equilibria(system, within={"x": (-2, 9)})
    roots = [mpmath.findroot(lambda x: mpmath.cos(x) - mpmath.exp(-(x**2)) / 2, x) for x in (-1.5, 1.5, 4.7, 7.9)]
    assert found.is_complete and places(found) == pytest.approx(roots, abs=1e-13)


def test_bounds_on_a_periodic_list():
    found = td.equilibria(R("x[t+1] = x[t] - sin(x[t])/2"), within={"x": (-4, 7)})
    assert found.is_complete and places(found) == pytest.approx(np.pi * np.arange(-1, 3))


def test_two_points_that_nearly_meet_are_both_found():
    gap = sp.Rational(1, 10**12)
    assert len(td.equilibria(R("x[t+1] = exp(x[t]) - 1 - d"), {"d": gap})) == 2
    assert td.equilibria(R("x[t+1] = exp(x[t]) - 1 - d"), {"d": -gap}) == []


def test_the_command_lists_and_picks_rows(cli, tmp_path):
    (tmp_path / "well.toml").write_text(f'recurrence = ["{WELL}"]\n')
    status, printed, _ = cli("equilibria", "well.toml", "eta=0.1", "h=0.1", "--json")
    rows, roots = json.loads(printed)["equilibria"], np.sort(Polynomial([0.1, -1, 0, 1]).roots())
    assert status == 0 and sorted(row["decimals"]["x"] for row in rows) == pytest.approx(roots)
    for number, row in enumerate(rows, 1):
        _, printed, _ = cli("stability", "well.toml", "eta=0.1", "h=0.1", "--at", number, "--json")
        assert json.loads(printed)["radius"] == pytest.approx(1.1 - 0.3 * row["decimals"]["x"] ** 2)


# Choosing one


def test_near_chooses_among_several():
    system, values = R(WELL), {"eta": 0.1, "h": 0.1}
    with pytest.raises(td.EquilibriumError, match=r"several.*near"):
        td.stability(system, values)
    for guess, root in zip((-1, 0, 1), np.sort(Polynomial([0.1, -1, 0, 1]).roots())):
        found = td.stability(R(WELL, near={"x": guess}), values)
        assert float(found.equilibrium["x"]) == pytest.approx(root)
        assert found.radius == pytest.approx(1.1 - 0.3 * root**2)


def test_near_obeys_the_assumptions():
    found = td.stability(R(LOGISTIC, assume="x > 0", near={"x": 0.01}), {"r": 2.5})
    assert found.equilibrium == {"x": sp.Rational(3, 5)}


def test_a_point_that_is_nearly_right_is_offered_near():
    with pytest.raises(td.EquilibriumError, match=r"not an equilibrium.*near"):
        td.stability(R(COSINE).at({"x": 0.739085}), {"a": 1})


def test_a_certified_point_has_any_number_of_digits():
    found = td.stability(R(COSINE), {"a": 1}, digits=200)
    with mpmath.workdps(220):
        root = mpmath.findroot(lambda x: mpmath.cos(x) - x, 0.7)
        assert abs(found.radius - mpmath.sin(root)) < 1e-195
        assert abs(mpmath.mpf(str(found.equilibrium["x"].evalf(200))) - root) < 1e-195


def test_verdicts_closer_to_a_boundary_than_floats_can_tell():
    with mpmath.workdps(60):
        x = mpmath.findroot(lambda x: x * mpmath.tan(x) - 1, 0.8)
        sides = [mpmath.nstr(x / mpmath.cos(x) + side * mpmath.mpf("1e-40"), 55) for side in (-1, 1)]
    assert [td.stability(R(COSINE), {"a": a}).verdict for a in sides] == [V.STABLE, V.UNSTABLE]


# Stable sets


def test_an_end_in_closed_form():
    ricker = R("x[t+1] = r*x[t]*exp(-x[t])", assume="x > 0")
    assert td.stable_set(ricker, "r") == sp.Interval.open(1, sp.exp(2))


def test_a_certified_end():
    found = td.stable_set(R(COSINE, assume="0 < a < 2"), "a")
    x = mpmath.findroot(lambda x: x * mpmath.tan(x) - 1, 0.8)
    assert found.inf == 0 and float(found.sup) == pytest.approx(x / mpmath.cos(x), abs=1e-14) and found.is_open
    assert pickle.loads(pickle.dumps(found)) == found


def test_an_end_at_a_certified_point():
    found = td.stable_set(descent("exp(x) + x^2/2"), "eta")  # It rests at −W(1), where the curvature is 1 + W(1).
    assert found.inf == 0 and float(found.sup) == pytest.approx(2 / (1 + mpmath.lambertw(1)), abs=1e-14)


def test_a_set_that_ends_where_the_equilibrium_vanishes():
    found = td.stable_set(R("x[t+1] = a*exp(x[t])", assume="x < 1"), "a")  # The root is x itself, and a = x/eˣ.
    assert [float(found.inf), float(found.sup)] == pytest.approx([-np.e, 1 / np.e], abs=1e-14)


def test_conditions_can_be_pickled():
    found = td.conditions(R(COSINE, assume="0 < a < 2", near={"x": 0.7}))
    copy = pickle.loads(pickle.dumps(found))
    assert (copy.inequalities, copy.equations, str(copy)) == (found.inequalities, found.equations, str(found))


# Interval arithmetic

FUNCTIONS = "log sqrt exp sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sign frac"
UNARY = {name: getattr(mpmath, name) for name in FUNCTIONS.split()} | {"abs": abs, "negate": lambda x: -x}
UNARY["xlogx"] = lambda x: x * mpmath.log(x) if x else x
BINARY = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b if b else mpmath.nan,
    "power": lambda a, b: a**b if a > 0 and abs(b) < 1e6 else mpmath.nan,
    "maximum": max,
    "minimum": min,
}
SPECIAL = [
    0,
    5e-324,
    1e-310,
    1e-300,
    1e-160,
    1e-17,
    0.5,
    1 - 2**-53,
    1,
    np.pi / 2,
    np.pi,
    710,
    750,
    1e16,
    1e160,
    1.7e308,
]


def random_intervals(generator, count):
    """With a point of each, which is often an end."""
    kinds = [
        generator.choice(SPECIAL, (count, 3)),
        generator.uniform(0, 1.2, (count, 3)),
        10 ** generator.uniform(-20, 20, (count, 3)),
    ]
    wide = np.choose(generator.integers(3, size=(count, 3)), kinds) * generator.choice([-1, 1], (count, 3))
    narrow = wide[:, :1] * (1 - generator.random((count, 3)) * generator.choice([0, 1e-15, 1e-3, 0.5], (count, 1)))
    points = np.sort(np.where(generator.random((count, 1)) < 0.5, wide, narrow))
    low, high = (np.where(generator.random(count) < 0.05, end, points[:, k]) for k, end in ((0, -np.inf), (2, np.inf)))
    return Interval(low, high), points[np.arange(count), generator.integers(3, size=count)]


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_intervals_enclose_the_exact_values(name):
    generator = np.random.default_rng(0)
    intervals, points = zip(*(random_intervals(generator, 500) for _ in range(1 + (name in BINARY))))
    with np.errstate(all="ignore"):
        found = getattr(Intervals(), name)(*intervals)
    with mpmath.workprec(300):
        for k, (low, high, *arguments) in enumerate(np.column_stack([*found, *points]).tolist()):
            exact = (UNARY | BINARY)[name](*map(mpmath.mpf, arguments))
            if isinstance(exact, mpmath.mpf) and mpmath.isfinite(exact):
                assert low <= exact <= high, (arguments, [(each.low[k], each.high[k]) for each in intervals])


@given(st.floats(allow_nan=False, allow_infinity=False))
@example(1e-170)
def test_an_interval_times_itself_encloses_the_square(x):
    interval = Interval(np.float64(x), np.float64(x))
    with np.errstate(all="ignore"), mpmath.workprec(120):
        low, high = map(float, Intervals().multiply(interval, interval))
        assert 0 <= low <= mpmath.mpf(x) ** 2 <= high


def test_a_logarithm_inside_an_exponential_keeps_its_domain():
    typed, valued = (R(f"x[t+1] = 2 - exp({h}*log(x[t]))") for h in (2, "h"))
    assert places(td.equilibria(typed)) == places(td.equilibria(valued, {"h": 2})) == [1]  # x² + x = 2 has −2 as well.


def test_nested_exponentials_have_conditions():
    found = td.conditions(R("x[t+1] = x[t]*exp(exp(a))/exp(b)"))
    for a, b in ((0, 0.9), (0, 1.1), (1, 2.7), (1, 2.8)):
        assert bool(sp.And(*found.inequalities).subs({"a": a, "b": b})) == (np.exp(a) < b)


def test_a_refusal_at_a_kink_names_the_values_that_remove_it():
    with pytest.raises(td.UndefinedError, match=r"kink.*unless perhaps 1 − a = 0"):
        td.conditions(R("x[t+1] = x[t]*exp(a*x[t] + min(x[t], a*x[t]))"))


def test_a_stable_set_says_where_the_equilibria_are_several():
    with pytest.raises(td.EquilibriumError, match=r"At a=.*several equilibria.*narrower assumption"):
        td.stable_set(R("x[t+1] = x[t] + (x[t] - 1)*(a - x[t])/4", assume="x > 0"), "a")


def test_a_search_that_finds_nothing_is_no_proof_of_instability():
    """The equilibrium exp(3/(4a)) is stable here, and too small to be found."""
    system = td.Recurrence("x[t+1] = x[t]/4 + a*x[t]*log(x[t])", assume="-1e-5 < a < 0")
    with pytest.raises(td.EquilibriumError, match="not proved"):
        td.stable_set(system, "a")
    assert "1.90168" in str(td.stability(system, {"a": -0.001}))


@pytest.mark.parametrize("guess", [2, 2 + 1e-9, 2.001])
def test_a_guess_on_a_double_root_stays_there(guess):
    system = td.Recurrence("x[t+1] = x[t]*exp(2.6*(3 - x[t] - 1/(x[t] - 1)))")  # The exponent has (x − 2)² in it.
    assert td.stability(system.near({"x": guess})).equilibrium == {"x": 2}
