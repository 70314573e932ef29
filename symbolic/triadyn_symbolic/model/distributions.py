"""The laws of random quantities: their outcomes, their moments, and how a run draws them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, permutations
from math import comb, factorial, prod
from operator import add, mul
from typing import Literal, Self

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.tape import Value
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.typed.notation import source

Outcome = tuple[sp.Expr, Binding]
"""A probability, and the value of each quantity."""
Lift = Callable[[sp.Expr], Value]
"""Takes an expression into the arithmetic in which a moment is wanted."""
Assignments = Iterator[tuple[sp.Symbol, sp.Expr]]
Places = Iterator[tuple[sp.Expr, sp.Expr]]
"""Streams of random numbers, each with the place of an entry that is not yet used."""


class draw(sp.Function):  # type: ignore[misc]
    """draw(stream, n) is entry n of a stream of numbers that are uniform between 0 and 1."""

    nargs = 2
    is_number = False


class draw_normal(draw):
    """A standard normal number from that entry."""


@dataclass(frozen=True)
class Distribution(ABC):
    symbols: tuple[sp.Symbol, ...]
    """The quantities, which are drawn together."""

    @property
    def count(self) -> int | None:
        """How many outcomes there are, if they can be listed."""
        return None

    @property
    def constants(self) -> tuple[sp.Expr, ...]:
        return ()

    @property
    def guards(self) -> tuple[Guard, ...]:
        return ()

    @property
    @abstractmethod
    def typical(self) -> Binding:
        """Values that it can take, not 0 if that can be helped."""

    def given(self, binding: Binding) -> Self:
        return self

    def renamed(self, suffix: str) -> Self:
        """An independent copy. No user's name starts with an underscore."""
        return replace(self, symbols=tuple(sp.Symbol(f"_{s.name.lstrip('_')}{suffix}") for s in self.symbols))

    def outcomes(self) -> Iterator[Outcome]:
        raise NotImplementedError

    def moment(self, powers: Sequence[int], lift: Lift) -> Value:
        """The expected product of these powers of the quantities."""
        terms = (
            reduce(mul, (lift(values[s]) ** k for s, k in zip(self.symbols, powers) if k), lift(probability))
            for probability, values in self.outcomes()
        )
        return reduce(add, terms)

    @abstractmethod
    def drawn(self, places: Places) -> Assignments:
        """A program that ends with every quantity set, from numbers at these places."""

    def description(self) -> object:
        raise NotImplementedError

    def _private(self, purpose: object) -> sp.Symbol:
        return sp.Symbol(f"_{self.symbols[0]}:{purpose}")


@dataclass(frozen=True)
class Finite(Distribution):
    values: tuple[tuple[sp.Expr, ...], ...]
    """A row for each outcome."""
    probabilities: tuple[sp.Expr, ...]

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def constants(self) -> tuple[sp.Expr, ...]:
        return (*(value for row in self.values for value in row), *self.probabilities)

    @property
    def guards(self) -> tuple[Guard, ...]:
        return tuple(Guard(p, "nonnegative", "a probability below 0") for p in self.probabilities if p.free_symbols)

    @property
    def typical(self) -> Binding:
        return dict(zip(self.symbols, min(self.values, key=lambda row: row.count(0))))

    def given(self, binding: Binding) -> Self:
        rows = [(substitute(p, binding), row) for p, row in zip(self.probabilities, self.values)]
        values = tuple(tuple(substitute(value, binding) for value in row) for p, row in rows if p != 0)
        return replace(self, values=values, probabilities=tuple(p for p, _ in rows if p != 0))

    def outcomes(self) -> Iterator[Outcome]:
        return ((p, dict(zip(self.symbols, row))) for p, row in zip(self.probabilities, self.values))

    def drawn(self, places: Places) -> Assignments:
        yield (uniform := self._private("uniform")), draw(*next(places))
        tests = [uniform - below for below in accumulate(self.probabilities[:-1])]
        for symbol, column in zip(self.symbols, zip(*self.values)):
            yield from chosen_by(symbol, tests, column)

    def description(self) -> object:
        rows = [list(map(source, row)) if len(row) > 1 else source(row[0]) for row in self.values]
        if len(set(self.probabilities)) == 1:
            return rows
        return {"values": rows, "probabilities": list(map(source, self.probabilities))}


def chosen_by(symbol: sp.Symbol, tests: Sequence[sp.Expr], values: Sequence[sp.Expr]) -> Assignments:
    """Sets the symbol to the value after the last test that is positive."""
    found = values[0]
    for place, (test, before, value) in enumerate(zip(tests, values, values[1:])):
        if value != before:
            yield (name := sp.Symbol(f"_{symbol}:{place}")), Cases(test, value, found)
            found = name
    yield symbol, found


@dataclass(frozen=True)
class Continuous(Distribution):
    mean: sp.Expr
    variance: sp.Expr
    law: Literal["normal", "uniform"] | None
    """None if nothing else is known of it."""

    @property
    def constants(self) -> tuple[sp.Expr, ...]:
        return self.mean, self.variance

    @property
    def guards(self) -> tuple[Guard, ...]:
        real = {symbol: sp.Dummy(real=True) for symbol in self.variance.free_symbols}
        is_sure = self.variance.xreplace(real).is_nonnegative
        return () if is_sure else (Guard(self.variance, "nonnegative", "a variance below 0"),)

    @property
    def typical(self) -> Binding:
        return {self.symbols[0]: self.mean + self.variance / (2 + 2 * self.variance**2)}

    def given(self, binding: Binding) -> Self:
        return replace(self, mean=substitute(self.mean, binding), variance=substitute(self.variance, binding))

    def moment(self, powers: Sequence[int], lift: Lift) -> Value:
        (power,) = powers
        if self.law is None and power > 2 and self.variance != 0:
            raise self._needs_a_law("The answer depends on higher moments of")
        terms = (
            reduce(
                mul,
                [lift(self.mean)] * (power - 2 * pairs) + [lift(self.variance)] * pairs,
                lift(comb(power, 2 * pairs) * self._standard_moment(2 * pairs)),
            )
            for pairs in range(power // 2 + 1)
        )
        return reduce(add, terms)

    def _standard_moment(self, power: int) -> sp.Expr:
        if self.law == "uniform":
            return sp.Rational(3 ** (power // 2), power + 1)
        return sp.Integer(prod(range(1, power, 2)))

    def _needs_a_law(self, reason: str) -> InputError:
        name = self.symbols[0].name.lstrip("_").partition(".")[0]
        return InputError(
            f'{reason} {name}, of which only the mean and the variance are known. Add "distribution": "normal" or '
            '"uniform", or list its values.'
        )

    def drawn(self, places: Places) -> Assignments:
        if self.law is None:
            raise self._needs_a_law("A run must draw")
        standard = draw_normal(*next(places)) if self.law == "normal" else sp.sqrt(3) * (2 * draw(*next(places)) - 1)
        yield (unit := self._private("standard")), standard
        yield self.symbols[0], self.mean + sp.sqrt(self.variance) * unit

    def description(self) -> object:
        law = {"distribution": self.law} if self.law else {}
        return law | {"mean": source(self.mean), "variance": source(self.variance)}


@dataclass(frozen=True)
class Shuffle(Distribution):
    """A random order. It has a quantity for each place and each player, positive if the player has that place."""

    players: int

    @property
    def count(self) -> int:
        return factorial(self.players)

    @property
    def typical(self) -> Binding:
        return next(self.outcomes())[1]

    def outcomes(self) -> Iterator[Outcome]:
        for order in permutations(range(self.players)):
            values = (sp.Integer(player == mover) for mover in order for player in range(self.players))
            yield sp.Rational(1, self.count), dict(zip(self.symbols, values))

    def drawn(self, places: Places) -> Assignments:
        """The players move in the order of their lots."""
        lots = [self._private(f"lot{player}") for player in range(self.players)]
        yield from ((lot, draw(*next(places))) for lot in lots)
        for player, own in enumerate(lots):
            earlier = [Cases(own - other, 1, 0) for other in lots[:player]]
            later = [Cases(other - own, 0, 1) for other in lots[player + 1 :]]
            yield (rank := self._private(f"rank{player}")), sp.Add(*earlier, *later)
            for place in range(self.players):
                yield self.symbols[place * self.players + player], 1 - (rank - place) ** 2
