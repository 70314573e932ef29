"""All real solutions of a small system, or an admission that they could not be listed."""

from collections.abc import Collection, Iterator, Sequence

import sympy as sp

from triadyn_symbolic.algebra.calculus import derivative, known_sign
from triadyn_symbolic.algebra.matrices import row_reduce
from triadyn_symbolic.algebra.ring import Ring, tidy
from triadyn_symbolic.errors import UndefinedError
from triadyn_symbolic.typed.building import real_twins, substitute

Solution = dict[sp.Symbol, sp.Expr]
"""Unknowns that are left out are free, and the others may depend on them."""


class UnsolvedError(Exception):
    """The solutions could not all be listed."""


def solve_linear(matrix: Sequence[Sequence[sp.Expr]], right: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """The solution nearest the origin, which has no needless poles in the parameters; None if there is none."""
    size = len(matrix)
    if all(value == 0 for value in right):
        return [sp.S.Zero] * size
    rows, pivots = row_reduce([[*row, value] for row, value in zip(matrix, right)])
    if size in pivots:
        return None
    if len(pivots) == size:
        return [row[-1] for row in rows]
    echelon = sp.Matrix(rows)
    span = echelon[:, :size]
    weights, _ = row_reduce((span * span.T).row_join(echelon[:, size]).tolist())
    return [tidy(value) for value in span.T * sp.Matrix([row[-1] for row in weights])]


def solve_real(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], positive: Collection[sp.Symbol]
) -> list[Solution]:
    """Solutions for generic parameters. Some may lie where the equations are undefined; the caller checks that."""
    return list(_Solver(unknowns, positive).solve(list(equations)))


class _Solver:
    def __init__(self, unknowns: Sequence[sp.Symbol], positive: Collection[sp.Symbol]) -> None:
        self.unknowns, self.positive = unknowns, positive

    def factors(self, equation: sp.Expr) -> list[sp.Expr] | None:
        """The factors that can vanish, or None if the equation always holds."""
        ring = Ring([equation])
        numerator = ring.reduced(ring.ratio(equation).above)
        if ring.vanishes(numerator):
            return None
        factors = (ring.expression(factor) for factor, _ in numerator.factor()[1])
        return [f for f in factors if f.has(*self.unknowns) and known_sign(f, self.positive) is None]

    def solve(self, equations: list[sp.Expr], is_basis: bool = False) -> Iterator[Solution]:
        try:
            factored = [f for f in map(self.factors, equations) if f is not None]
        except UndefinedError:
            return
        if not factored:
            yield {}
            return
        factored.sort(key=len)
        equations = [sp.Mul(*factors) for factors in factored]
        if len(factored[-1]) > 1 or not factored[0]:
            for factor in factored[-1] if factored[0] else ():
                yield from self.solve([*equations[:-1], factor], is_basis)
            return
        linear = [
            (equation, unknown, slope)
            for equation in sorted(equations, key=sp.count_ops)
            for unknown in self.unknowns
            if (slope := derivative(equation, unknown)) != 0
            and equation.is_polynomial(unknown)
            and not slope.has(unknown)
        ]
        for equation, unknown, slope in linear:
            if not slope.has(*self.unknowns):
                yield from self.eliminate(equations, equation, unknown, [-equation.subs(unknown, 0) / slope])
                return
        for equation in equations:
            if len(present := equation.free_symbols.intersection(self.unknowns)) == 1:
                (unknown,) = present
                yield from self.eliminate(equations, equation, unknown, self.roots(equation, unknown))
                return
        if linear:
            equation, unknown, slope = linear[0]
            rest = equation.subs(unknown, 0)
            yield from self.eliminate(equations, equation, unknown, [-rest / slope])
            yield from self.solve([slope, rest, *(other for other in equations if other is not equation)])
        elif not is_basis and all(equation.is_polynomial(*self.unknowns) for equation in equations):
            yield from self.solve(list(sp.groebner(equations, *self.unknowns, order="lex").exprs), is_basis=True)
        else:
            raise UnsolvedError

    def eliminate(
        self, equations: list[sp.Expr], used: sp.Expr, unknown: sp.Symbol, values: Sequence[sp.Expr]
    ) -> Iterator[Solution]:
        for value in values:
            others = [substitute(other, {unknown: value}) for other in equations if other is not used]
            if all(map(is_finite, others)):
                for solution in self.solve(others):
                    if is_finite(solved := substitute(value, solution)):
                        yield solution | {unknown: tidy(solved)}

    def roots(self, equation: sp.Expr, unknown: sp.Symbol) -> list[sp.Expr]:
        if equation.is_polynomial(unknown):
            polynomial = sp.Poly(equation, unknown)
            if polynomial.domain.is_ZZ or polynomial.domain.is_QQ:
                return list(polynomial.real_roots())
            if polynomial.degree() == 2:
                a, b, c = polynomial.all_coeffs()
                square = sp.factor_terms(sp.expand(b**2 - 4 * a * c))
                signs = () if known_sign(square, self.positive) == -1 else (-1, 1)
                return [(-b + sign * sp.sqrt(square)) / (2 * a) for sign in signs]
        twins = real_twins(equation) | {symbol: sp.Dummy(positive=True) for symbol in self.positive}
        back = {twin: symbol for symbol, twin in twins.items()}
        real, twin = equation.xreplace(twins), twins[unknown]
        if real.subs(twin, 0) == 0 and _is_monotone(real, twin):
            return [sp.S.Zero]
        try:
            roots = sp.solveset(real, twin, sp.S.Reals)
        except (NotImplementedError, TypeError, ValueError) as error:
            raise UnsolvedError from error
        # Roots that are real only for some parameters, such as log(a), are left to the guards.
        if isinstance(roots, sp.ConditionSet) and not roots.condition.has(twin):
            roots = roots.base_set
        if isinstance(roots, sp.Intersection) and sp.S.Reals in roots.args and not roots.has(sp.I):
            roots = sp.Intersection(*(part for part in roots.args if part != sp.S.Reals))
        if roots is not sp.S.EmptySet and not isinstance(roots, sp.FiniteSet):
            raise UnsolvedError
        return [root.xreplace(back) for root in roots]


def is_finite(expression: sp.Expr) -> bool:
    return not expression.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I)


def _is_monotone(function: sp.Expr, variable: sp.Symbol) -> bool:
    if function.has(sp.tan, sp.log, sp.sign, sp.Heaviside) or any(
        not p.exp.is_positive for p in function.atoms(sp.Pow)
    ):
        return False
    slope = derivative(function, variable)
    # 1 − tanh² is positive, which SymPy does not see.
    slope = sp.expand(slope.xreplace({t: sp.sqrt(1 - sp.Dummy(positive=True)) for t in slope.atoms(sp.tanh)}))
    return bool(slope.is_positive or slope.is_negative)
