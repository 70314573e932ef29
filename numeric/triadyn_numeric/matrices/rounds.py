"""The rounds of training on arrays, which differ under a schedule or a random order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from triadyn_core.methods.base import Array, Field, Hyperparameter, Method, Point
from triadyn_core.methods.functions import library_of
from triadyn_core.methods.play import Stages, State, play_round
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.training import Training

_Gates = dict[tuple[int, str], Array]


@dataclass(frozen=True)
class _Choice:
    """Who moves in some stages: a row for each phase of a schedule, or for each equally likely outcome."""

    gates: tuple[tuple[int, str], ...]
    rows: tuple[tuple[bool, ...], ...]
    stream: int | None
    """Which random numbers choose the row, if any do."""


@dataclass(frozen=True)
class Rounds:
    """A round's number may be a Python integer, or an unsigned one that JAX traces."""

    phases: tuple[tuple[tuple[str, Method], ...], ...]
    stages: Stages
    choices: tuple[_Choice, ...]

    @staticmethod
    def of(training: Training, values: Values | None, seed: int, number: Callable[[float], object] = float) -> "Rounds":
        phases = training.drivers.phases
        gates = training.turns.gates
        tables = [[values for _, values in Noise((part,)).outcomes()] for part in training.turns.noise.parts]
        streams: list[int | None] = np.random.default_rng(seed).integers(2**31, size=len(tables)).tolist()
        choices = []
        for rows, stream in [*zip(tables, streams), (phases, None)]:
            if own := {gate: symbol for gate, symbol in gates.items() if symbol in rows[0]}:
                choices.append(
                    _Choice((*own,), tuple(tuple(row[s] == 1 for s in own.values()) for row in rows), stream)
                )
        rules = tuple(tuple(training.rules_at(values, phase, number).items()) for phase in phases)
        return Rounds(rules, training.stages, tuple(choices))

    def rules(self, count: Array = 0) -> dict[str, Method]:
        phase = count % len(self.phases)
        return {own[0][0]: _in_phase([rule for _, rule in own], phase) for own in zip(*self.phases)}

    def played(self, field: Field, state: State, count: Array) -> State:
        gates: _Gates = {}
        for choice in self.choices:
            index = count if choice.stream is None else _hashed(_hashed(count) ^ choice.stream)
            gates |= zip(choice.gates, _entry(choice.rows, index % len(choice.rows)))
        return play_round(_Gated(field, gates) if gates else field, self.rules(count), self.stages, state)


def _entry(table: Sequence[object], index: Array) -> Array:
    return table[index] if isinstance(index, int) else library_of(index).asarray(table)[index]


def _in_phase(values: Sequence[Hyperparameter], phase: Array) -> Hyperparameter:
    first = values[0]
    if all(value == first for value in values):
        return first
    if not isinstance(first, Method):
        return _entry(values, phase)
    return first.with_values(**{k: _in_phase([getattr(v, k) for v in values], phase) for k in first.hyperparameters()})


def _hashed(number: Array) -> Array:
    """Mixes 32 bits."""
    for _ in range(2):
        number = (number ^ (number >> 16)) * 0x45D9F3B
        number = number % 2**32 if isinstance(number, int) else number
    return number ^ (number >> 16)


@dataclass(frozen=True)
class _Gated(Field):
    field: Field
    gates: _Gates
    stage: int = 0

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return self.field.gradient(player, point, of)

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        return self.field.curvature(of, player, along, vector, point)

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        return self.field.solve(operator, right, positive)

    def converged(self, improve: Callable[[Point], Point], start: Point) -> Point:
        return self.field.converged(improve, start)

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return self.field.is_quadratic(player, in_own_variables)

    def in_stage(self, repeat: int, stage: int) -> Field:
        return replace(self, stage=stage)

    def if_moving(self, player: str, new: Array, old: Array) -> Array:
        gate = self.gates.get((self.stage, player), True)
        return (new if gate else old) if isinstance(gate, bool) else library_of(gate).where(gate, new, old)
