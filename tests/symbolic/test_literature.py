import random

import numpy as np
import pytest
import sympy as sp
from reference import LITERATURE, formula

import triadyn as td

z = sp.Symbol("z")
# Each case from its losses alone: the method, and the order if it is not simultaneous.
METHODS = {
    "gidel_sim/sim": [td.HeavyBall(beta=["b1", "b2"])],
    "gidel_alt/alt": [td.HeavyBall(beta=["b1", "b2"]), "alternating"],
    "gidel_rate/alt": [td.HeavyBall(beta=["-1/2", 0]), "alternating"],
    "zy_eg/sim": [td.Extragradient(eta="a", distance=["b1/a", "b2/a"])],
    "zy_eg/alt": [td.Extragradient(eta="a", distance=["b1/a", "b2/a"]), "alternating"],
    "ogda/sim": [td.Optimistic()],
    "mokhtari_pp_eg/pp": [td.ProximalPoint()],
    "mokhtari_pp_eg/eg": [td.Extragradient()],
    "dirac_sim/sim": [td.GradientDescent("h")],
    "dirac_alt/ng1_nd1": [td.GradientDescent("h"), "x > y"],
    "dirac_alt/ng1_nd5": [td.GradientDescent("h"), "x > y > y > y > y > y"],
    "dirac_alt/ng2_nd3": [td.GradientDescent("h"), "x > x > y > y > y"],
    "sga_four/sim": [td.SGA()],
    "consensus/sim": [td.Consensus(eta="h")],
    "cgd/bilinear": [td.CGD()],
    "cgd/separable": [td.CGD()],
    "lola_tandem/lookahead": [td.LookAhead(eta="a")],
    "lola_tandem/lola": [td.LOLA(eta="a")],
    "complex_momentum/sim": [td.ComplexMomentum("a", "br", "bi")],
    "lookahead_minmax/k2": [td.LookaheadMinmax(rounds=2, alpha="a")],
    "lookahead_minmax/k5": [td.LookaheadMinmax(rounds=5, alpha="a")],
    "alt_gda/sim": [td.GradientDescent("h")],
    "alt_gda/alt": [td.GradientDescent("h"), "alternating"],
    "heavy_ball/hb": [td.HeavyBall(beta="b")],
    **{f"theocharis/n{firms}": [td.BestResponse()] for firms in (2, 3, 4)},
    "adam/min": [td.FrozenPreconditionerAdam(beta1="b", scale="eps")],
    "adam/bilinear": [td.FrozenPreconditionerAdam(beta1="b", scale="eps")],
    "dual_bilinear/maxfirst": [td.HeavyBall(beta=["bt", "bp", "bs"]), "theta > phi, psi"],
}


class BoundedRationality(td.Method):
    """The step is in proportion to the firm's output."""

    speed: object = None

    def update(self, x, direction, memory):
        return x - self.speed * x * direction, {}


METHODS["bischi_naimzada/duopoly"] = [BoundedRationality(["v1", "v2"])]


def build(name, route, boxed=True):
    case = LITERATURE[name]
    assume = ", ".join(f"{low} < {parameter} < {high}" for parameter, (low, high) in case["box"].items() if boxed)
    if route == "update":
        return td.Recurrence(case["update"], case["equilibrium"], assume)
    method, order = [*METHODS[name], "simultaneous"][:2]
    if name == "bischi_naimzada/duopoly":  # Under this rule a firm also rests where it produces nothing.
        assume = ", ".join(filter(None, [assume, "q1 != 0, q2 != 0"]))
    return td.Dynamics(td.Game(case["losses"]), method, order, assume=assume)


def cases(key):
    routes = [
        (name, route)
        for name, case in LITERATURE.items()
        if key in case
        for route in ("update", "losses")
        if route in case
    ]
    return pytest.mark.parametrize(("name", "route"), routes)


def inside(box, count):
    generator = random.Random(0)
    for _ in range(count):
        yield {
            name: formula(low) + (formula(high) - formula(low)) * generator.randint(1, 96) / 97
            for name, (low, high) in box.items()
        }


@cases("polynomial")
def test_polynomials(name, route):
    system, expected = build(name, route), formula(LITERATURE[name]["polynomial"])
    found = td.characteristic_polynomial(system)
    spare = found.degree() - sp.degree(expected, z)
    assert sp.cancel(sp.expand(found.as_expr().subs(found.gen, z) - z**spare * expected)) == 0
    assert td.verify(system, polynomial=LITERATURE[name]["polynomial"]).holds


@cases("stable_iff")
@pytest.mark.slow
def test_regions(name, route):
    system, case = build(name, route), LITERATURE[name]
    found = td.conditions(system).inequalities if route == "update" else None
    for point in inside(case["box"], 12):
        expected = all(formula(expression).subs(point) > 0 for expression in case["stable_iff"])
        assert (td.stability(system, point).verdict == td.Verdict.STABLE) == expected
        assert found is None or all(relation.subs(point) for relation in found) == expected


@cases("radius")
def test_radii(name, route):
    system = build(name, route)
    for point in inside(LITERATURE[name]["box"], 3):
        assert td.stability(system, point).radius == pytest.approx(
            float(formula(LITERATURE[name]["radius"]).subs(point))
        )


@cases("points")
def test_points(name, route):
    for point in LITERATURE[name]["points"]:
        found = td.stability(build(name, route), point["at"])
        assert found.radius == pytest.approx(float(formula(point["rho"])), abs=point.get("tol", 1e-12))
        assert (found.margin == 0) == (point["rho"] == "1")


@cases("rho_squared_at_most")
def test_bounds(name, route):
    result = td.radius_map(build(name, route), {"eta": td.span(0.01, 1, 50), "sigma": 1})
    assert (result.radius**2 <= np.maximum(0.5, 1 - result.eta**2 / 16)).all()


@cases("optimum")
def test_optima(name, route):
    optimum = LITERATURE[name]["optimum"]
    best = td.tune(build(name, route, boxed=False), over=optimum["over"], worst_case=optimum["worst_case"])
    assert best.radius == pytest.approx(float(formula(optimum["rho"])), abs=1e-4)


def test_lola_has_its_own_equilibria_which_are_not_nash():
    found = td.stability(build("lola_tandem/lola", "losses"), {"a": 0.1})
    assert (sum(found.equilibrium.values()), found.nash, found.neutral_roots) == (sp.Rational(4, 3), "no", 1)


@pytest.mark.parametrize(
    ("game", "name"),
    [
        (td.games.dirac_gan(), "dirac_sim/sim"),
        (td.games.quadratic_minmax(), "alt_gda/sim"),
        (td.games.four_player("eps"), "sga_four/sim"),
        (td.games.tandem(), "lola_tandem/lola"),
        (td.games.cournot(3), "theocharis/n3"),
    ],
)
def test_built_in_games(game, name):
    assert td.verify(
        td.Dynamics(game, METHODS[name][0], "simultaneous"), polynomial=LITERATURE[name]["polynomial"]
    ).holds


def test_the_gradient_penalty_makes_the_dirac_gan_converge():
    dynamics = td.Dynamics(td.games.dirac_gan("gamma"), td.GradientDescent("h"), "simultaneous")
    assert td.verify(dynamics, polynomial="(z - 1)^2 + h*gamma*(z - 1) + h^2/4").holds
