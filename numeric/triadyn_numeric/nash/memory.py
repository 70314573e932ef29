"""Parallel Nash Memory: solve the game among the strategies found so far, look for better ones, and repeat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple, Protocol

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.display import Tabular
from triadyn_core.errors import InputError, shorten
from triadyn_numeric.nash.matrix_game import solve_matrix_game
from triadyn_numeric.support.arguments import real, whole

_STANDARD_ERRORS = 2
Strategy = Any
"""Whatever the game's payoff takes. The memory only keeps it."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Strategies and their probabilities. Iterating gives (strategy, weight) for those that are played."""

    strategies: Sequence[Strategy]
    weights: Floats
    idle: Floats
    """For how many iterations each has gone unplayed."""

    def __iter__(self) -> Iterator[tuple[Strategy, float]]:
        return ((strategy, float(weight)) for strategy, weight in zip(self.strategies, self.weights) if weight > 0)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.weights))

    def __repr__(self) -> str:
        return shorten(", ".join(f"{shorten(strategy, 20)} at {weight:.4g}" for strategy, weight in self), 200)


@dataclass(frozen=True, eq=False, repr=False)
class NashMemory(Tabular):
    """Two mixtures, which are an equilibrium among the strategies kept.

    Attributes:
        maximizer: Iterating gives (strategy, weight) for each strategy that it plays.
        minimizer: Likewise.
        payoffs: The maximizer's, among the strategies kept. Their `value` is that of the two mixtures.
        gains: For each iteration, what the two players together would gain by switching to their responses.
        errors: The standard error of each gain.
        ended_by: "equilibrium" if the responses could not beat these mixtures, and "budget" if the iterations ran out.
            It is "weak responses" if one player's did worse than a strategy that it held, which proves nothing.
        shortfalls: For each iteration, by how much each player's response did worse than what it held.

    >>> list(td.nash_memory(lambda a, b: a - b, lambda _: 1, lambda _: 1, start=(0, 0)).maximizer)
    [(1, 1.0)]
    """

    maximizer: Mixture
    minimizer: Mixture
    payoffs: Floats
    gains: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()
    ended_by: str = "budget"
    shortfalls: tuple[tuple[float, float], ...] = ()

    @property
    def value(self) -> float:
        return float(self.maximizer.weights @ self.payoffs @ self.minimizer.weights)

    def table(self) -> list[list[str]]:
        rows = {"ended by": self.ended_by, "iterations": len(self.gains), "value": f"{self.value:.6g}"}
        rows |= {"maximizer": self.maximizer, "minimizer": self.minimizer}
        return [["", ""], *([name, str(value)] for name, value in rows.items())]


class Challenge(NamedTuple):
    """New strategies for each player, and what the best responses among them gain."""

    maximizer: Sequence[Strategy]
    minimizer: Sequence[Strategy]
    gain: float
    error: float
    shortfalls: tuple[float, float] = (0, 0)


def total_gain(highest: float, value: float, lowest: float) -> float:
    """From the two responses' payoffs. A poor response counts as 0, so that it cannot hide the other's gain."""
    return max(highest - value, 0) + max(value - lowest, 0)


class ZeroSumGame(Protocol):
    def payoffs(self, maximizer: Sequence[Strategy], minimizer: Sequence[Strategy]) -> Floats: ...

    def challenge(self, memory: NashMemory) -> Challenge: ...


def opening(game: ZeroSumGame, maximizer: object, minimizer: object) -> NashMemory:
    first, second = (Mixture([strategy], np.ones(1), np.zeros(1)) for strategy in (maximizer, minimizer))
    return NashMemory(first, second, game.payoffs([maximizer], [minimizer]))


def iterate(
    game: ZeroSumGame, memory: NashMemory, tolerance: float, patience: int, most_idle: float = inf
) -> NashMemory:
    """One iteration. The minimizer forgets a strategy that goes unplayed for more than `most_idle` iterations.

    Bounded responses can fail by chance, so an equilibrium needs `patience` gains in a row that sampling noise and
    `tolerance` explain.
    """
    challenge = game.challenge(memory)
    memory = replace(memory, gains=(*memory.gains, challenge.gain), errors=(*memory.errors, challenge.error))
    memory = replace(memory, shortfalls=(*memory.shortfalls, challenge.shortfalls))
    explained = np.array(memory.gains) <= tolerance + _STANDARD_ERRORS * np.array(memory.errors)
    if explained[-patience:].sum() == patience:
        is_weak = np.min(memory.shortfalls[-patience:], axis=0).max() > tolerance + _STANDARD_ERRORS * challenge.error
        return replace(memory, ended_by="weak responses" if is_weak else "equilibrium")
    rows = [*memory.maximizer.strategies, *challenge.maximizer]
    columns = [*memory.minimizer.strategies, *challenge.minimizer]
    payoffs = np.vstack([memory.payoffs, game.payoffs(challenge.maximizer, memory.minimizer.strategies)])
    payoffs = np.hstack([payoffs, game.payoffs(rows, challenge.minimizer)])
    solution = solve_matrix_game(payoffs, (tolerance + challenge.error) / 1000)
    maximizer = _aged(memory.maximizer, rows, solution.rows)
    minimizer = _aged(memory.minimizer, columns, solution.columns)
    kept = np.flatnonzero(minimizer.idle <= most_idle)
    minimizer = Mixture([columns[index] for index in kept], minimizer.weights[kept], minimizer.idle[kept])
    return replace(memory, maximizer=maximizer, minimizer=minimizer, payoffs=payoffs[:, kept])


def _aged(before: Mixture, strategies: list[object], weights: Floats) -> Mixture:
    idle = np.pad(before.idle, (0, len(strategies) - len(before.idle)))
    return Mixture(strategies, weights, np.where(weights > 0, 0.0, idle + 1))


@dataclass(frozen=True)
class _GivenGame:
    payoff: Callable[..., float]
    maximize: Callable[[Mixture], object]
    minimize: Callable[[Mixture], object]
    error: float

    def payoffs(self, maximizer: Sequence[Strategy], minimizer: Sequence[Strategy]) -> Floats:
        return np.array([[real(self.payoff(a, b), "Each payoff") for b in minimizer] for a in maximizer])

    def challenge(self, memory: NashMemory) -> Challenge:
        up = self.maximize(memory.minimizer)
        down = self.minimize(memory.maximizer)
        highest = sum(weight * self.payoffs([up], [other]).item() for other, weight in memory.minimizer)
        lowest = sum(weight * self.payoffs([other], [down]).item() for other, weight in memory.maximizer)
        shortfalls = memory.value - highest, lowest - memory.value
        return Challenge([up], [down], total_gain(highest, memory.value, lowest), self.error, shortfalls)


def nash_memory(
    payoff: Callable[..., float],
    maximize: Callable[[Mixture], object],
    minimize: Callable[[Mixture], object],
    start: tuple[object, object],
    *,
    iterations: int = 200,
    tolerance: float | None = None,
    error: float = 0.0,
    patience: int = 1,
) -> NashMemory:
    """A mixed equilibrium of a zero-sum game, by Parallel Nash Memory.

    Each iteration adds both players' responses to their memories, and solves the matrix game among those.

    Args:
        payoff: `payoff(a, b)` goes to the player of `a`.
        maximize: Takes the minimizer's mixture, and returns the best strategy that it can find.
        minimize: Likewise, for the other player.
        start: A strategy for each.
        iterations: The most to run.
        tolerance: The gain that counts as none; by default a millionth of the range of the payoffs played. With exact
            responses, a run that ends by equilibrium is that near to a Nash equilibrium.
        error: For sampled payoffs, the standard error of a gain.
        patience: For responses that can fail, how many must fail in a row.

    Returns:
        The two mixtures, and why the run ended.

    >>> def best(sign):
    ...     return lambda others: max((0, 1), key=lambda a: sign * sum(w * (a == b) for b, w in others))
    >>> td.nash_memory(lambda a, b: float(a == b), best(1), best(-1), start=(0, 0)).value
    0.5
    """
    if not all(map(callable, (payoff, maximize, minimize))) or not isinstance(start, tuple | list) or len(start) != 2:
        raise InputError("Give three functions, and then a pair: a first strategy for the maximizer and the minimizer.")
    iterations = whole(iterations, "iterations")
    patience = whole(patience, "patience", 1)
    given = None if tolerance is None else real(tolerance, "tolerance", 0)
    game = _GivenGame(payoff, maximize, minimize, real(error, "error", 0))
    memory = opening(game, *start)
    while memory.ended_by == "budget" and len(memory.gains) < iterations:
        played = memory.payoffs[np.ix_(memory.maximizer.weights > 0, memory.minimizer.weights > 0)]
        default = 1e-6 * np.ptp(played) + 8 * np.spacing(abs(played).max())
        memory = iterate(game, memory, default if given is None else given, patience)
    return memory
