"""The random quantities of a system, as users give them, and expectations over them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, shorten, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard, guards
from triadyn_symbolic.algebra.ring import tidy
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.distributions import Continuous, Distribution, Finite, Outcome
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.typed.reader import read

GivenNoise = Mapping[str, object] | Mapping[tuple[str, ...], object] | None
_LAWS = ("normal", "uniform")
_CONTINUOUS_KEYS = ("distribution", "mean", "variance")
_FINITE_KEYS = ("values", "probabilities")
_ROUNDED_SUM = 1e-9


@dataclass(frozen=True)
class Noise:
    """Independent distributions. It is false if there are none."""

    parts: tuple[Distribution, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __add__(self, other: "Noise") -> "Noise":
        return Noise(tuple(dict.fromkeys((*self.parts, *other.parts))))

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for part in self.parts for symbol in part.symbols)

    @property
    def constants(self) -> tuple[sp.Expr, ...]:
        return tuple(dict.fromkeys(constant for part in self.parts for constant in part.constants))

    def given(self, binding: Binding) -> "Noise":
        return Noise(tuple(part.given(binding) for part in self.parts))

    def renamed(self, suffix: str) -> "Noise":
        return Noise(tuple(part.renamed(suffix) for part in self.parts))

    def within(self, expressions: Iterable[sp.Basic]) -> "Noise":
        used = sp.Tuple(*expressions).free_symbols
        return Noise(tuple(part for part in self.parts if not used.isdisjoint(part.symbols)))

    def listed(self, *expressions: sp.Expr) -> "Noise":
        """The parts that these depend on, which must have outcomes to go through."""
        found = self.within(expressions)
        for part in found.parts:
            if part.count is None:
                raise _not_polynomial(part)
        return found

    def split(self, expressions: Sequence[sp.Expr]) -> tuple["Noise", "Noise"]:
        """The parts whose outcomes must be gone through, and those whose moments are enough."""
        used = self.within(expressions).parts
        listed = tuple(part for part in used if not all(e.is_polynomial(*part.symbols) for e in expressions))
        return Noise(listed).listed(*expressions), Noise(tuple(part for part in used if part not in listed))

    def outcomes(self) -> Iterator[Outcome]:
        if (count := prod(part.count or 0 for part in self.parts)) > limits.OUTCOMES:
            raise LimitError(
                f"A step has {count:,} possible outcomes, and the exact analysis takes {limits.OUTCOMES:,}. Use fewer "
                "players or values, or measure the almost-sure rate with sweep."
            )
        for combination in product(*(part.outcomes() for part in self.parts)):
            values = {symbol: value for _, own in combination for symbol, value in own.items()}
            yield sp.Mul(*(probability for probability, _ in combination)), values

    def mean(self, expression: sp.Expr) -> sp.Expr:
        """It keeps the expression's form, which the solvers need."""
        for part in self.within([expression]).parts:
            if expression.is_polynomial(*part.symbols):
                terms = _by_powers(expression, part.symbols)
                expression = sp.Add(*(tidy(part.moment(powers, sp.S)) * weight for powers, weight in terms))
            else:
                outcomes = Noise((part,)).listed(expression).outcomes()
                expression = sp.Add(*(p * substitute(expression, values) for p, values in outcomes))
        return expression

    def instances(self, expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
        """Expressions without noise that are all real and smooth exactly where this one is so for every sample."""
        if not (used := self.within([expression])):
            return [expression]
        delicate = used.listed(*(guard.expression for guard in guards(expression, variables)))
        rest = [part for part in used.parts if part not in delicate.parts]
        found = (substitute(expression, values) for _, values in delicate.outcomes())
        return list(dict.fromkeys(piece for whole in found for piece in _pieces(whole, rest)))

    def each_of(self, guard: Guard) -> list[Guard]:
        """The guard, for every sample."""
        if not self:
            return [guard]
        return [guard.given(values) for _, values in self.listed(guard.expression).outcomes()]

    def description(self) -> JsonObject:
        return {", ".join(map(str, part.symbols)): part.description() for part in self.parts}


def _pieces(expression: sp.Expr, parts: list[Distribution]) -> list[sp.Expr]:
    """The largest subexpressions without these quantities."""
    if not expression.has(*(symbol for part in parts for symbol in part.symbols)):
        return [expression]
    return [piece for argument in expression.args for piece in _pieces(argument, parts)]


def _by_powers(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Iterator[tuple[tuple[int, ...], sp.Expr]]:
    if not symbols:
        yield (), expression
        return
    first, *others = symbols
    power = 0
    while expression != 0:
        for powers, weight in _by_powers(substitute(expression, {first: sp.S.Zero}), others):
            if weight != 0:
                yield (power, *powers), weight
        power += 1
        expression = derivative(expression, first) / power


def _not_polynomial(part: Distribution) -> InputError:
    name = part.symbols[0].name.lstrip("_").partition(".")[0]
    return InputError(
        f"The updates are no polynomial in {name}, so their moments have no closed form. Give {name} a finite list of "
        "values, name the whole random factor instead, or simulate."
    )


def read_noise(given: GivenNoise) -> Noise:
    if given is None:
        return Noise()
    if not isinstance(given, Mapping):
        raise InputError(
            f'The noise must be a dictionary, such as {{"k": [1, 3], "e": "normal"}}, not {shorten(given)}.'
        )
    parts = []
    for key, value in given.items():
        names = list(map(canonical, key if isinstance(key, tuple) else str(key).split(",")))
        try:
            parts.append(_distribution(tuple(map(sp.Symbol, names)), value))
        except InputError as error:
            raise type(error)(f"In the noise {', '.join(names)}: {error}") from None
    noise = Noise(tuple(parts))
    for symbol in noise.symbols:
        if noise.symbols.count(symbol) > 1:
            raise InputError(f"'{symbol}' is given twice in the noise. Keep one.")
        if sp.Tuple(*noise.constants).has(symbol):
            raise InputError(f"A distribution cannot depend on the random {symbol}. Combine them in the model instead.")
    return noise


def _distribution(symbols: tuple[sp.Symbol, ...], given: object) -> Distribution:
    if isinstance(given, str):
        given = _table_of(given)
    if not isinstance(given, Mapping):
        return _finite(symbols, given, None)
    if given.keys() & {*_FINITE_KEYS}:
        _check_keys(given, _FINITE_KEYS)
        return _finite(symbols, given.get("values"), given.get("probabilities"))
    if not given.keys() & {*_CONTINUOUS_KEYS}:
        return _finite(symbols, list(given), list(given.values()))
    _check_keys(given, _CONTINUOUS_KEYS)
    if (law := given.get("distribution")) not in (None, *_LAWS):
        raise unknown("distribution", str(law), _LAWS)
    if len(symbols) > 1:
        raise InputError(
            "Quantities that are drawn together need a list of their joint values, as in [[1, 0], [2, 1]]."
        )
    if law is None and "variance" not in given:
        raise InputError("Give its variance too.")
    variance = read(given.get("variance", 1))
    if variance.is_number and approximate(variance) < 0:
        raise InputError(f"The variance is {variance}. It cannot be negative.")
    return Continuous(symbols, read(given.get("mean", 0)), variance, law)


def _table_of(text: str) -> JsonObject:
    """From `normal`, `normal(mean=m, variance=v)`, `uniform(low, high)` or `mean=m, variance=v`."""
    call = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", text)
    law, inner = (call[1].lower().replace("gaussian", "normal"), call[2] or "") if call else (None, text)
    if law is not None and law not in _LAWS:
        raise unknown("distribution", law, [*_LAWS, "a list of values"])
    arguments = [part.partition("=") for part in re.split(r",(?![^()]*\))", inner) if part.strip()]
    if law == "uniform" and not any(sign for _, sign, _ in arguments):
        if len(arguments) != 2:
            raise InputError("Give its ends, as in uniform(-1, 1).")
        low, high = (read(end) for end, _, _ in arguments)
        return {"distribution": law, "mean": (low + high) / 2, "variance": (high - low) ** 2 / 12}
    if not all(sign for _, sign, _ in arguments):
        raise InputError("Name the numbers, as in normal(mean=1, variance=s^2); or give a list of values.")
    return {"distribution": law} | {name.strip(): value for name, _, value in arguments}


def _check_keys(given: Mapping[str, object], allowed: Sequence[str]) -> None:
    for key in given:
        if key not in allowed:
            raise unknown("key", str(key), allowed)


def _listed(given: object, what: str) -> list[object]:
    if not isinstance(given, list | tuple | range) and not getattr(given, "ndim", 0):
        raise InputError(f"Expected a list of {what}, not {shorten(repr(given))}.")
    return list(given)  # type: ignore[call-overload,no-any-return]


def _finite(symbols: tuple[sp.Symbol, ...], values: object, probabilities: object) -> Finite:
    given = _listed(values, 'values, "normal", or a mean and a variance')
    if not 1 <= len(given) <= limits.OUTCOMES:
        raise LimitError(f"Give from 1 to {limits.OUTCOMES:,} values. For more, give their mean and variance.")
    rows = [tuple(map(read, _listed(row, "joint values") if len(symbols) > 1 else [row])) for row in given]
    if any(len(row) != len(symbols) for row in rows):
        raise InputError(f"Each outcome needs {len(symbols)} values, one for each name.")
    shares = [sp.Rational(1, len(rows))] * len(rows)
    if probabilities is not None:
        shares = list(map(read, _listed(probabilities, "probabilities")))
    if len(shares) != len(rows):
        raise InputError(f"There are {len(shares)} probabilities for {len(rows)} values. Give one for each.")
    total = tidy(sp.Add(*shares))
    if total.free_symbols or abs(approximate(total) - 1) > _ROUNDED_SUM:
        raise InputError(f"The probabilities add up to {shorten(total)}. They must add up to 1.")
    if any(share.is_number and approximate(share) < 0 for share in shares):
        raise InputError("A probability is negative. Correct it.")
    return Finite(symbols, tuple(rows), tuple(share / total for share in shares)).given({})
