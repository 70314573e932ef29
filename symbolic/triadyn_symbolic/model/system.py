"""What `Dynamics`, `Recurrence` and `Flow` have in common, which is all that an analysis needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from functools import cached_property, wraps
from math import isfinite
from typing import Self, TypeVar, cast

import sympy as sp

from triadyn_core.errors import InputError, shorten, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical_keys
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import factors_in, without_factors
from triadyn_symbolic.algebra.stability_region import MomentDisc, StabilityRegion
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.model.domains import Complementarity
from triadyn_symbolic.model.drivers import Drivers
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding, Parameterised, Values
from triadyn_symbolic.model.step_map import StepMap
from triadyn_symbolic.typed.notation import condition_source, source
from triadyn_symbolic.typed.reader import read, read_condition
from triadyn_symbolic.typed.scope import Scope

T = TypeVar("T")
_REMEMBERED = 8


class System(Parameterised, ABC):
    """Dynamics with a choice of equilibrium. The exact analyses need it to have formulas: those listed here."""

    has_formulas = True
    step_map: StepMap
    rest_equations: tuple[sp.Expr, ...]
    """One for each variable; they all vanish exactly at the equilibria."""
    sources: tuple[sp.Expr, ...] = ()
    """The losses or the updates, which must be real at an equilibrium and smooth for a linearisation."""
    requirements: tuple[Guard, ...] = ()
    """Further conditions that must hold there."""
    no_linearisation = ""
    """Why the method has no linearisation; empty if it has one."""
    hyperparameters: tuple[sp.Expr, ...] = ()
    step_sizes: tuple[sp.Expr, ...] = ()
    """Empty if they cannot be told from the model's constants, whose values may enlarge its set of equilibria."""
    move_factors: tuple[sp.Expr, ...] = ()
    """Parameters' factors of a variable's whole move, which `rest_equations` leaves out. At their 0 it never moves."""
    images: tuple[tuple[sp.Expr, ...], ...] = ()
    """For a cycle, the other points of the orbit, in turn."""
    rate: sp.Expr = sp.S.One
    """What the closed forms compare the radius with."""
    scope: Scope
    """The names that assumptions and claims may use, beside the parameters."""
    drivers = Drivers()
    """The noise and the schedules of one round."""
    noise = Noise()
    """That of a whole step, which for a schedule is its period. The formulas above hold its quantities."""
    memory_at_rest: tuple[sp.Expr, ...] = ()
    """If the memory is among the variables: the whole state at rest, in terms of the positions."""
    no_analysis = ""
    """Why the system can only be simulated; empty if there is no such reason."""
    no_simulation = ""
    """Why the step map is right only to first order about an equilibrium; empty if it is exact."""
    complementarity: Complementarity | None = None
    """With bounds or simplices, the equations of rest in a form that can be solved face by face."""
    known_at_rest: Mapping[sp.Symbol, sp.Expr] = {}
    """The values at an equilibrium of a projection's assignments: its results, and its choices of a face."""
    single: "System | None" = None
    """If there are drivers: one round, with their quantities as symbols."""

    def __init__(self, equilibrium: Values | None, assume: object, near: Values | None) -> None:
        self.solved: dict[object, object] = {}
        """What is known of the equilibria at the last few values, whichever of them is analysed."""
        self.variables = tuple(self.scope.variables)
        self._place(equilibrium, near)
        self.assumption = read_condition(assume, self.scope) if assume is not None and assume != "" else sp.true
        known = [*self.parameters, *self.groups, *self.variables]
        for symbol in self.assumption.free_symbols:
            if symbol.name not in known:
                raise unknown("name in the assumptions:", symbol.name, known)
            if symbol.name in self.groups:
                self.assumption = sp.And(*(self.assumption.xreplace({symbol: s}) for s in self.groups[symbol.name]))
        if self.assumption is sp.false:
            raise InputError("The assumptions can never hold. Correct them.")

    def _place(self, equilibrium: Values | None, near: Values | None) -> None:
        if equilibrium is not None and near is not None:
            raise InputError("Give either the exact equilibrium or a point near it, not both.")
        self.derived: dict[object, object] = {}
        self.equilibrium = None if equilibrium is None else self._read_point(equilibrium, is_exact=True)
        self.guess = None if near is None else self._read_point(near, is_exact=False)
        self.parameters = tuple(sorted({symbol.name for symbol in self._symbols()}.difference(self.variables)))

    def _symbols(self) -> Collection[sp.Symbol]:
        others = sp.Tuple(*self.sources, *self.hyperparameters, *(self.equilibrium or {}).values())
        constants = sp.Tuple(*self.drivers.constants).free_symbols
        return {*self.step_map.parameters, *others.free_symbols, *constants} - {
            *self.drivers.symbols,
            *self.noise.symbols,
        }

    def bind(self, values: Values | None, free: Iterable[str] = (), needed: Iterable[sp.Symbol] = ()) -> Binding:
        free = list(free)
        driven = {symbol.name for symbol in self.drivers.symbols}
        for name in driven.intersection([*canonical_keys(values or {}, "values"), *free]) if driven else ():
            raise InputError(f"{name} is set by the noise or the schedule. Leave it out of the values.")
        binding = super().bind(values, free, needed)
        for symbol in self.drivers.symbols.intersection(sp.Tuple(*binding.values()).free_symbols) if driven else ():
            raise InputError(f"A value cannot depend on {symbol}, which changes each round. Put that into the model.")
        return binding

    @property
    def region(self) -> StabilityRegion:
        """Where the roots that are judged must lie."""
        own = self.step_map.region
        return MomentDisc(2 * own.rounds) if self.noise else own

    @property
    def running(self) -> StepMap:
        """What a run iterates: one round at a time."""
        if self.single is None:
            return self.step_map
        if "running" not in self.single.derived:
            self.single.derived["running"] = self.drivers.running(self.single.step_map)
        return cast(StepMap, self.single.derived["running"])

    @property
    def positions(self) -> tuple[str, ...]:
        """The variables that a run starts from and records."""
        return self.variables if self.single is None else tuple(map(str, self.single.step_map.variables))

    @property
    def one_round(self) -> StepMap:
        """With the drivers' quantities as symbols."""
        return (self.single or self).step_map

    def spelled_out(self, given: object, default: bool = False) -> object:
        """A point in any short form that the model allows, by variable."""
        return given

    @property
    def simplices(self) -> list[tuple[str, ...]]:
        """The groups of variables that are probabilities and add up to 1."""
        return []

    def _read_point(self, point: Values, is_exact: bool) -> Binding:
        """A variable that is left out is 0."""
        what = "equilibrium" if is_exact else "point for near"
        given = canonical_keys(cast(Values, self.spelled_out(point, default=True)), what)
        for name in given.keys() - set(self.variables):
            raise unknown(f"variable in the {what}:", name, self.variables)
        found = {variable: read(given.get(variable.name, 0)) for variable in self.step_map.variables}
        for variable, value in found.items():
            if is_exact and value.has(*found):
                raise InputError(
                    f"The equilibrium gives {variable} in terms of the variables. "
                    "For a family of equilibria, use a new name such as r."
                )
            if not is_exact and (value.free_symbols or not isfinite(approximate(value))):
                raise InputError(f"near needs a number for {variable}, not {shorten(value)}. For a formula, use at.")
        # Memory that is left out of a guess is at rest.
        resting = (substitute(value, found) for value in self.memory_at_rest)
        return found | {v: x for v, x in zip(found, resting) if not is_exact and v.name not in given and x.is_number}

    def at(self, equilibrium: Values) -> Self:
        """The same dynamics, analysed at this exact equilibrium, such as an entry of `equilibria`."""
        moved = copy(self)
        moved._place(equilibrium, None)
        return moved

    def near(self, point: Values) -> Self:
        """The same dynamics, analysed at the equilibrium that Newton's method reaches from `point`.

        Where Newton's steps do not shrink steadily to one that meets the assumptions, it is the nearest that does.
        """
        moved = copy(self)
        moved._place(None, point)
        return moved

    def cycle(self, period: int) -> "System":
        """A system whose equilibria are the orbits of this least period, each given by its leftmost point.

        Every point of an orbit must meet the assumptions. The roots are a whole period's, and the radius is a round's.
        """
        from triadyn_symbolic.model.cycle import Cycle  # It is a system itself.

        return Cycle(self, period)

    def __getstate__(self) -> dict[str, object]:
        """FLINT's polynomials cannot be pickled, and can be derived again."""
        return vars(self) | {"derived": {}, "solved": {}}

    @abstractmethod
    def description(self) -> JsonObject:
        """These dynamics in the words of a study file."""

    def fingerprint(self) -> bytes:
        """Changes whenever the updates do, even where the description stays the same."""
        return str((self.one_round.assignments, self.one_round.outputs, self.one_round.rest)).encode()

    def _choice_described(self) -> JsonObject:
        described: JsonObject = {}
        for key, point in (("equilibrium", self.equilibrium), ("near", self.guess)):
            if point is not None and not self.has_formulas:
                described[key] = {player.name: entries.ravel().tolist() for player, entries in point.items()}
            elif point is not None:
                key = "near" if any(value.has(Enclosed) and value.is_number for value in point.values()) else key
                described[key] = {variable.name: source(value) for variable, value in point.items()}
        if self.assumption is not sp.true and self.has_formulas:
            described["assume"] = condition_source(self.assumption)
        return described


class TypedSystem(System):
    """Its `sources` begin with each variable's next value, and nothing tells its step sizes from its constants."""

    @cached_property
    def _moves(self) -> list[sp.Expr]:
        return [variable - rule for variable, rule in zip(self.step_map.variables, self.sources)]

    @cached_property
    def rest_equations(self) -> tuple[sp.Expr, ...]:  # type: ignore[override]
        """A factor of a variable's whole move is a step size, and does not change where it rests."""
        return tuple(without_factors(move, set(self.step_map.parameters)) for move in self._moves)

    @cached_property
    def move_factors(self) -> tuple[sp.Expr, ...]:  # type: ignore[override]
        return tuple({factor: 0 for move in self._moves for factor in factors_in(move, set(self.step_map.parameters))})


def check_system(system: object) -> None:
    if not isinstance(system, System):
        raise InputError(
            f"Expected Dynamics, a Recurrence or a Flow, not {type(system).__name__}. "
            "For a game, write Dynamics(game, HeavyBall(), order=…)."
        )


def check_formulas(system: System) -> None:
    check_system(system)
    if not system.has_formulas:
        raise InputError(
            "Games of matrices or functions have update_matrix, stability, stable_set, radius_map, check, tune, "
            "compare and simulate. For this, use formulas, such as the scalar game with a name for its constant, "
            "which stands for a singular value."
        )


def check_whole_step(system: System) -> None:
    """For what needs more of the step than its derivative at rest."""
    check_formulas(system)
    if system.no_simulation:
        raise InputError(system.no_simulation)


def derived_once(derived: dict[object, object], key: object, derive: Callable[[], T]) -> T:
    """For what depends on values too, so only the latest few are kept."""
    found = derived.pop(key, None)
    derived[key] = found = derive() if found is None else found
    for old in list(derived)[:-_REMEMBERED]:
        derived.pop(old, None)
    return cast(T, found)


def once_per_system(derive: Callable[[System], T]) -> Callable[[System], T]:
    @wraps(derive)
    def remembered(system: System) -> T:
        if derive.__name__ not in system.derived:
            system.derived[derive.__name__] = derive(system)
        return cast(T, system.derived[derive.__name__])

    return remembered
