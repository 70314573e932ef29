"""Quantities that go through their values in turn, one for each round."""

from collections.abc import Mapping, Sequence
from math import lcm

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError
from triadyn_core.methods.base import Periodic
from triadyn_core.names import canonical_keys
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.typed.reader import read

Schedule = dict[sp.Symbol, tuple[sp.Expr, ...]]
PHASE = sp.Symbol("_phase")
"""The place of a round in the period."""
_LONGEST_LISTED = 12
GivenSchedule = Mapping[str, Sequence[object] | Periodic] | None


def read_schedule(given: GivenSchedule) -> Schedule:
    schedule = {}
    for name, listed in canonical_keys({} if given is None else given, "schedule").items():
        periodic = listed if isinstance(listed, Periodic) else Periodic(listed)
        schedule[sp.Symbol(name)] = tuple(map(read, periodic.values))
    return schedule


def phases_of(schedule: Schedule) -> list[Binding]:
    """The values in each round of the period."""
    period = lcm(*map(len, schedule.values()))
    if period > limits.PERIOD:
        raise LimitError(f"The schedules repeat only after {period:,} rounds; the limit is {limits.PERIOD:,}.")
    return [{symbol: values[turn % len(values)] for symbol, values in schedule.items()} for turn in range(period)]


def scheduled_parts(expression: sp.Expr, clock: sp.Symbol, schedule: Schedule, formulas: Binding) -> sp.Expr:
    """With a new name in `schedule` for each wave in the round's number, such as (−1)^t or cos(2πt/3).

    A long wave also gets its formula, which is quicker for a run than going through its values.
    """
    if not expression.has(clock):
        return expression
    if expression.is_Symbol:
        raise InputError(
            "The equations depend on time in a way that does not repeat. Write forcing with (-1)^t, mod(t, 3) or "
            'cos(2*pi*t/3), or give a parameter its values in turn with schedule={"r": [2, 3]}.'
        )
    if (period := _period_of(expression, clock)) is None:
        return expression.func(*(scheduled_parts(part, clock, schedule, formulas) for part in expression.args))
    if period > limits.PERIOD:
        raise LimitError(f"The forcing repeats only after {period:,} rounds; the limit is {limits.PERIOD:,}.")
    values = tuple(substitute(expression, {clock: sp.Integer(turn)}) for turn in range(period))
    known = (symbol for symbol, own in schedule.items() if own == values)
    schedule[symbol := next(known, sp.Symbol(f"_wave.{len(schedule)}"))] = values
    if period > _LONGEST_LISTED:
        formulas[symbol] = substitute(expression, {clock: PHASE})
    return symbol


def _period_of(wave: sp.Expr, clock: sp.Symbol) -> int | None:
    if wave.is_Pow and wave.base == -1:
        is_whole = substitute(wave.exp, {clock: sp.S.Zero}).is_Integer and derivative(wave.exp, clock).is_Integer
        return 2 if is_whole else None
    turn = {sp.sin: 2 * sp.pi, sp.cos: 2 * sp.pi, sp.tan: sp.pi, sp.frac: 1}.get(wave.func)
    share = derivative(wave.args[0], clock) / turn if turn else sp.nan
    is_plain = turn and wave.args[0].is_polynomial(clock) and all(s.name[0] != "_" for s in wave.free_symbols - {clock})
    return int(share.q) if is_plain and share.is_Rational else None
