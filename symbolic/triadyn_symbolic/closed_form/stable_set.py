"""The exact stable set of one parameter."""

from contextlib import suppress
from functools import cmp_to_key
from itertools import count, pairwise

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import EquilibriumError, FamilyError, InputError, LimitError
from triadyn_core.names import canonical
from triadyn_symbolic.algebra.guards import Guard, guards, holds
from triadyn_symbolic.algebra.ring import factors_of
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.analysis.stability import is_stable
from triadyn_symbolic.closed_form.conditions import conditions_within
from triadyn_symbolic.closed_form.criterion import Criterion, assumed_setting
from triadyn_symbolic.closed_form.critical import escapes, projected_zeros, zeros, zeros_on
from triadyn_symbolic.closed_form.spot_checks import contradiction
from triadyn_symbolic.closed_form.symbolic_interval import interval_of
from triadyn_symbolic.expressions.constants import accurate, from_rational, is_tiny, sign
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.fixed_points.orbits import SHORTER
from triadyn_symbolic.fixed_points.problem import describe
from triadyn_symbolic.fixed_points.search import all_equilibria
from triadyn_symbolic.model.parameters import Values, with_values
from triadyn_symbolic.model.recurrence import Recurrence
from triadyn_symbolic.model.system import System, check_formulas

_SHARES = tuple(map(sp.Rational, ("1/2", "1/1000", "999/1000", "1/5", "4/5")))
"""Where a stretch between two critical values is judged. One place decides it, and the others are a check."""


def stable_set(system: System, name: str, values: Values | None = None) -> sp.Set:
    """Every critical value is found with a proof, and each stretch between them is judged exactly."""
    check_formulas(system)
    symbol = sp.Symbol(canonical(name))
    setting = assumed_setting(system, system.bind(values, free=[symbol.name]))
    with limits.deadline("The stable set takes too long to find exactly. Draw a radius map over it instead.", 20):
        forms = setting.every_linearisation
        if not forms and all_equilibria(setting.problem).equilibria:
            setting.linearisations()  # It says what they sit on; an empty set would read as divergence.
        if others := {other for local in forms for other in local.parameters} - {symbol}:
            return _in_terms_of(others, setting, symbol)
        assumption = sp.And(*(part for part in sp.And.make_args(setting.assumption) if part.free_symbols <= {symbol}))
        crossings, edges = _critical_values(setting, forms, symbol, assumption)
        points = _ascending({*crossings, *edges})
        is_followed = system.guess is not None and bool(setting.problem.parameters)
        is_plain = not is_followed and not any(local.equilibrium.is_implicit for local in forms)

        def is_stable_at(value: sp.Expr, must_prove: bool = True) -> bool:
            point = {symbol: value}
            try:
                return holds(assumption, point) and is_stable(system, with_values(setting.binding, point), must_prove)
            except EquilibriumError as error:
                raise type(error)(f"At {describe(point)}: {error}") from None

        def is_stable_between(low: sp.Expr, high: sp.Expr) -> bool:
            first, *others = (
                _between(low, high, share) for share in _SHARES[: 2 if is_plain else 5 if is_followed else 3]
            )
            found = is_stable_at(first)
            for other in (value for value in others if is_stable_at(value) != found):
                if is_followed:
                    raise EquilibriumError(
                        f"From the point given for near, {symbol}={first} and {symbol}={other} lead to equilibria with "
                        "different verdicts. Choose one with an assumption on the variables instead."
                    )
                raise contradiction("The stable set", {symbol: other})
            return found

        stretches = list(pairwise([-sp.oo, *points, sp.oo]))
        is_inside = [is_stable_between(low, high) for low, high in stretches]
        # With several equilibria, a root on the circle may belong to another than the stable one.
        has_others = is_followed or bool(system.images)
        doubtful = (
            point
            for point, before, after in zip(points, is_inside, is_inside[1:])
            if not any(_compared(point, crossing) == 0 for crossing in crossings) or (has_others and before and after)
        )
        pieces = [sp.Interval.open(*ends) for ends, is_stable_there in zip(stretches, is_inside) if is_stable_there]
        for point in doubtful:
            with suppress(FamilyError):
                # Where equilibria merge, no search can be complete.
                pieces += [sp.FiniteSet(point)] if is_stable_at(point, must_prove=False) else []
        return sp.Union(*pieces)


def set_where(condition: sp.Basic, symbol: sp.Symbol) -> sp.Set:
    """Exactly the values of its one symbol at which a condition holds."""
    if not condition.free_symbols:
        return sp.S.Reals if condition else sp.S.EmptySet
    # This recurrence is stable wherever it is allowed.
    return stable_set(Recurrence("x[t+1] = k", assume=condition.xreplace({symbol: sp.Symbol("k")})), "k")


def _in_terms_of(others: set[sp.Symbol], setting: Setting, symbol: sp.Symbol) -> sp.Set:
    with suppress(InputError):
        found = conditions_within(setting)
        if found.assumption == setting.assumption and (interval := interval_of(found, symbol)) is not None:
            return interval
    names = sorted(map(str, others))
    raise InputError(
        f"No value for {', '.join(names)}, and no one formula was proved for all. Give each a number, as in "
        f"{names[0]}=0.1; assume their signs; or ask for the conditions."
    )


def _critical_values(
    setting: Setting, forms: list[Jacobian], symbol: sp.Symbol, assumption: sp.Basic
) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Those at which an equilibrium is surely not stable, and those that must be judged one by one."""
    relations = [Guard.of(relation) for relation in assumption.atoms(sp.Rel)]
    assumed = [Guard.of(part) for part in sp.And.make_args(assumption) if part.is_Relational]
    special = [g for g in setting.generic_guards(forms) if g.expression.free_symbols == {symbol}]
    special = [guard for guard in special if not setting.signs.decides(guard)]
    edges = [z for guard in _with_kinks(relations, symbol) for z in zeros(guard.expression, symbol, ())]
    edges += [z for guard in _with_kinks(special, symbol) for z in zeros(guard.expression, symbol, assumed)]
    crossings = []
    for local in forms:
        branch = local.equilibrium.branch
        names = (sp.Symbol(f"_derivative{index:04}") for index in count())
        # Left as they are, the derivatives are far kinder to interval arithmetic than multiplied out.
        named, derivatives = local.with_named_derivatives(names) if branch.equations else (local, {})
        criterion = Criterion.of(named)
        ring = criterion.ring
        own = [guard for guard in local.guards if guard.problem != SHORTER or not branch.equations]
        conditions = [*assumed, *local.guards]
        parts = [part for factor in criterion.factors for positive in factor.boundaries for part in positive.parts]
        limiting = _with_kinks([*own, *(g for entry in local.entries for g in guards(entry, [symbol]))], symbol)
        on_circle = [] if any(map(ring.vanishes, parts)) else list(dict.fromkeys(map(ring.expression, parts)))
        if not branch.equations:
            edges += [z for guard in limiting for z in zeros(guard.expression, symbol, assumed)]
            found = [z for part in on_circle for z in zeros(part, symbol, conditions)]
            crossings += [z for z in found if len(forms) == 1 or _exists_at(local, symbol, z)]
            continue
        factors = dict.fromkeys(
            f.xreplace(derivatives) for part in on_circle for f, _ in factors_of(part)[1] if f.free_symbols
        )
        solved = projected_zeros if setting.system.images else zeros_on
        crossings += [z for factor in factors for z in solved(branch, factor, symbol, conditions)]
        for guard in limiting:
            loose = [g._replace(needs="nonnegative") for g in conditions if g.needs in ("positive", "nonnegative")]
            found = solved(branch, guard.expression, symbol, loose)
            edges += found
            if guard.needs != "nonnegative":
                crossings += [z for z in found if setting.system.images or (z.has(Enclosed) and len(forms) == 1)]
        edges += escapes(branch, symbol, conditions, [*edges, *crossings])
    # A special value may have other equilibria than the generic ones.
    return [z for z in crossings if not any(is_tiny(g.expression.xreplace({symbol: z})) for g in special)], [
        *edges,
        *crossings,
    ]


def _exists_at(local: Jacobian, symbol: sp.Symbol, value: sp.Expr) -> bool:
    with suppress(LimitError):
        return all(holds(guard.relation, {symbol: value}) for guard in local.guards)
    return True


def _with_kinks(listed: list[Guard], symbol: sp.Symbol) -> list[Guard]:
    """A condition can also change where its own expression jumps or ceases to be real."""
    return list(dict.fromkeys(found for guard in listed for found in (*guards(guard.expression, [symbol]), guard)))


def _compared(first: sp.Expr, second: sp.Expr) -> int:
    gap = first - second
    return 0 if gap == 0 or (not gap.is_Rational and is_tiny(gap)) else sign(gap)


def _ascending(points: set[sp.Expr]) -> list[sp.Expr]:
    shortest_first = sorted(points, key=lambda point: (point.has(Enclosed), sp.count_ops(point), str(point)))
    ordered = sorted(shortest_first, key=cmp_to_key(_compared))
    return [point for index, point in enumerate(ordered) if index == 0 or _compared(point, ordered[index - 1])]


def _between(low: sp.Expr, high: sp.Expr, share: sp.Rational) -> sp.Rational:
    """A short number about that share of the way."""
    if low is -sp.oo:
        return (2 * share - 1) * 10 if high is sp.oo else -_between(-high, sp.oo, 1 - share)
    if high is sp.oo:
        high = low + (abs(low) + 1) * 2 * min(share / (1 - share), 30)
        share = sp.S.Half
    for bits in (16, 64, 512, 4096, 32768):
        near = accurate(low + (high - low) * share, bits).mid().fmpq()
        middle = from_rational(near).limit_denominator(2**bits)
        if sign(middle - low) > 0 < sign(high - middle):
            return middle
    raise LimitError("Two ends of the stable set are too close to tell apart. Use simpler values.")
