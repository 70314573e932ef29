"""Dynamics typed as update equations."""

import re
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.matrices import row_reduce
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.drivers import Drivers
from triadyn_symbolic.model.driving import drive
from triadyn_symbolic.model.game import check_variables
from triadyn_symbolic.model.noise import GivenNoise, read_noise
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.schedule import GivenSchedule, Schedule, read_schedule, scheduled_parts
from triadyn_symbolic.model.step_map import Slot, StepMap, is_affine
from triadyn_symbolic.model.system import TypedSystem
from triadyn_symbolic.typed.definitions import is_definition, lines_of, read_definitions
from triadyn_symbolic.typed.indices import with_brackets
from triadyn_symbolic.typed.reader import read, read_equation
from triadyn_symbolic.typed.scope import Scope
from triadyn_symbolic.typed.tokens import tokenize


class Recurrence(TypedSystem):
    """Dynamics typed as update equations, such as `x[t+1] = x[t] - eta*y[t] + b*(x[t] - x[t-1])`.

    Args:
        equations: One for each variable. A right-hand side may use earlier steps, and other variables' new values.
            The index may also be written `x_{t+1}` or `x(t+1)`. A line without one on its left, such as `Q = x + y`
            or `f(u) = r*u*(1 - u)`, defines a name for the others to use. Forcing may depend on the round, in
            waves such as `(-1)^t`, `mod(t, 3)` or `cos(2*pi*t/12)`.
        equilibrium: As for `Dynamics`.
        assume: Likewise.
        near: Likewise.
        noise: Likewise. A random name may carry the index of the round, as in `e[t]`.
        schedule: Likewise.

    >>> td.stable_set(td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])", assume="x > 0, r > 0"), "r")
    Interval.open(1, 3)
    """

    def __init__(
        self,
        equations: str | Sequence[str],
        equilibrium: Values | None = None,
        assume: object = None,
        near: Values | None = None,
        *,
        noise: GivenNoise = None,
        schedule: GivenSchedule = None,
    ) -> None:
        self.equations = tuple(lines_of(equations, "A recurrence"))
        lines = with_brackets([part for line in self.equations for part in re.split(r",?\s*\bwhere\b", line) if part])
        updates = [line for line in lines if not is_definition(line)]
        if not updates:
            raise InputError("A recurrence needs an equation with an index, such as x[t+1] = x[t] - eta*x[t].")
        if len(updates) > limits.VARIABLES:
            raise LimitError(f"A recurrence may have {limits.VARIABLES} equations at most. Use a smaller model.")
        self._own_drivers = own = Drivers(read_noise(noise), read_schedule(schedule))
        self._waves: Schedule = {}
        self._formulas: Binding = {}
        self._offsets: dict[str, int] = {}
        self._timed: dict[sp.Symbol, tuple[str, int]] = {}
        self._clocks: set[sp.Symbol] = set()
        self._newest: dict[str, int] = {}
        for equation in updates:
            self._declare(equation)
        check_variables(tuple(map(sp.Symbol, self._newest)))
        folded: list[sp.Expr] = []
        scope = Scope(list(self._newest), {}, self._indexed, folded)
        scope = read_definitions(list(filter(is_definition, lines)), scope)
        rules = {name: self._rule(name, equation, scope) for name, equation in zip(self._newest, updates)}
        self.step_map = self._as_step_map(rules)
        timeless = {symbol: sp.Symbol(name) for symbol, (name, _) in self._timed.items()}
        self.sources = tuple(substitute(rule, timeless) for rule in (*rules.values(), *folded))
        resting = {name: replace(d, body=d.body.xreplace(timeless)) for name, d in scope.definitions.items()}
        self.scope = Scope(scope.variables, resting)
        drive(self, Drivers(own.noise, own.schedule | self._waves, self._formulas))
        super().__init__(equilibrium, assume, near)

    def _symbol(self, name: str, offset: int) -> sp.Symbol:
        symbol = sp.Symbol(f"_{name}[{offset}]")
        self._timed[symbol] = name, offset
        return symbol

    def _indexed(self, quantity: sp.Expr, index: sp.Expr) -> sp.Expr:
        """A defined quantity takes its variables from that step."""
        offset, clock = index.as_coeff_Add()
        self._clocks.add(clock)
        if not (offset.is_Integer and clock.is_Symbol and len(self._clocks) == 1):
            raise InputError(
                f"Cannot use the index in {shorten(quantity, 30)}[{index}]. Write t, t+1 and so on, with one letter."
            )
        if abs(offset) > limits.STATE:
            raise LimitError(f"The index {index} reaches back more than {limits.STATE} steps. Use less memory.")
        if quantity.is_Symbol and quantity not in self._timed:
            return self._symbol(quantity.name, int(offset))
        places = {s: (s.name, 0) for s in quantity.free_symbols if s.name in self._newest} | self._timed
        return quantity.xreplace({s: self._symbol(name, step + int(offset)) for s, (name, step) in places.items()})

    def _declare(self, equation: str) -> None:
        text, sign, _ = equation.partition("=")
        left = read(text, Scope(["pi"], {}, self._indexed)) if sign and text.strip() else None
        if left not in self._timed:
            raise InputError(f"The left of '{shorten(equation)}' must be one variable with its index, as in x[t+1] = …")
        name, offset = self._timed[left]
        if name in self._newest:
            raise InputError(f"There are two equations for {name}. Keep one.")
        self._newest[name] = offset

    def _rule(self, name: str, equation: str, scope: Scope) -> sp.Expr:
        """The right-hand side, with time shifted so that each variable's newest value is at t+1."""
        right = read_equation(equation, scope)[1]
        shifted = {}
        typed = {canonical(a.text) for a, b in pairwise(tokenize(equation)) if a.kind == "name" and b.kind != "["}
        for symbol in sorted(right.free_symbols, key=str):
            if symbol in self._clocks:
                shifted[symbol] = symbol + 1 - self._newest[name]
            if symbol.name in self._newest:
                if symbol.name in typed:
                    raise InputError(f"{symbol} has no index in '{shorten(equation)}'. Write {symbol}[t].")
                shifted[symbol] = self._symbol(symbol.name, 0)
            elif symbol in self._timed:
                used, offset = self._timed[symbol]
                if sp.Symbol(used) in self._own_drivers.symbols:
                    shifted[symbol] = self._driven(used, offset - self._newest[name])
                    continue
                if used not in self._newest:
                    raise InputError(f"There is no equation for {used}. Add one, or drop its index.")
                if offset > self._newest[used]:
                    raise InputError(f"'{shorten(equation)}' uses a future value of {used}. Correct its index.")
                shifted[symbol] = self._symbol(used, offset - self._newest[used] + 1)
        rule = substitute(right, shifted)
        return scheduled_parts(rule, next(iter(self._clocks)), self._waves, self._formulas)

    def _driven(self, name: str, offset: int) -> sp.Symbol:
        """A random or scheduled name with an index, which is counted from that of the new value."""
        symbol = sp.Symbol(name)
        if values := self._own_drivers.schedule.get(symbol):
            turn = (offset + 1) % len(values)
            if turn:
                self._waves[symbol := sp.Symbol(f"_{name}.{turn}")] = (*values[turn:], *values[:turn])
        elif self._offsets.setdefault(name, offset) != offset:
            raise InputError(
                f"The random {name} is used at two different steps. Keep its earlier value in a variable, as in "
                f"u[t+1] = {name}[t]."
            )
        return symbol

    def _as_step_map(self, rules: dict[str, sp.Expr]) -> StepMap:
        used = [self._timed[s] for rule in rules.values() for s in rule.free_symbols if s in self._timed]
        depth = {name: max([0, *(-offset for other, offset in used if other == name)]) for name in rules}
        places = [(name, lag) for lag in range(max(depth.values()) + 1) for name in rules if lag <= depth[name]]
        now = {self._symbol(name, 0): sp.Symbol(name) for name in rules}
        slots = [Slot(self._symbol(name, -lag).xreplace(now), sp.Symbol(name), lag) for name, lag in places]
        updates = {self._symbol(name, 1): rule.xreplace(now) for name, rule in rules.items()}
        outputs = tuple(self._symbol(name, 1 - lag).xreplace(now) for name, lag in places)
        return StepMap(tuple(slots), _in_order(updates), outputs, tuple(slot.variable for slot in slots))

    def description(self) -> JsonObject:
        return {"recurrence": list(self.equations), **self._own_drivers.description(), **self._choice_described()}

    def __repr__(self) -> str:
        drivers = "".join(f", {key}={value}" for key, value in self._own_drivers.description().items())
        return f"Recurrence({list(self.equations)}{drivers})"


def _in_order(updates: dict[sp.Symbol, sp.Expr]) -> tuple[tuple[sp.Symbol, sp.Expr], ...]:
    """The updates in an order that can be carried out; implicit ones are solved if they are linear."""
    uses = {symbol: [other for other in updates if other in rule.free_symbols] for symbol, rule in updates.items()}
    try:
        return tuple((symbol, updates[symbol]) for symbol in TopologicalSorter(uses).static_order())
    except CycleError:
        pass
    residuals = [symbol - rule for symbol, rule in updates.items()]
    derivatives = [[derivative(residual, symbol) for symbol in updates] for residual in residuals]
    if all(is_affine(residual, row, updates) for residual, row in zip(residuals, derivatives)):
        origin = dict.fromkeys(updates, sp.S.Zero)
        rows, pivots = row_reduce([[*row, -residual.xreplace(origin)] for residual, row in zip(residuals, derivatives)])
        if pivots == list(range(len(updates))):
            return tuple((symbol, row[-1]) for symbol, row in zip(updates, rows))
    raise InputError("The new values depend on each other and cannot be solved for. Write the equations explicitly.")
