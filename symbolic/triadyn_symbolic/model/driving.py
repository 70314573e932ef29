"""Puts a system under noise and schedules. A period of the schedule becomes one step."""

from copy import copy
from dataclasses import replace

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, unknown
from triadyn_symbolic.algebra.ring import factors_in, without_factors
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.domains import BETTER
from triadyn_symbolic.model.drivers import Drivers
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.repetition import repeated, with_memory_as_variables, written_out
from triadyn_symbolic.model.system import System, once_per_system
from triadyn_symbolic.typed.scope import Scope


def drive(system: System, drivers: Drivers) -> None:
    """While it is being built, once it has the formulas of one round."""
    if not drivers:
        return
    _check(system, drivers)
    noise = drivers.noise
    system.drivers = drivers
    system.step_map = replace(system.step_map, inputs=frozenset(noise.symbols))
    # A schedule's factor of a whole move does not change where it rests.
    equations = tuple(
        without_factors(e, set(drivers.schedule)) if e.has(*drivers.schedule) else e for e in system.rest_equations
    )
    factors = system.move_factors
    system.step_map = replace(system.step_map, inputs=drivers.symbols)
    system.single = copy(system)
    system.single.derived = {}
    system.requirements += tuple(guard for part in noise.parts for guard in part.guards)
    system.noise = noise
    if not drivers.schedule:
        return
    samples = [noise, *(noise.renamed(f".round{turn + 1}") for turn in range(1, len(drivers.phases)))]
    phases = [_with_sample(phase, noise, sample) for phase, sample in zip(drivers.phases, samples)]
    system.noise = sum(samples, Noise())
    system.hyperparameters = _in_each(system.hyperparameters, phases)
    try:
        with limits.deadline(""):
            if sp.Tuple(*equations).has(*drivers.schedule):
                _force(system, phases)
            else:
                system.rest_equations = equations
                system.move_factors = tuple(sp.Add(*(f**2 for f in _in_each((own,), phases))) for own in factors)
                _repeat(system, phases)
    except LimitError:
        system.no_analysis = f"A period of {len(phases)} rounds is too long to write out. Simulate it, or sweep."
    system.step_map = replace(system.step_map, inputs=drivers.symbols.union(system.noise.symbols))


def _check(system: System, drivers: Drivers) -> None:
    variables = system.step_map.variables
    used = sp.Tuple(*system.sources, *system.hyperparameters, *drivers.constants).free_symbols
    known = {symbol.name for symbol in used.union(system.step_map.parameters).difference(variables)}
    known |= {name[1:].partition(".")[0] for name in known if name.startswith("_")} & set(map(str, drivers.symbols))
    for symbol in sorted(drivers.symbols, key=str):
        if symbol in variables:
            raise InputError(
                f"'{symbol}' is a variable. Give the noise or the schedule a name of its own in the model."
            )
        if symbol.name not in known and not symbol.name.startswith("_"):
            names = sorted(name for name in known if not name.startswith("_"))
            raise unknown(f"name in the {'schedule' if symbol in drivers.schedule else 'noise'}:", symbol.name, names)
        if symbol in drivers.schedule and symbol in drivers.noise.symbols:
            raise InputError(f"'{symbol}' is in both the noise and the schedule. Keep one.")
    if clash := sp.Tuple(*drivers.constants).free_symbols.intersection((*variables, *drivers.schedule)):
        raise InputError(
            f"A schedule or a distribution cannot depend on {min(map(str, clash))}, which changes each round. "
            "Write it in other names."
        )


def _with_sample(phase: Binding, noise: Noise, sample: Noise) -> Binding:
    names = dict(zip(noise.symbols, sample.symbols))
    return names | {symbol: value.xreplace(names) for symbol, value in phase.items()}


def _in_each(expressions: tuple[sp.Expr, ...], phases: list[Binding]) -> tuple[sp.Expr, ...]:
    return tuple(dict.fromkeys(substitute(expression, phase) for phase in phases for expression in expressions))


def _repeat(system: System, phases: list[Binding]) -> None:
    """Every round has the same equilibria."""
    if len(phases) > limits.STATE:
        raise LimitError
    system.step_map = repeated(system.step_map, phases)
    first = tuple(substitute(source, phases[0]) for source in system.sources)
    system.sources = (*first, *(source for source in _in_each(system.sources, phases) if source not in first))
    system.requirements = tuple(dict.fromkeys(guard.given(phase) for phase in phases for guard in system.requirements))
    system.step_sizes = _in_each(system.step_sizes, phases)


def _force(system: System, phases: list[Binding]) -> None:
    """The equilibria are then the states that a whole period brings back."""
    single = system.step_map
    names = sp.Tuple(*system.sources, *single.parameters, *system.drivers.constants).free_symbols
    whole = with_memory_as_variables(single, [s.name for s in names.difference(single.variables)])
    states, written = written_out(whole, phases)
    places = [dict(zip(single.variables, state)) | phase for state, phase in zip(states, phases)]
    # A recurrence with delays has its sources only as they are at rest.
    own = system.sources if system.step_sizes or single.state == single.variables else ()
    system.step_map = repeated(whole, phases)
    system.scope = Scope([variable.name for variable in whole.variables], system.scope.definitions)
    system.memory_at_rest = tuple(substitute(value, phases[0]) for value in single.rest)
    system.sources = (*states[-1], *written, *(substitute(source, place) for place in places for source in own))
    system.requirements = tuple(
        guard.given(place) for place in places for guard in system.requirements if guard.problem != BETTER
    )
    system.no_analysis = system.no_analysis or system.no_simulation
    moves = [variable - last for variable, last in zip(whole.variables, states[-1])]
    steps = set(system.step_map.parameters).difference(system.noise.symbols)
    system.rest_equations = tuple(without_factors(move, steps) for move in moves)
    system.move_factors = tuple({factor: 0 for move in moves for factor in factors_in(move, steps)})
    system.step_sizes = ()


@once_per_system
def steady_round(system: System) -> System:
    """One round with the inputs held at typical values. It rests wherever all the rounds do."""
    assert system.single is not None
    values = system.drivers.typical
    steady = copy(system.single)
    steady.drivers = Drivers()
    steady.step_map = repeated(steady.step_map, [values])
    for name in ("rest_equations", "sources", "hyperparameters", "step_sizes", "move_factors"):
        setattr(steady, name, tuple(substitute(expression, values) for expression in getattr(steady, name)))
    steady.requirements = tuple(guard.given(values) for guard in steady.requirements)
    System.__init__(steady, None, None, None)
    steady.parameters = system.parameters
    steady.groups = system.groups
    return steady
