"""The step map's derivative at the equilibrium, kept as one sparse row for each assignment."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import EquilibriumError
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.matrices import condensed, determinant, without_denominators
from triadyn_symbolic.algebra.ring import Polynomial, Ratio, Ring, bounded_product, cancelled
from triadyn_symbolic.algebra.roots import divide_out_one
from triadyn_symbolic.algebra.stability_region import shifted
from triadyn_symbolic.analysis.symmetry import Rows, blocks_of
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.step_map import StepMap
from triadyn_symbolic.solving.branch import Branch

ROOT = sp.Symbol("_root")
"""The polynomial's variable, until a name is chosen that no parameter has."""

_LARGE = 8
_SHALLOW = 5
TOO_SLOW = "The algebra takes too long with this many symbols. Give numbers to some of them."


@dataclass(frozen=True)
class Characteristic:
    """A polynomial in ROOT with no factor that is free of it. It is monic once divided by its leading coefficient."""

    ring: Ring
    polynomial: Polynomial

    @cached_property
    def coefficients(self) -> list[Polynomial]:
        """Lowest power first."""
        return self.ring.coefficients(self.polynomial, ROOT)

    @property
    def monic(self) -> list[Ratio]:
        return [Ratio.of(coefficient, self.coefficients[-1]) for coefficient in self.coefficients]

    def moved(self, by: int) -> "Characteristic":
        """With `by` taken from every root."""
        return self._of(shifted(self.coefficients, by)) if by else self

    def divided(self, by: sp.Expr) -> "Characteristic":
        """With every root divided."""
        if by == 1:
            return self
        ratio = self.ring.ratio(by)
        degree = len(self.coefficients) - 1
        return self._of(
            [c * ratio.numerator**k * ratio.denominator ** (degree - k) for k, c in enumerate(self.coefficients)]
        )

    def _of(self, coefficients: list[Polynomial]) -> "Characteristic":
        root = self.ring.ratio(ROOT).numerator
        return Characteristic(self.ring, reduce(lambda total, c: total * root + c, reversed(coefficients)))

    def without_zeros(self, count: int) -> "Characteristic":
        return self._of(self.coefficients[count:]) if count else self

    def without_ones(self, count: int) -> "Characteristic":
        """With `count` roots at 1 removed."""
        coefficients = self.coefficients
        for _ in range(count):
            coefficients, remainder = divide_out_one(coefficients)
            if not self.ring.vanishes(remainder):
                raise EquilibriumError(
                    "The method does not stay at rest along the set of equilibria. "
                    "Its `start` must give the memory at rest, and its `rest_direction` what vanishes there."
                )
        return self._of(coefficients)


@dataclass(frozen=True)
class Jacobian:
    step_map: StepMap
    equilibrium: Equilibrium
    rows: tuple[dict[int, sp.Expr], ...]
    """Like the step map's `derivatives`, at the equilibrium."""
    guards: tuple[Guard, ...]
    """Where the equilibrium exists and the rows mean something. Inner parts come first."""
    neutral: int
    """How many roots at 1 belong to a set of equilibria."""
    rate: sp.Expr = sp.S.One
    """What the other roots are divided by before they are judged."""
    generic: tuple[Guard, ...] = ()
    """Where one of these fails the rows may not apply, though the equilibrium does."""

    @cached_property
    def derived(self) -> dict[object, object]:
        """What maps have made of it."""
        return {}

    @property
    def neutral_roots(self) -> int:
        """As a result reports them."""
        return self.neutral

    @staticmethod
    def blank(step_map: StepMap, equilibrium: Equilibrium | None = None) -> "Jacobian":
        """A matrix of zeros, which serves to find out where an equilibrium without a linearisation exists."""
        equilibrium = replace(equilibrium or Equilibrium(Branch({})), obstacle="no linearisation")
        return Jacobian(step_map, equilibrium, ({},) * len(step_map.derivatives), equilibrium.branch.conditions, 0)

    @cached_property
    def parameters(self) -> set[sp.Symbol]:
        branch = self.equilibrium.branch
        used = sp.Tuple(*self.entries, *(guard.expression for guard in self.guards), *branch.equations).free_symbols
        return set(used.difference(branch.unknowns))

    def given(self, binding: Binding) -> "Jacobian":
        """With values for some parameters, at which its formulas still apply; or UndefinedError."""
        remaining = open_guards(self.guards, binding)
        values = {entry: substitute(entry, binding) for entry in set(self.entries)}
        rows = tuple({column: values[entry] for column, entry in row.items()} for row in self.rows)
        equilibrium = replace(self.equilibrium, branch=self.equilibrium.branch.given(binding))
        rate = substitute(self.rate, binding)
        generic = open_guards(self.generic, binding)
        return replace(self, equilibrium=equilibrium, rows=rows, guards=remaining, rate=rate, generic=generic)

    def with_named_derivatives(self, names: Iterator[sp.Symbol]) -> tuple["Jacobian", Binding]:
        """With a name for each part of an entry that depends on the unknowns, and what the names stand for.

        The polynomial is then as short as that of a linear system, however long the entries are.
        """
        unknowns = self.equilibrium.branch.unknowns
        named = dict[sp.Expr, sp.Symbol]()

        def shortened(entry: sp.Expr) -> sp.Expr:
            if not entry.has(*unknowns):
                return entry
            constant, rest = entry.as_independent(*unknowns, as_Add=True)
            weight, rest = rest.as_independent(*unknowns, as_Add=False)
            if rest not in named:
                named[rest] = next(names)
            return constant + weight * named[rest]

        rows = tuple({column: shortened(entry) for column, entry in row.items()} for row in self.rows)
        return replace(self, rows=rows), {name: part for part, name in named.items()}

    @property
    def entries(self) -> Iterable[sp.Expr]:
        return (entry for row in self.rows for entry in row.values())

    @cached_property
    def reduced(self) -> "Characteristic":
        """Without the neutral roots."""
        return self._along_simplices.without_ones(self.neutral).divided(self.rate)

    @property
    def _along_simplices(self) -> Characteristic:
        return self.characteristic.without_zeros(self.step_map.off_simplex)

    def shown_polynomial(self, removed: int = 0) -> Characteristic:
        """Without `removed` neutral roots, and for a flow in its own eigenvalues."""
        return self._along_simplices.without_ones(removed).moved(self.step_map.region.origin)

    @cached_property
    def shown_matrix(self) -> sp.ImmutableMatrix:
        """For a flow, the Jacobian of its field."""
        origin = self.step_map.region.origin
        return (self.matrix - origin * sp.eye(self.matrix.rows)).applyfunc(cancelled) if origin else self.matrix

    @cached_property
    def matrix(self) -> sp.ImmutableMatrix:
        ring = Ring(self.entries)
        size = len(self.step_map.state)
        with limits.deadline(TOO_SLOW):
            rows = composed(ring, self.rows, size)
            return sp.ImmutableMatrix([[ring.quotient(row.get(j, ring.zero)) for j in range(size)] for row in rows])

    @cached_property
    def characteristic(self) -> Characteristic:
        """det(λ − matrix), from the sparse equations of all the assignments, which are never composed."""
        ring = Ring([ROOT, self.rate, *self.entries])
        size = len(self.step_map.state)
        with limits.deadline(TOO_SLOW):
            is_worth_trying = size >= _LARGE and _depth(self.rows, size) <= _SHALLOW
            blocks = blocks_of(ring, composed(ring, self.rows, size), self.step_map) if is_worth_trying else None
            if blocks is None:
                rows = [{column: ring.ratio(entry) for column, entry in row.items()} for row in self.rows]
                polynomial = _determinant(ring, rows, size, len(self.step_map.variables))
            else:
                parts = (
                    _determinant(ring, block, len(block), len(block)) for block, times in blocks for _ in range(times)
                )
                polynomial = reduce(bounded_product, parts)
        content = ring.coefficients(polynomial, ROOT)[::-1]
        common = content[0] if content[0].is_constant() else reduce(Polynomial.gcd, content)
        return Characteristic(ring, ring.reduced(polynomial / common))


def _determinant(ring: Ring, rows: Rows, size: int, variables: int) -> Polynomial:
    """Up to a factor that is free of λ."""
    root = ring.ratio(ROOT)
    assigned = len(rows) - size
    equations = []
    for index, row in enumerate(rows):
        own, weight = (size + index, ring.whole(ring.one)) if index < assigned else (index - assigned, root)
        equation = {column: -entry for column, entry in row.items()}
        equation[own] = equation.get(own, ring.zero) + weight
        equations.append(without_denominators(equation))
    scaled = determinant(condensed(equations, ring.index(ROOT), variables))
    # Elimination changed it by a power of λ too, which the known degree undoes.
    surplus = int(scaled.degrees()[ring.index(ROOT)]) - size
    return scaled / root.numerator**surplus if surplus >= 0 else scaled * root.numerator**-surplus


def _depth(rows: Sequence[dict[int, sp.Expr]], size: int) -> int:
    """The longest chain of assignments. It is short where the players move together, so that composing is cheap."""
    depths = [0] * size
    for row in rows:
        depths.append(1 + max((depths[source] for source in row), default=0))
    return max(depths)


def composed(ring: Ring, rows: Sequence[dict[int, sp.Expr]], size: int) -> list[dict[int, Ratio]]:
    """The last `size` rows, in terms of the state alone."""
    used = {size + place: {j: e for j, e in row.items() if e is not sp.S.Zero} for place, row in enumerate(rows)}
    needed = set(list(used)[-size:])
    for place, row in reversed(used.items()):
        needed.update(row if place in needed else ())
    found: list[dict[int, Ratio]] = [{index: ring.whole(ring.one)} for index in range(size)]
    for place, row in used.items():
        total: dict[int, Ratio] = {}
        for source, slope in row.items() if place in needed else ():
            for column, entry in found[source].items():
                term = entry if slope is sp.S.One else ring.ratio(slope) * entry
                total[column] = total[column] + term if column in total else term
        found.append(total)
    return found[-size:]
