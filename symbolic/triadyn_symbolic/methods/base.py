"""What a learning rule is, and what it may ask of the game."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, dataclass_transform

Array = Any
"""One player's variables as a flat array, of symbols or of numbers."""
Hyperparameter = Any
"""A number, a name, or one of those for each player, as a list or a dictionary."""
Point = Mapping[str, Array]
Memory = dict[str, Array]


@dataclass(frozen=True)
class PerPlayer:
    """The default that gives each player its own symbol `<name>_<player>`; the value `<name>` then sets them all."""

    name: str


class Field(Protocol):
    """A game's derivatives for one kind of array."""

    def gradient(self, player: str, point: Point) -> Array:
        """The gradient of the player's loss in its own variables."""

    def keep(self, array: Array) -> Array:
        """The same array, marked as a finished step; symbols use this to stay small."""


@dataclass_transform(frozen_default=True)
class Method:
    """A learning rule. Subclass it, list the hyperparameters as annotated attributes, and write `update`.

    Inside the methods below, each hyperparameter holds the value for the player who is moving.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def start(self, x: Array) -> Memory:
        """The memory of a player who is at rest at `x`."""
        return {}

    def direction(self, field: Field, player: str, point: Point) -> Array:
        """What the player descends along."""
        return field.gradient(player, point)

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        """The player's next position and memory."""
        raise NotImplementedError(f"{type(self).__name__} must define update(x, direction, memory).")

    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def with_values(self, **values: Hyperparameter) -> Self:
        return replace(self, **values)  # type: ignore[type-var]
