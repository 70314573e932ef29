"""The step map's derivative at the equilibrium, kept as one sparse row for each assignment."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import Guard, guards
from triadyn_symbolic.algebra.constants import sign
from triadyn_symbolic.algebra.matrices import condensed, determinant, without_denominators
from triadyn_symbolic.algebra.ring import Polynomial, Ratio, Ring, tidy, vanishes
from triadyn_symbolic.algebra.roots import divide_out_one
from triadyn_symbolic.algebra.solving import is_finite
from triadyn_symbolic.analysis.equilibrium import chosen_equilibrium, describe, guards_at, open_guards
from triadyn_symbolic.errors import EquilibriumError, InputError, UndefinedError, shorten
from triadyn_symbolic.model.step_map import StepMap
from triadyn_symbolic.model.system import Binding, System, once_per_system
from triadyn_symbolic.typed.building import substitute

ROOT = sp.Symbol("_root")
"""The polynomial's variable, until a name is chosen that no parameter has."""

_TOO_SLOW = "The algebra takes too long with this many symbols. Give numbers to some of them."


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

    def without_ones(self, count: int) -> "Characteristic":
        """With `count` roots at 1 removed."""
        root = self.ring.ratio(ROOT).above
        coefficients = self.coefficients
        for _ in range(count):
            coefficients, remainder = divide_out_one(coefficients)
            if not self.ring.vanishes(remainder):
                raise EquilibriumError(
                    "The method does not stay at rest along the set of equilibria. "
                    "Its `start` must give the memory at rest, and its `rest_direction` what vanishes there."
                )
        return Characteristic(self.ring, reduce(lambda total, c: total * root + c, reversed(coefficients)))


@dataclass(frozen=True)
class Linearisation:
    step_map: StepMap
    rows: tuple[dict[int, sp.Expr], ...]
    """Like the step map's `slopes`, at the equilibrium."""
    guards: tuple[Guard, ...]
    """Conditions on the parameters, without which the rows mean nothing. Inner parts come first."""

    @cached_property
    def parameters(self) -> set[sp.Symbol]:
        entries = (*(entry for row in self.rows for entry in row.values()), *(g.expression for g in self.guards))
        return {symbol for entry in entries for symbol in entry.free_symbols}

    def given(self, binding: Binding) -> "Linearisation":
        """With values for some parameters, or UndefinedError."""
        remaining = self.open_guards(binding)
        values = {entry: substitute(entry, binding) for entry in set(self._entries())}
        rows = tuple({column: values[entry] for column, entry in row.items()} for row in self.rows)
        return Linearisation(self.step_map, rows, remaining)

    def open_guards(self, binding: Binding) -> tuple[Guard, ...]:
        """The guards that `binding` does not settle. If it breaks one, UndefinedError."""
        remaining = []
        for guard in self.guards:
            value = substitute(guard.expression, binding)
            if is_finite(value) and value.free_symbols and not vanishes(value):
                remaining.append(guard._replace(expression=value))
            elif not is_finite(value) or not guard.allows(0 if value.free_symbols else sign(value)):
                culprits = {s: binding[s] for s in sorted(guard.expression.free_symbols, key=str) if s in binding}
                raise UndefinedError(
                    f"At {describe(culprits)} the dynamics or their equilibrium meet {guard.problem}: "
                    f"{shorten(guard.expression)} must be {guard.needs}. Choose other values."
                )
        return tuple(remaining)

    def _entries(self) -> Iterable[sp.Expr]:
        return (entry for row in self.rows for entry in row.values())

    @cached_property
    def matrix(self) -> sp.ImmutableMatrix:
        ring, size = Ring(self._entries()), len(self.step_map.state)
        composed: list[dict[int, Ratio]] = [{index: ring.whole(ring.one)} for index in range(size)]
        with limits.deadline(_TOO_SLOW):
            for row in self.rows:
                total: dict[int, Ratio] = {}
                for source, slope in row.items():
                    for column, entry in composed[source].items():
                        total[column] = total.get(column, ring.zero) + ring.ratio(slope) * entry
                composed.append(total)
            return sp.ImmutableMatrix(
                [[ring.quotient(row.get(column, ring.zero)) for column in range(size)] for row in composed[-size:]]
            )

    @cached_property
    def characteristic(self) -> Characteristic:
        """det(λ − matrix), from the sparse equations of all the assignments, which are never composed."""
        ring, size = Ring([ROOT, *self._entries()]), len(self.step_map.state)
        root, assigned = ring.ratio(ROOT), len(self.step_map.assignments)
        equations = []
        for index, row in enumerate(self.rows):
            own, weight = (size + index, ring.whole(ring.one)) if index < assigned else (index - assigned, root)
            equation = {column: -ring.ratio(entry) for column, entry in row.items()}
            equation[own] = equation.get(own, ring.zero) + weight
            equations.append(without_denominators(equation))
        with limits.deadline(_TOO_SLOW):
            scaled = determinant(condensed(equations, ring.index(ROOT), len(self.step_map.variables)))
        # Elimination changed it by a power of λ and a factor free of λ; the known degree undoes the first.
        excess = int(scaled.degrees()[ring.index(ROOT)]) - size
        polynomial = scaled / root.above**excess if excess >= 0 else scaled * root.above**-excess
        content = ring.coefficients(polynomial, ROOT)[::-1]
        common = content[0] if content[0].is_constant() else reduce(Polynomial.gcd, content)
        return Characteristic(ring, ring.reduced(polynomial / common))


@once_per_system
def linearise(system: System) -> Linearisation:
    if system.no_linearisation:
        raise InputError(system.no_linearisation)
    step_map, point = system.step_map, chosen_equilibrium(system)
    found = [*guards_at(system, point), *open_guards(system.requirements, point, point)]
    resting = {symbol: tidy(substitute(value, point)) for symbol, value in zip(step_map.state, step_map.rest)}
    for symbol, expression in step_map.assignments:
        found += open_guards(guards(expression, step_map.moving), resting, point)
        resting[symbol] = tidy(substitute(expression, resting))
    for symbol, output in zip(step_map.state, step_map.outputs):
        if not vanishes(substitute(output, resting) - resting[symbol]):
            raise EquilibriumError(
                f"The method does not stay at rest at {describe(point)}. Its `start` must give the memory at rest."
            )
    rows = tuple(
        {column: tidy(substitute(slope, resting)) if slope.has(*resting) else slope for column, slope in row.items()}
        for row in step_map.slopes
    )
    return Linearisation(step_map, rows, tuple(dict.fromkeys(found)))
