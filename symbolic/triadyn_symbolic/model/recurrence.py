"""Dynamics typed as update equations."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.matrices import row_reduce
from triadyn_symbolic.errors import InputError, LimitError, shorten
from triadyn_symbolic.model.game import check_variables
from triadyn_symbolic.model.step_map import Slot, StepMap, is_affine
from triadyn_symbolic.model.system import System, Values
from triadyn_symbolic.typed.reader import read_equation


class Recurrence(System):
    """Update equations such as `x[t+1] = x[t] - eta*y[t] + b*(x[t] - x[t-1])`, one for each variable.

    A right-hand side may use earlier steps, and other variables' new values such as `y[t+1]`.
    `equilibrium` and `assume` are as for `Dynamics`.
    """

    def __init__(
        self, equations: str | Sequence[str], equilibrium: Values | None = None, assume: object = None
    ) -> None:
        lines = equations.replace(";", "\n").splitlines() if isinstance(equations, str) else equations
        if not isinstance(lines, Sequence) or not all(isinstance(line, str) for line in lines):
            raise InputError('A recurrence is a list of equations as text, such as ["x[t+1] = x[t] - eta*x[t]"].')
        self.equations = tuple(line.strip() for line in lines if line.strip())
        if not self.equations:
            raise InputError("A recurrence needs an equation, such as x[t+1] = x[t] - eta*x[t].")
        if len(self.equations) > limits.VARIABLES:
            raise LimitError(f"A recurrence may have {limits.VARIABLES} equations at most. Use a smaller model.")
        self._timed: dict[sp.Symbol, tuple[str, int]] = {}
        self._clocks: set[sp.Symbol] = set()
        rules = self._read()
        self.step_map = self._as_step_map(rules)
        timeless = {symbol: sp.Symbol(name) for symbol, (name, _) in self._timed.items()}
        self.rest_equations = tuple(sp.Symbol(name) - rule.xreplace(timeless) for name, rule in rules.items())
        super().__init__(equilibrium, assume)

    def _symbol(self, name: str, offset: int) -> sp.Symbol:
        symbol = sp.Symbol(f"_{name}[{offset}]")
        self._timed[symbol] = name, offset
        return symbol

    def _indexed(self, name: str, index: sp.Expr) -> sp.Symbol:
        offset, clock = index.as_coeff_Add()
        self._clocks.add(clock)
        if not (offset.is_Integer and clock.is_Symbol and len(self._clocks) == 1):
            raise InputError(f"Cannot use the index in {name}[{index}]. Write t, t+1, t-1 and so on, with one letter.")
        if abs(offset) > limits.STATE:
            raise LimitError(f"{name}[{index}] reaches back more than {limits.STATE} steps. Use less memory.")
        return self._symbol(name, int(offset))

    def _read(self) -> dict[str, sp.Expr]:
        """Each variable's rule, with time shifted so that the left-hand side is at t+1."""
        sides = [read_equation(equation, self._indexed) for equation in self.equations]
        for equation, (left, _) in zip(self.equations, sides):
            if left not in self._timed:
                raise InputError(
                    f"The left of '{shorten(equation)}' must be one variable with its index, as in x[t+1]."
                )
        names = [self._timed[left][0] for left, _ in sides]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"There are two equations for {repeated[0]}. Keep one.")
        check_variables(tuple(map(sp.Symbol, names)))
        newest = {self._timed[left][0]: self._timed[left][1] for left, _ in sides}
        rules = {}
        for equation, name, (_, right) in zip(self.equations, names, sides):
            shifted = {}
            for symbol in sorted(right.free_symbols, key=str):
                if symbol in self._clocks:
                    raise InputError(
                        f"'{shorten(equation)}' depends on the time {symbol}. Rules must not change with time."
                    )
                if symbol.name in names:
                    raise InputError(f"{symbol} has no index in '{shorten(equation)}'. Write {symbol}[t].")
                if symbol in self._timed:
                    used, offset = self._timed[symbol]
                    if used not in newest:
                        raise InputError(f"There is no equation for {used}. Add one, or drop its index.")
                    if offset > newest[used]:
                        raise InputError(f"'{shorten(equation)}' uses a future value of {used}. Correct its index.")
                    shifted[symbol] = self._symbol(used, offset - newest[used] + 1)
            rules[name] = right.xreplace(shifted)
        return rules

    def _as_step_map(self, rules: dict[str, sp.Expr]) -> StepMap:
        used = [self._timed[s] for rule in rules.values() for s in rule.free_symbols if s in self._timed]
        depth = {name: max([0, *(-offset for other, offset in used if other == name)]) for name in rules}
        places = [(name, lag) for lag in range(max(depth.values()) + 1) for name in rules if lag <= depth[name]]
        now = {self._symbol(name, 0): sp.Symbol(name) for name in rules}
        slots = [Slot(self._symbol(name, -lag).xreplace(now), sp.Symbol(name), lag) for name, lag in places]
        updates = {self._symbol(name, 1): rule.xreplace(now) for name, rule in rules.items()}
        outputs = tuple(self._symbol(name, 1 - lag).xreplace(now) for name, lag in places)
        return StepMap(tuple(slots), _in_order(updates), outputs, tuple(slot.variable for slot in slots))

    def description(self) -> dict[str, Any]:
        return {"recurrence": list(self.equations), **self._setting()}

    def __repr__(self) -> str:
        return f"Recurrence({list(self.equations)})"


def _in_order(updates: dict[sp.Symbol, sp.Expr]) -> tuple[tuple[sp.Symbol, sp.Expr], ...]:
    """The updates in an order that can be carried out; implicit ones are solved if they are linear."""
    uses = {symbol: [other for other in updates if other in rule.free_symbols] for symbol, rule in updates.items()}
    try:
        return tuple((symbol, updates[symbol]) for symbol in TopologicalSorter(uses).static_order())
    except CycleError:
        pass
    residuals = [symbol - rule for symbol, rule in updates.items()]
    slopes = [[derivative(residual, symbol) for symbol in updates] for residual in residuals]
    if all(is_affine(residual, row, updates) for residual, row in zip(residuals, slopes)):
        origin = dict.fromkeys(updates, sp.S.Zero)
        rows, pivots = row_reduce([[*row, -residual.xreplace(origin)] for residual, row in zip(residuals, slopes)])
        if pivots == list(range(len(updates))):
            return tuple((symbol, row[-1]) for symbol, row in zip(updates, rows))
    raise InputError("The new values depend on each other and cannot be solved for. Write the equations explicitly.")
