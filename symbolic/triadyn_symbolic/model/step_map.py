"""One round of training as a straight-line program."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import mul

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import LimitError
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.overflow import record_without_overflow
from triadyn_symbolic.algebra.ring import is_constant
from triadyn_symbolic.algebra.stability_region import Disc, StabilityRegion
from triadyn_symbolic.algebra.tape import Tape
from triadyn_symbolic.expressions.building import JUMPING
from triadyn_symbolic.typed.notation import at_time


@dataclass(frozen=True)
class Slot:
    """One entry of the state: a variable as it was `lag` steps ago, or what a method remembers of it."""

    symbol: sp.Symbol
    variable: sp.Symbol
    lag: int = 0
    memory: str = ""

    def timed(self, offset: int = 0) -> sp.Symbol:
        """A symbol that prints as this entry at step t + offset."""
        return at_time(
            f"{self.memory}_{self.variable}" if self.memory and not self.lag else self.variable.name, offset - self.lag
        )


@dataclass(frozen=True)
class StepMap:
    """The state begins with the variables themselves. Each assignment may use those before it."""

    slots: tuple[Slot, ...]
    assignments: tuple[tuple[sp.Symbol, sp.Expr], ...]
    outputs: tuple[sp.Expr, ...]
    rest: tuple[sp.Expr, ...]
    """The whole state, in terms of the variables, for a run that starts at rest."""
    region: StabilityRegion = field(default_factory=Disc)
    inputs: frozenset[sp.Symbol] = frozenset()
    """What chance or a schedule sets. Nothing is differentiated in these, and they are no parameters."""
    off_simplex: int = 0
    """How many directions of the state lead off the simplices. A step flattens them, and their roots do not count."""

    def __post_init__(self) -> None:
        if len(self.slots) > limits.STATE:
            raise LimitError(f"The state has {len(self.slots)} entries; the limit is {limits.STATE}. Use less memory.")

    def without(self, determined: Mapping[sp.Symbol, sp.Expr]) -> "StepMap":
        """With formulas in the other variables in place of these."""
        if not determined:
            return self
        kept = [place for place, slot in enumerate(self.slots) if slot.symbol not in determined]
        outputs, rest = (tuple(own[place].xreplace(determined) for place in kept) for own in (self.outputs, self.rest))
        assignments = [(symbol, value.xreplace(determined)) for symbol, value in self.assignments]
        return StepMap(tuple(self.slots[place] for place in kept), needed_for(outputs, assignments), outputs, rest)

    @cached_property
    def state(self) -> tuple[sp.Symbol, ...]:
        return tuple(slot.symbol for slot in self.slots)

    @cached_property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(slot.symbol for slot in self.slots if slot.symbol == slot.variable)

    @cached_property
    def moving(self) -> tuple[sp.Symbol, ...]:
        """The state, then the symbols that are assigned during a step."""
        return (*self.state, *(symbol for symbol, _ in self.assignments))

    @cached_property
    def expressions(self) -> tuple[sp.Expr, ...]:
        return (*(expression for _, expression in self.assignments), *self.outputs)

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        used = {symbol for expression in (*self.expressions, *self.rest) for symbol in expression.free_symbols}
        return tuple(sorted(used.difference(self.moving, self.inputs), key=str))

    @cached_property
    def given(self) -> tuple[sp.Symbol, ...]:
        """The inputs that it uses and does not set itself."""
        used = sp.Tuple(*self.expressions, *self.rest).free_symbols
        return tuple(sorted((used & self.inputs).difference(self.moving), key=str))

    @cached_property
    def derivatives(self) -> tuple[dict[int, sp.Expr], ...]:
        """For each of `expressions`, its derivatives in the `moving` symbols, by their places."""
        place = {symbol: index for index, symbol in enumerate(self.moving) if symbol not in self.inputs}
        return tuple(
            {
                index: derivative(e, self.moving[index])
                for index in sorted(place[s] for s in e.free_symbols if s in place)
            }
            for e in self.expressions
        )

    @cached_property
    def is_linear(self) -> bool:
        return all(is_affine(e, row.values(), self.moving) for e, row in zip(self.expressions, self.derivatives))

    @cached_property
    def tape(self) -> Tape:
        """From the state and the parameters, with any `given` inputs after them, to the next state."""
        return record_without_overflow([*self.state, *self.parameters, *self.given], self.outputs, self.assignments)

    @cached_property
    def positions(self) -> dict[int, int]:
        """From the places in the state of the variables and their earlier values, to the variables' own places."""
        held = ((index, slot) for index, slot in enumerate(self.slots) if not slot.memory or slot.lag)
        return {index: self.variables.index(slot.variable) for index, slot in held}

    def _tangent(self, name: str) -> tuple[list[sp.Symbol], list[tuple[sp.Symbol, sp.Expr]]]:
        """A tangent vector's symbols, and assignments that end with its entries after one step."""
        size = len(self.state)
        symbols = [sp.Symbol(f"_{name}{index:04}") for index in range(size + len(self.derivatives))]
        changes = [sp.Add(*(slope * symbols[source] for source, slope in row.items())) for row in self.derivatives]
        return symbols[:size], list(zip(symbols[size:], changes))

    @cached_property
    def tangent_tape(self) -> Tape:
        """Like `tape`, with a tangent vector after the state."""
        tangent, changes = self._tangent("tangent")
        carried = [symbol for symbol, _ in changes[-len(tangent) :]]
        return record_without_overflow(
            [*self.state, *tangent, *self.parameters], [*self.outputs, *carried], [*self.assignments, *changes]
        )

    @cached_property
    def lyapunov_tape(self) -> Tape:
        return self.growth_tape(0)

    @cached_property
    def spectrum_tape(self) -> Tape:
        return self.growth_tape(len(set(self.state) - self.inputs))

    def growth_tape(self, count: int, ignored: Sequence[Sequence[sp.Expr]] = ()) -> Tape:
        """After the state come `count` vectors, each with the sum of its logarithmic growth after it.

        Gram and Schmidt's method keeps them orthonormal, and out of the `ignored` directions. With a count of 0 there
        is one vector, whose length and growth are left to the kernel.
        """
        assignments = list(self.assignments)
        inputs = list(self.state)
        outputs = list(self.outputs)
        units: list[list[sp.Expr]] = []

        def named(value: sp.Expr) -> sp.Expr:
            if not value.is_Number:
                assignments.append((sp.Symbol(f"_orthogonal{len(assignments):06}"), value))
            return value if value.is_Number else assignments[-1][0]

        def orthogonal(vector: Sequence[sp.Expr]) -> Sequence[sp.Expr]:
            for unit in units:
                overlap = named(sp.Add(*map(mul, unit, vector)))
                vector = [named(entry - overlap * part) for entry, part in zip(vector, unit)]
            return vector

        def add_unit(vector: Sequence[sp.Expr]) -> sp.Expr:
            length = named(sp.sqrt(sp.Add(*(entry**2 for entry in vector))))
            shrink = named(1 / sp.Max(length, sp.Rational(1, 10**150)))
            units.append([named(entry * shrink) for entry in vector])
            return length

        for direction in ignored:
            add_unit(orthogonal([*direction, *[sp.S.Zero] * (len(self.state) - len(direction))]))
        for index in range(max(1, count)):
            tangent, changes = self._tangent(f"tangent{index:03}_")
            assignments += changes
            vector = orthogonal([symbol if change != 0 else change for symbol, change in changes[-len(tangent) :]])
            inputs += [*tangent, growth := sp.Symbol(f"_growth{index:03}")]
            if count:
                growth += sp.log(add_unit(vector))
            outputs += [*(units[-1] if count else vector), growth]
        return record_without_overflow([*inputs, *self.parameters], outputs, assignments)

    @cached_property
    def rest_tape(self) -> Tape:
        """From the variables and the parameters to the state at rest."""
        return record_without_overflow([*self.variables, *self.parameters, *self.given], self.rest)


def is_affine(expression: sp.Expr, derivatives: Iterable[sp.Expr], variables: Collection[sp.Symbol]) -> bool:
    jumps = (
        part.args[0] for part in expression.atoms(*JUMPING)
    )  # These may have a constant slope, yet are not affine.
    return all(is_constant(part, variables) for part in (*derivatives, *jumps))


def needed_for(
    outputs: Iterable[sp.Expr], assignments: Sequence[tuple[sp.Symbol, sp.Expr]]
) -> tuple[tuple[sp.Symbol, sp.Expr], ...]:
    """The assignments that `outputs` depend on, in order."""
    needed = set(sp.Tuple(*outputs).free_symbols)
    kept = []
    for symbol, expression in reversed(assignments):
        if symbol in needed:
            needed |= expression.free_symbols
            kept.append((symbol, expression))
    return tuple(reversed(kept))
