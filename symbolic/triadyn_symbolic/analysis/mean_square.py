"""From the linearisation of one noisy step to that of its second moments, if the noise leaves the equilibrium alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import EquilibriumError, FamilyError
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard, is_finite
from triadyn_symbolic.algebra.matrices import characteristic_coefficients, common_denominator, null_space, row_reduce
from triadyn_symbolic.algebra.ring import Polynomial, Ring, bounded_product, factors_of, tidy, vanishes
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.algebra.stability_region import StabilityRegion
from triadyn_symbolic.analysis.jacobian import ROOT, TOO_SLOW, Characteristic, Jacobian
from triadyn_symbolic.analysis.moments import RandomMatrix
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import is_tiny
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium, short
from triadyn_symbolic.fixed_points.problem import RestProblem, describe, rest_jacobian
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.step_map import Slot, StepMap
from triadyn_symbolic.model.system import System
from triadyn_symbolic.solving.linear import rank_witness


@dataclass(frozen=True)
class MomentOperator(Jacobian):
    """Its rows are those of a dense matrix. The directions along a set of equilibria are already left out."""

    sample: Jacobian | None = None
    """The linearisation of one step, with the random quantities as symbols."""
    coordinates: tuple[sp.Expr, ...] = ()
    """The combinations of the state whose second moments it acts on."""

    mean: Callable[[], Jacobian] | None = field(default=None, compare=False)
    """Gives that of the first moments, which shrink wherever the second do."""

    @property
    def neutral_roots(self) -> int:
        assert self.sample is not None
        return len(self.sample.step_map.state) - len(self.coordinates)

    @cached_property
    def characteristic(self) -> Characteristic:
        ring = Ring([ROOT, self.rate, *self.entries])
        size = len(self.rows)
        ratios = [[ring.ratio(row.get(column, sp.S.Zero)) for column in range(size)] for row in self.rows]
        scale = common_denominator(ratio for row in ratios for ratio in row)
        with limits.deadline(TOO_SLOW):
            found = characteristic_coefficients(
                [[r.numerator * (scale / r.denominator) for r in row] for row in ratios]
            )
        root = scale * ring.ratio(ROOT).numerator
        polynomial = reduce(lambda total, coefficient: bounded_product(total, root) + coefficient, found)
        content = ring.one if scale.is_constant() else reduce(Polynomial.gcd, ring.coefficients(polynomial, ROOT)[::-1])
        return Characteristic(ring, ring.reduced(polynomial / content))


def _dense(size: int, region: StabilityRegion) -> StepMap:
    entries = tuple(sp.Symbol(f"_moment{index:03}") for index in range(size))
    return StepMap(tuple(Slot(entry, entry) for entry in entries), (), entries, entries, region)


def check_unmoved(system: System, binding: Binding, problem: RestProblem, equilibrium: Equilibrium) -> None:
    """A nonlinear system has a linearisation only at a point that every sample leaves at rest."""
    signs = problem.signs.given((*equilibrium.branch.conditions, *equilibrium.smoothness))
    for own, mean in zip(system.rest_equations, problem.equations):
        if system.noise.within([own]) and not _always_vanishes(system, binding, own, mean, equilibrium, signs):
            place = "" if equilibrium.is_implicit else f" {describe(equilibrium.point)}"
            raise EquilibriumError(
                f"The noise moves the equilibrium{place}, or is not proved to leave it alone. The dynamics are "
                "nonlinear, so no linearisation describes them. Simulate them, or write their linear approximation "
                "as the model."
            )


def _always_vanishes(
    system: System, binding: Binding, own: sp.Expr, mean: sp.Expr, equilibrium: Equilibrium, signs: Signs
) -> bool:
    noise = system.noise.given(binding)
    there = substitute(substitute(own, binding), equilibrium.point)
    if not is_finite(there) or (not equilibrium.is_implicit and (there := short(there, signs)) == 0):
        return bool(there == 0)
    square = noise.mean(there**2)
    if equilibrium.is_implicit:
        ring = Ring([square, divisor := substitute(mean, equilibrium.point)])
        top, bottom = (ring.ratio(part).numerator for part in (square, divisor))
        return bool(top.is_zero() or (not bottom.is_constant() and (top % bottom).is_zero()))
    if equilibrium.is_certified:
        return is_tiny(square.xreplace(dict.fromkeys(square.free_symbols, sp.Rational(3, 7))))
    return vanishes(square)


def flat_directions(
    system: System, binding: Binding, point: Binding
) -> tuple[list[list[sp.Expr]], list[list[sp.Expr]]]:
    """The directions of the whole state in which no sample's equations of rest change, and E[JᵀJ], which has them."""
    noise = system.noise.given(binding)
    step_map = system.step_map

    def there(expression: sp.Expr) -> sp.Expr:
        return substitute(substitute(expression, binding), point)

    columns = list(zip(*([there(entry) for entry in row] for row in rest_jacobian(system))))
    gram = [[tidy(noise.mean(sp.Add(*(a * b for a, b in zip(left, right))))) for right in columns] for left in columns]
    slopes = [[noise.mean(there(derivative(value, v))) for v in step_map.variables] for value in step_map.rest]
    flat = [[tidy(sp.Add(*(a * b for a, b in zip(row, vector)))) for row in slopes] for vector in null_space(gram)]
    return flat, gram


def moment_operator(system: System, binding: Binding, sample: Jacobian, is_linear: bool) -> MomentOperator:
    """`sample.neutral` counts the directions along the mean's equilibria. Those that all samples share are left out."""
    size = len(sample.step_map.state)
    flat, gram = flat_directions(system, binding, sample.equilibrium.point) if sample.neutral else ([], [])
    # A further flat direction has a root at 1 that counts, and the others then change neither radius nor verdict.
    basis, pivots = row_reduce(flat) if 0 < len(flat) <= sample.neutral else ([], [])
    if basis and not is_linear:
        _check_straight(system, binding, sample.equilibrium.point, basis)
    others = [index for index in range(size) if index not in pivots]
    weights = [{j: sp.S.One} | {p: -row[j] for p, row in zip(pivots, basis) if row[j] != 0} for j in others]
    random = None
    if others:
        first = len(sample.rows)  # Where the new state begins, among the old one and the rows.
        renumbered = {old: new for new, old in enumerate((*others, *pivots))}
        steps = [{renumbered.get(j, j): entry for j, entry in row.items()} for row in sample.rows]
        shifted = [{first + j: weight for j, weight in row.items()} for row in weights]
        random = RandomMatrix([*steps, *shifted], size, len(others), system.noise.given(binding))
    rows = random.second_moments() if random else [{}]

    def mean() -> Jacobian:
        first = random.mean() if random else [{}]
        region = system.step_map.region
        rate = substitute(system.rate, binding) ** region.rounds
        return Jacobian(_dense(len(first), region), sample.equilibrium, tuple(first), sample.guards, 0, rate)

    return MomentOperator(
        _dense(len(rows), system.region),
        sample.equilibrium,
        tuple(rows),
        sample.guards,
        0,
        sample.rate,
        _generic(gram, basis) if gram else (),
        sample,
        tuple(sp.Add(*(w * sample.step_map.state[j] for j, w in row.items())) for row in weights),
        mean,
    )


def _generic(gram: list[list[sp.Expr]], basis: Sequence[Sequence[sp.Expr]]) -> tuple[Guard, ...]:
    poles = (entry.as_numer_denom()[1] for row in basis for entry in row)
    factors = (factor for whole in (rank_witness(gram), *poles) for factor, times in factors_of(whole)[1] if times > 0)
    return tuple(Guard(factor, "nonzero") for factor in dict.fromkeys(factors) if factor.free_symbols)


def _check_straight(system: System, binding: Binding, point: Binding, basis: Sequence[Sequence[sp.Expr]]) -> None:
    steps = sp.symbols(f"_step:{len(basis)}")
    moved = {v: x + sp.Add(*(s * row[i] for s, row in zip(steps, basis))) for i, (v, x) in enumerate(point.items())}
    noise = system.noise.given(binding)
    residuals = (substitute(substitute(equation, binding), moved) for equation in system.rest_equations)
    if not all(is_finite(residual) and vanishes(noise.mean(residual**2)) for residual in residuals):
        raise FamilyError(
            "The equilibria form a set that is curved, or that the noise moves, so the second moments of a "
            "linearisation do not describe them. Simulate them instead."
        )
