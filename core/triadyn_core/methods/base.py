"""What a learning rule is, and what it may ask of the game."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Protocol, Self, dataclass_transform

from triadyn_core.errors import InputError, shorten, unknown

Array = Any
"""One player's variables as a flat array, of symbols or of numbers."""
Hyperparameter = Any
"""A number, a name, a `Periodic`, or one of those for each player, as a list or a dictionary."""
Point = Mapping[str, Array]
Memory = dict[str, Array]
Rules = Mapping[str, "Method"]


@dataclass(frozen=True)
class PerPlayer:
    """The default that gives each player its own symbol `<name>_<player>`; the value `<name>` then sets them all.

    Args:
        name: The stem of the symbols.

    >>> td.Dynamics(td.Game({"x": "x*y", "y": "-x*y"}), td.GradientDescent(td.PerPlayer("h"))).parameters
    ('h_x', 'h_y')
    """

    name: str


@dataclass(frozen=True)
class Periodic:
    """A hyperparameter or an order that goes through some values in turn, one for each round.

    Args:
        values: Numbers or formulas; or orders. The first round takes the first.

    >>> descent = td.Dynamics(td.Game({"x": "x^2/2"}), td.GradientDescent(td.Periodic([0.5, 1.5])))
    >>> td.stability(descent).radius
    0.5
    """

    values: Sequence[object]

    def __post_init__(self) -> None:
        is_listed = isinstance(self.values, Iterable) and not isinstance(self.values, str | Mapping | set)
        if not is_listed or not (values := tuple(self.values)):
            raise InputError(f"A schedule is a list with a value for each round, not {shorten(repr(self.values))}.")
        object.__setattr__(self, "values", values)


class Field(Protocol):
    """A game's derivatives for one kind of array."""

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        """The gradient in the player's variables of its own loss, or of the loss `of` another."""

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        """How `gradient(player, point, of)` changes as the player `along` moves by `vector`."""

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        """The x with operator(x) = right, for a linear operator, which must be positive definite if `positive`."""

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        """Whether the player's gradient is affine in its own variables, or in everybody's."""

    def converged(self, improve: Callable[[Point], Point], start: Point) -> Point:
        """The limit of repeated improvements. It is NaN if there is none."""
        raise InputError(
            "This method has no closed form unless every loss is quadratic. Use Extragradient or CGD, which "
            "approximate it."
        )

    def to_best_response(self, player: str, point: Point, newton_step: Callable[[Array], Array]) -> Array:
        """What to subtract to reach the minimum of the player's own loss."""
        x = point[player]
        if self.is_quadratic(player, in_own_variables=True):
            return newton_step(x)
        return x - self.converged(lambda at: {player: at[player] - newton_step(at[player])}, {player: x})[player]

    def projected(self, player: str, array: Array) -> Array:
        """The nearest position that the player may take."""
        return array

    def keep(self, array: Array) -> Array:
        """The same array, marked as a finished step; symbols use this to stay small."""
        return array

    def resampled(self) -> "Field":
        """The field for a correction's second derivative, which may see another sample of the noise."""
        return self

    def in_stage(self, repeat: int, stage: int) -> "Field":
        """The field for one stage of play. Only Lookahead-minmax repeats the stages within a step."""
        return self

    def if_moving(self, player: str, new: Array, old: Array) -> Array:
        """`old` where chance or a schedule leaves the player out of this stage."""
        return new


@dataclass_transform(frozen_default=True)
class Method:
    """A learning rule. Subclass it, list the hyperparameters as annotated attributes, and write `update`.

    Inside the methods below, each hyperparameter holds the value for the player who is moving. Arrays take
    + − * / and ** elementwise, so `** 0.5` is the square root; and `td.exp`, `td.log` and `td.total`.

    >>> class Damped(td.Method):
    ...     eta: object = "eta"
    ...     def update(self, x, direction, memory):
    ...         return x - self.eta * direction / 2, {}
    >>> td.stable_set(td.Dynamics(td.Game({"x": "x^2/2"}), Damped()), "eta")
    Interval.open(0, 4)
    """

    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"eta": (1e-9, 1), "beta": (-1, 1)}
    """Where `compare` looks for each hyperparameter unless it is told otherwise."""
    no_linearisation: ClassVar[str] = ""
    """Why the rule has no linearisation at rest; empty if it has one."""
    extrapolates: ClassVar[bool] = False
    """Whether the direction is taken where a trial step of every player's whole rule leads."""
    on_simplex: ClassVar[bool] = False
    """Whether the rule takes mixed strategies to mixed strategies. The steps of any other are projected."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        known = [field.name for field in fields(cls)] if cls is not Method else []  # type: ignore[arg-type]
        for name in keywords.keys() - set(known):
            raise unknown(f"hyperparameter of {cls.__name__}:", name, known)
        return super().__new__(cls)

    def start(self, x: Array, direction: Array) -> Memory:
        """The memory of a player who is at rest at `x`."""
        return {}

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        """What the player descends along."""
        return field.gradient(player, point)

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        """The player's next position and memory."""
        raise NotImplementedError(f"{type(self).__name__} must define update(x, direction, memory).")

    def relocated(self, memory: Memory, old: Array, new: Array) -> Memory:
        """The memory of a player who is carried from `old` to `new` and keeps its velocity.

        Remembered positions go along. They are what `start` makes depend on x.
        """
        before = self.start(old, 0 * old)
        after = self.start(new, 0 * old)
        return {name: array + (after[name] - before[name]) for name, array in memory.items()}

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        """What vanishes at the equilibria. A rule that keeps the game's own says so with the plain gradient."""
        return self.direction(field, player, point, rules)

    def layers(self) -> list["Method"]:
        """This rule, then the rules that it wraps."""
        return [self]

    def hyperparameters(self) -> dict[str, Hyperparameter]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in values.items() if value is not None}

    def with_values(self, **values: Hyperparameter) -> Self:
        return replace(self, **values)  # type: ignore[type-var]


def hyperparameter(rule: Method, name: str, default: Hyperparameter = None) -> Hyperparameter:
    """The value of `name` in the outermost layer that has one."""
    return next((value for layer in rule.layers() if (value := getattr(layer, name, None)) is not None), default)


def is_on_simplex(rule: Method) -> bool:
    return rule.layers()[-1].on_simplex
