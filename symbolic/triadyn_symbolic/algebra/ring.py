"""Rational functions in FLINT, where SymPy's expression trees would be too slow."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import TypeAlias

import flint
import sympy as sp
from sympy.core.exprtools import decompose_power

from triadyn_core import limits
from triadyn_core.errors import LimitError, UndefinedError, shorten
from triadyn_symbolic.expressions.building import real_twins
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.expressions.constants import ball, from_rational, precision, rational, sign
from triadyn_symbolic.expressions.enclosed import Enclosed

Polynomial: TypeAlias = flint.fmpq_mpoly

_HIGHEST_FACTORED_POWERS = 64


def check_size(terms: int) -> None:
    if terms > limits.POLYNOMIAL_TERMS:
        raise LimitError(
            f"The result would have more than {limits.POLYNOMIAL_TERMS:,} terms. Give numbers to more of the symbols, "
            "or name the equilibrium exactly."
        )


def bounded_product(left: Polynomial, right: Polynomial) -> Polynomial:
    """A product that is refused before it can take minutes, since FLINT cannot be interrupted."""
    check_size(len(left) * len(right) // 200)
    product = left * right
    check_size(len(product))
    return product


@dataclass(frozen=True, slots=True)
class Ratio:
    """A quotient in lowest terms, with a monic denominator."""

    numerator: Polynomial
    denominator: Polynomial

    @staticmethod
    def of(numerator: Polynomial, denominator: Polynomial) -> "Ratio":
        if denominator.is_one():
            return Ratio(numerator, denominator)
        if denominator.is_zero():
            raise UndefinedError("There is a division by zero. Change the values that cause it.")
        common = numerator.gcd(denominator) * denominator.leading_coefficient()
        return Ratio(numerator / common, denominator / common)

    def __add__(self, other: "Ratio") -> "Ratio":
        if self.denominator == other.denominator:
            return Ratio.of(self.numerator + other.numerator, self.denominator)
        numerator = bounded_product(self.numerator, other.denominator) + bounded_product(
            other.numerator, self.denominator
        )
        return Ratio.of(numerator, bounded_product(self.denominator, other.denominator))

    def __neg__(self) -> "Ratio":
        return Ratio(-self.numerator, self.denominator)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + -other

    def __mul__(self, other: "Ratio") -> "Ratio":
        return Ratio.of(
            bounded_product(self.numerator, other.numerator), bounded_product(self.denominator, other.denominator)
        )

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return self * Ratio.of(other.denominator, other.numerator)

    def __pow__(self, exponent: int) -> "Ratio":
        base = self if exponent > 0 else Ratio.of(self.denominator, self.numerator)
        return reduce(mul, [base] * abs(exponent))


class Ring:
    """Polynomials in the symbols of some expressions. Any other part, such as √2 or exp(a), is a generator too."""

    def __init__(self, expressions: Iterable[sp.Expr]) -> None:
        found = {generator for expression in expressions for generator in _generators(expression)}
        # Outer roots come first, which makes g**q the leading term of each relation below.
        self.atoms = sorted((g for g in found if not g.is_Symbol), key=lambda g: (-_depth(g), sp.default_sort_key(g)))
        self.generators: tuple[sp.Expr, ...] = (*self.atoms, *sorted(found.difference(self.atoms), key=str))
        self.context = flint.fmpq_mpoly_ctx.get(("g", max(1, len(self.generators))), "lex")
        self.one = self.context.constant(1)
        self.zero = self.whole(self.context.constant(0))
        self._ratios = dict(zip(self.generators, map(self.whole, self.context.gens())))
        self._relations = {
            atom: self.ratio(atom).numerator ** int(atom.exp.q) * (base := self.ratio(atom.base)).denominator
            - base.numerator
            for atom in self.atoms
            if _is_root(atom)
        }
        for atom in self.atoms:
            if isinstance(atom, Enclosed) and (coefficients := atom.root.minimal_polynomial):
                self._relations[atom] = sum(c * self.ratio(atom).numerator ** k for k, c in enumerate(coefficients))

    def whole(self, polynomial: Polynomial) -> Ratio:
        return Ratio(polynomial, self.one)

    def index(self, generator: sp.Expr) -> int:
        return self.generators.index(generator)

    def ratio(self, expression: sp.Expr) -> Ratio:
        if expression not in self._ratios:
            if expression.is_Rational:
                result = self.whole(self.context.constant(rational(expression)))
            elif expression.is_Add or expression.is_Mul:
                result = reduce(add if expression.is_Add else mul, map(self.ratio, expression.args))
            else:
                base, exponent = _as_power(expression)
                result = self.ratio(base) ** exponent
            self._ratios[expression] = result
        return self._ratios[expression]

    def reduced(self, polynomial: Polynomial) -> Polynomial:
        """The same value, with powers of roots such as (√2)² worked out."""
        for relation in self._relations.values():
            polynomial %= relation
        return polynomial

    def norm(self, polynomial: Polynomial) -> Polynomial:
        """A polynomial without roots such as √2, which vanishes wherever this one does."""
        for atom, relation in self._relations.items():
            if polynomial.degrees()[self.index(atom)] > 0:
                polynomial = polynomial.resultant(relation, self.index(atom))
        return polynomial

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(
            *(
                sp.Mul(from_rational(coefficient), *(g ** int(e) for g, e in zip(self.generators, exponents) if e))
                for exponents, coefficient in polynomial.terms()
            )
        )

    def factored(self, polynomial: Polynomial) -> sp.Expr:
        constant, factors = self.factors(polynomial)
        return unspread([constant, *(factor**times for factor, times in factors)])

    def quotient(self, ratio: Ratio, factor: bool = False) -> sp.Expr:
        if self._relations:
            ratio = Ratio.of(self.reduced(ratio.numerator), self.reduced(ratio.denominator))
        if ratio.denominator.is_one() and not factor:
            return self.expression(ratio.numerator)
        return self.factored(ratio.numerator) / self.factored(ratio.denominator)

    def coefficients(self, polynomial: Polynomial, generator: sp.Expr) -> list[Polynomial]:
        """The coefficients of the powers of `generator`, lowest first."""
        variable = self.ratio(generator).numerator
        parts = []
        while not polynomial.is_zero():
            polynomial, part = divmod(polynomial, variable)
            parts.append(part)
        return parts

    def symbols(self, polynomial: Polynomial) -> set[sp.Symbol]:
        used = (generator for generator, degree in zip(self.generators, polynomial.degrees()) if degree > 0)
        return {symbol for generator in used for symbol in generator.free_symbols}

    def vanishes(self, polynomial: Polynomial) -> bool:
        """Whether the value is zero for all values of the symbols, given what the other generators stand for."""
        polynomial = self.reduced(polynomial)
        if polynomial.is_zero() or not any(polynomial.degrees()[: len(self.atoms)]):
            return bool(polynomial.is_zero())
        expression = self.expression(polynomial)
        if not expression.free_symbols:
            return sign(expression) == 0
        with precision(256):
            samples = (ball(expression, point) for point in probes(expression.free_symbols))
            if any(abs(sample) > 0 for sample in samples):
                return False
        message = f"Cannot prove whether {shorten(expression)} is zero. Assume its parameters' signs, or simplify it."
        with limits.deadline(message):
            real = expression.xreplace(real_twins(expression)).replace(sp.sign, lambda u: u / abs(u))
            if not real.has(Enclosed, Cases) and sp.simplify(real) == 0:
                return True
        raise LimitError(message)

    def factors(self, polynomial: Polynomial) -> tuple[sp.Rational, list[tuple[sp.Expr, int]]]:
        """Irreducible, unless functions have such high powers, as in exp(0.123·x), that FLINT could take hours."""
        polynomial = self.reduced(polynomial)
        powers = [degree for degree in polynomial.degrees()[: len(self.atoms)] if degree > 0]
        is_costly = len(powers) > 1 and sum(powers) > _HIGHEST_FACTORED_POWERS
        constant, factors = polynomial.factor_squarefree() if is_costly else polynomial.factor()
        return from_rational(constant), [(self.expression(factor), int(times)) for factor, times in factors]


def vanishes(expression: sp.Expr) -> bool:
    if expression.is_Atom:
        return bool(expression == 0)
    ring = Ring([expression])
    return ring.vanishes(ring.ratio(expression).numerator)


def cancelled(expression: sp.Expr) -> sp.Expr:
    """One cancelled fraction."""
    if expression.is_Atom:
        return expression
    ring = Ring([expression])
    return ring.quotient(ring.ratio(expression))


def tidy(expression: sp.Expr) -> sp.Expr:
    """One cancelled fraction, and plain 0 for any way of writing zero that can be proved."""
    if expression.is_Atom:
        return expression
    ring = Ring([expression])
    ratio = ring.ratio(expression)
    with suppress(LimitError):
        if ring.vanishes(ratio.numerator):
            return sp.S.Zero
    return ring.quotient(ratio)


def rationalised(expression: sp.Expr) -> sp.Expr:
    """As `tidy`, and without square roots in the denominator, so that repeated arithmetic stays short."""
    if (expression := tidy(expression)).is_Atom:
        return expression
    ring = Ring([expression])
    ratio = ring.ratio(expression)
    for atom in ring.atoms:
        if _is_root(atom) and atom.exp.q == 2 and ratio.denominator.degrees()[ring.index(atom)] > 0:
            images = (-g if other == atom else g for g, other in zip(ring.context.gens(), ring.generators))
            conjugate = ratio.denominator.compose(*images)
            if not ring.vanishes(conjugate):
                ratio = Ratio.of(ring.reduced(ratio.numerator * conjugate), ring.reduced(ratio.denominator * conjugate))
    return ring.quotient(ratio)


def is_constant(expression: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """True only if cancelling removes the variables."""
    if expression.free_symbols.isdisjoint(variables):
        return True
    here, there = probes(expression.free_symbols, 2)
    there = here | {symbol: value for symbol, value in there.items() if symbol in variables}
    with precision(128):  # Two values that differ spare the algebra, which can be long.
        if abs(ball(expression, here) - ball(expression, there)) > 0:
            return False
    return bool(tidy(expression).free_symbols.isdisjoint(variables))


def factors_of(expression: sp.Expr) -> tuple[sp.Rational, list[tuple[sp.Expr, int]]]:
    """A number, and irreducible factors with their powers, which are negative in the denominator."""
    ring = Ring([expression])
    ratio = ring.ratio(expression)
    (top, numerator) = ring.factors(ratio.numerator)
    (bottom, denominator) = ring.factors(ratio.denominator)
    return top / bottom, [*numerator, *((factor, -times) for factor, times in denominator)]


def factors_in(expression: sp.Expr, symbols: set[sp.Symbol]) -> dict[sp.Expr, int]:
    """Those of its numerator that are in `symbols` alone, with their powers."""
    factors = [] if expression.free_symbols.isdisjoint(symbols) else factors_of(expression)[1]
    return {f: times for f, times in factors if times > 0 and f.free_symbols and f.free_symbols <= symbols}


def without_factors(expression: sp.Expr, symbols: set[sp.Symbol]) -> sp.Expr:
    """Divided by its factors that are in `symbols` alone, and otherwise in the same form where that can be kept."""
    if not (divisors := factors_in(expression, symbols)):
        return expression if expression.free_symbols.isdisjoint(symbols) else collected(expression, symbols)
    divisor = sp.Mul(*(factor**times for factor, times in divisors.items()))
    parts = [(cancelled(weight / divisor), rest) for rest, weight in _weights(expression, symbols).items()]
    if any(p.exp.is_negative and p.base in divisors for weight, _ in parts for p in weight.atoms(sp.Pow)):
        return cancelled(expression / divisor)
    return sp.Add(*(weight * rest for weight, rest in parts))


def collected(expression: sp.Expr, symbols: set[sp.Symbol]) -> sp.Expr:
    """Like terms brought together, with weights in `symbols`, and nothing else multiplied out."""
    return sp.Add(*(cancelled(weight) * rest for rest, weight in _weights(expression, symbols).items()))


def _weights(expression: sp.Expr, symbols: set[sp.Symbol]) -> dict[sp.Expr, sp.Expr]:
    found: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expression):
        factors = sp.Mul.make_args(term)
        weight, rest = (
            sp.Mul(*(f for f in factors if (f.free_symbols <= symbols) is wanted)) for wanted in (True, False)
        )
        for part, share in _weights(rest, symbols).items() if rest.is_Add else [(rest, sp.S.One)]:
            found[part] = found.get(part, sp.S.Zero) + weight * share
    return found


def unspread(factors: Sequence[sp.Expr]) -> sp.Expr:
    """The product, without SymPy's habit of multiplying a number into a lone sum."""
    number = sp.Mul(*(f for f in factors if f.is_Rational))
    rest = sp.Mul(*(f for f in factors if not f.is_Rational))
    return sp.Mul(number, rest, evaluate=False) if rest.is_Add and abs(number) not in (0, 1) else number * rest


def probes(symbols: Iterable[sp.Symbol], count: int = 18) -> Iterator[dict[sp.Symbol, sp.Rational]]:
    """Arbitrary but repeatable rational points; the first few are positive, and of several sizes."""
    generator = random.Random(0)
    ordered = sorted(symbols, key=str)
    for attempt in range(count):
        scale = (1009, 1009, 3001, 101)[attempt % 4]
        yield {s: sp.Rational(generator.randint(1 if attempt < 8 else -3000, 3000), scale) for s in ordered}


def _as_power(expression: sp.Expr) -> tuple[sp.Expr, int]:
    base, exponent = decompose_power(expression)
    return (base, int(exponent)) if abs(exponent) <= 2 * limits.DEGREE or expression.exp.is_Integer else (expression, 1)


def _is_root(generator: sp.Expr) -> bool:
    return bool(generator.is_Pow and generator.exp.is_Rational and generator.exp.p == 1 and generator.exp.q <= 16)


def _depth(expression: sp.Expr) -> int:
    return 1 + max(map(_depth, expression.args), default=0)


def _generators(expression: sp.Expr) -> Iterator[sp.Expr]:
    if expression.is_Add or expression.is_Mul:
        for part in expression.args:
            yield from _generators(part)
    elif expression.is_Symbol:
        yield expression
    elif not expression.is_Rational:
        base, exponent = _as_power(expression)
        if exponent != 1:
            yield from _generators(base)
            return
        yield expression
        if _is_root(expression):
            yield from _generators(expression.base)
