"""The exact stable set of one parameter."""

from functools import cmp_to_key
from itertools import pairwise

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import guards
from triadyn_symbolic.algebra.constants import accurate, from_rational, sign
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.algebra.roots import Reach
from triadyn_symbolic.algebra.solving import is_finite
from triadyn_symbolic.analysis.linearisation import linearise
from triadyn_symbolic.analysis.stability import spectrum_of
from triadyn_symbolic.closed_form.criterion import Criterion
from triadyn_symbolic.errors import InputError, LimitError, UndefinedError, shorten
from triadyn_symbolic.model.system import System, Values
from triadyn_symbolic.typed.names import canonical


def stable_set(system: System, name: str, values: Values | None = None) -> sp.Set:
    """The values of parameter `name` that are stable and meet the assumptions, as a union of intervals with exact ends.

    Every other parameter needs a value. `.evalf()` gives the ends as decimals.
    """
    symbol, generic = sp.Symbol(canonical(name)), linearise(system)
    binding = system.bind(values, free=[symbol.name], needed=generic.parameters)
    with limits.deadline("The stable set takes too long to find exactly. Draw a radius map over it instead.", 20):
        criterion = Criterion(system, binding)
        ring, assumed = criterion.ring, sp.And.make_args(criterion.assumption)
        assumption = sp.And(*(part for part in assumed if part.free_symbols <= {symbol}))
        crossings = [p for factor in criterion.factors for positive in factor.boundaries for p in positive.parts]
        if any(map(ring.vanishes, crossings)):
            return sp.S.EmptySet
        # The verdict can change only where a root meets the circle, or at an edge of the domain or the assumptions.
        unstable = {root for p in crossings for root in _real_roots(ring.expression(p), symbol, exactly=True)}
        relations = {*criterion.domain(), *assumption.atoms(sp.Rel)}
        edges = {root for relation in relations for root in _real_roots(relation.lhs - relation.rhs, symbol)}
        edges |= {root for atom in ring.atoms for root in _turning_points(atom, symbol)}
        points = _ascending(unstable | edges)

        def is_stable(value: sp.Expr) -> bool:
            try:
                local = criterion.linearisation.given({symbol: value})
            except UndefinedError:
                return False
            return holds(assumption, {symbol: value}) and spectrum_of(local, criterion.neutral).reach is Reach.INSIDE

        ends = [-sp.oo, *points, sp.oo]
        pieces = [sp.Interval.open(low, high) for low, high in pairwise(ends) if is_stable(_between(low, high))]
        return sp.Union(*pieces, sp.FiniteSet(*(p for p in points if p not in unstable and is_stable(p))))


def holds(condition: sp.Basic, point: dict[sp.Symbol, sp.Expr]) -> bool:
    """Exactly; a relation that is undefined at `point` does not hold."""
    if condition.is_Relational:
        left, right = (side.xreplace(point) for side in condition.args)
        needs = (guard for side in condition.args for guard in guards(side))
        is_defined = all(is_finite(v := g.expression.xreplace(point)) and g.allows(sign(v)) for g in needs)
        return is_defined and bool(condition.func(sign(left - right), 0))
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(holds(part, point) for part in condition.args)
    return bool(condition)


def is_real(constant: sp.Expr) -> bool:
    return is_finite(constant) and all(guard.allows(sign(guard.expression)) for guard in guards(constant))


def _turning_points(atom: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    return _real_roots(atom.args[0], symbol) if atom.has(symbol) and (atom.is_Pow or isinstance(atom, sp.Abs)) else []


def _real_roots(expression: sp.Expr, symbol: sp.Symbol, exactly: bool = False) -> list[sp.Expr]:
    """The zeros and poles. Eliminating roots such as √2 brings in extra points, which `exactly` removes again."""
    expression = expression.replace(sp.Abs, lambda u: sp.Pow(sp.expand(u**2), sp.S.Half, evaluate=False))
    ring, found = Ring([symbol, expression]), []
    ratio = ring.ratio(expression)
    for factor, _ in (ring.reduced(ratio.above) * ratio.below).factor()[1]:
        if symbol in ring.symbols(factor):
            norm = ring.norm(factor)
            if any(norm.degrees()[: len(ring.atoms)]) or norm.is_zero():
                roots = _roots_by_formula(ring.expression(factor), symbol)
            else:
                parts = (sp.Poly(ring.expression(part), symbol) for part, _ in norm.factor()[1])
                roots = [root for part in parts for root in _algebraic_roots(part)]
            is_zero = sp.Eq(ring.expression(factor), 0, evaluate=False)
            found += [root for root in roots if not exactly or norm == factor or holds(is_zero, {symbol: root})]
    return found


def _algebraic_roots(polynomial: sp.Poly) -> list[sp.Expr]:
    """In square roots where those suffice; a step size often appears only squared."""
    (power,), deflated = polynomial.deflate()
    if power == 2 and deflated.degree() <= 2:
        return [s * sp.sqrt(square) for square in deflated.real_roots() if square > 0 for s in (-1, 1)]
    return list(polynomial.real_roots())


def _roots_by_formula(expression: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    if expression.is_polynomial(symbol):
        (power,), deflated = sp.Poly(expression, symbol).deflate()
        if power <= 2 and deflated.degree() <= 2:
            roots = [root for root in sp.roots(deflated) if is_real(root)]
            return roots if power == 1 else [s * sp.sqrt(root) for root in roots if sign(root) >= 0 for s in (-1, 1)]
    raise InputError(
        f"The ends of the stable set solve {shorten(expression)} = 0, which is not algebraic. "
        "Use rational values, give the function its own name, or draw a radius map."
    )


def _compared(first: sp.Expr, second: sp.Expr) -> int:
    return sign(first - second)


def _ascending(points: set[sp.Expr]) -> list[sp.Expr]:
    ordered = sorted(sorted(points, key=sp.count_ops), key=cmp_to_key(_compared))
    return [point for index, point in enumerate(ordered) if index == 0 or sign(point - ordered[index - 1])]


def _between(low: sp.Expr, high: sp.Expr) -> sp.Rational:
    if low is -sp.oo:
        return sp.S.Zero if high is sp.oo else -_between(-high, sp.oo)
    high = low + abs(low) + 1 if high is sp.oo else high
    for bits in (8, 64, 512, 4096, 32768):
        middle = from_rational(accurate((low + high) / 2, bits).mid().fmpq())
        if sign(middle - low) > 0 < sign(high - middle):
            return middle
    raise LimitError("Two ends of the stable set are too close to tell apart. Use simpler values.")
