"""Periodic orbits, as the equilibria of several rounds taken as one."""

from numbers import Integral

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_symbolic.algebra.stability_region import Disc
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.domains import BETTER
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.repetition import repeated, with_memory_as_variables, written_out
from triadyn_symbolic.model.system import System, check_whole_step
from triadyn_symbolic.typed.scope import Scope


class Cycle(System):
    """Its equilibria are the orbits of least period `rounds`, one for each, and its step is that many rounds.

    On a cycle the memory does not follow from the positions, so it is among the variables.
    """

    def __init__(
        self, system: System, rounds: int, equilibrium: Values | None = None, near: Values | None = None
    ) -> None:
        _check(system, rounds)
        self.system = system
        self.rounds = int(rounds)
        single = system.step_map
        whole = with_memory_as_variables(single, system.parameters)
        variables = whole.variables
        try:
            states, written = written_out(whole, [{}] * min(self.rounds, limits.STATE + 1))
        except LimitError:
            raise LimitError(
                f"{rounds} rounds are too long to write out. A sweep finds longer cycles, as its period."
            ) from None
        self.step_map = repeated(whole, [{}] * self.rounds)
        self.memory_at_rest = single.rest
        self.hyperparameters = tuple(map(sp.Symbol, system.parameters))
        self.groups = system.groups
        self.no_linearisation = system.no_linearisation
        self.scope = Scope([variable.name for variable in variables], system.scope.definitions)
        self.rest_equations = tuple(variable - last for variable, last in zip(variables, states[-1]))
        self.images = tuple(states[1:-1])
        places = [dict(zip(single.variables, state)) for state in states[:-1]]
        # A recurrence with delays has its sources only as they are at rest.
        own = system.sources if system.step_sizes or single.state == single.variables else ()
        self.sources = (*states[-1], *written, *(substitute(source, place) for place in places for source in own))
        self.requirements = tuple(
            guard.given(place) for place in places for guard in system.requirements if guard.problem != BETTER
        )
        super().__init__(equilibrium, sp.And(*(system.assumption.xreplace(place) for place in places)), near)

    def spelled_out(self, given: object, default: bool = False) -> object:
        return self.system.spelled_out(given, default)

    def description(self) -> JsonObject:
        choices = ("equilibrium", "near")
        single = {key: value for key, value in self.system.description().items() if key not in choices}
        own = {key: value for key, value in self._choice_described().items() if key in choices}
        return single | {"cycle": self.rounds} | own

    def __repr__(self) -> str:
        return f"{self.system}.cycle({self.rounds})"


def _check(system: System, rounds: int) -> None:
    check_whole_step(system)
    if not isinstance(rounds, Integral) or rounds < 1:
        raise InputError(f"The period of a cycle must be a whole number from 1 up, not {shorten(rounds)}.")
    if system.drivers:
        raise InputError("Noise and schedules leave no cycles of their own to list. A sweep shows the periods of runs.")
    if system.step_map.region != Disc():
        raise InputError("Only Dynamics and a Recurrence have cycles of whole rounds. Take those of one of them.")
