"""What sets a round's inputs from outside, and the deterministic map that a run then follows."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import sympy as sp

from triadyn_core.json_types import JsonObject
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.model.distributions import chosen_by
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.schedule import PHASE, Schedule, phases_of
from triadyn_symbolic.model.step_map import Slot, StepMap
from triadyn_symbolic.typed.notation import source

STREAM = sp.Symbol("_stream")
"""The parameter that selects a run's random numbers."""
DRAWN = sp.Symbol("_drawn")


@dataclass(frozen=True)
class Drivers:
    """It is false if there are none."""

    noise: Noise = field(default_factory=Noise)
    schedule: Schedule = field(default_factory=dict)
    formulas: Binding = field(default_factory=dict)
    """Some of the scheduled quantities again, in terms of the phase."""

    def __bool__(self) -> bool:
        return bool(self.noise or self.schedule)

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset((*self.noise.symbols, *self.schedule))

    @property
    def constants(self) -> tuple[sp.Expr, ...]:
        return (*self.noise.constants, *(value for values in self.schedule.values() for value in values))

    @cached_property
    def phases(self) -> list[Binding]:
        return phases_of(self.schedule)

    @property
    def typical(self) -> Binding:
        """Values that the inputs can take. Whatever rests in every round rests at these."""
        drawn = {symbol: value for part in self.noise.parts for symbol, value in part.typical.items()}
        fullest = min(self.phases, key=lambda phase: list(phase.values()).count(0))
        return drawn | {symbol: substitute(value, drawn) for symbol, value in fullest.items()}

    def description(self) -> JsonObject:
        schedule = {symbol.name: list(map(source, values)) for symbol, values in self.schedule.items()}
        return {key: value for key, value in (("noise", self.noise.description()), ("schedule", schedule)) if value}

    def running(self, single: StepMap) -> StepMap:
        """With counters in the state, so that a run is the same on every engine and however it is cut up."""
        period = len(self.phases)
        counters: Binding = {}
        assignments: list[tuple[sp.Symbol, sp.Expr]] = []
        numbers = count()
        places = ((STREAM, DRAWN + number) for number in numbers)
        for part in self.noise.within([*single.expressions, *self.constants]).parts:
            assignments += part.drawn(places)
        if assignments:
            counters[DRAWN] = DRAWN + next(numbers)
        if period > 1:
            counters[PHASE] = Cases(period - 1 - PHASE, PHASE + 1, 0)
        assignments += self.formulas.items()
        for symbol in (symbol for symbol in self.schedule if symbol not in self.formulas):
            tests = [PHASE - turn for turn in range(period - 1)]
            assignments += chosen_by(symbol, tests, [phase[symbol] for phase in self.phases])
        means = {symbol: self.noise.mean(symbol) for symbol in self.noise.within(single.rest).symbols}
        first = {symbol: self.noise.mean(value) for symbol, value in self.phases[0].items()}
        return StepMap(
            (*single.slots, *(Slot(counter, single.variables[0], memory="counter") for counter in counters)),
            (*assignments, *single.assignments),
            (*single.outputs, *counters.values()),
            (*(substitute(value, means | first) for value in single.rest), *[sp.S.Zero] * len(counters)),
            inputs=frozenset((*counters, *(symbol for symbol, _ in assignments))),
        )
