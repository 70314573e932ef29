"""What triadyn needs of an automatic differentiation library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from numbers import Number
from typing import Any

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError
from triadyn_core.methods.base import Array, Field, Point

Tree = Any
"""Arrays or numbers, nested in dictionaries, lists and tuples."""
Loss = Callable[[str, Point, Tree], Array]
"""From a player, everybody's flat weights and the data, to that player's loss."""
Columns = Mapping[str, Floats]
Product = Callable[[Columns], Floats]


def is_plain_numbers(tree: Tree) -> bool:
    """A list of them counts as one array."""
    return isinstance(tree, list) and bool(tree) and all(isinstance(x, Number) or is_plain_numbers(x) for x in tree)


class Framework(ABC):
    name: str

    @abstractmethod
    def flattened(self, tree: Tree) -> tuple[list[Array], Callable[[list[Array]], Tree], object]:
        """The leaves, how to nest others like them, and a description of the nesting that can be compared."""

    @abstractmethod
    def array(self, value: object) -> Array: ...

    @abstractmethod
    def numpy(self, value: object) -> np.ndarray:
        """Floats become float64."""

    @abstractmethod
    def joined(self, arrays: list[Array]) -> Array: ...

    @abstractmethod
    def field(self, loss: Loss, players: tuple[str, ...], data: Tree) -> Field:
        """On the framework's own flat arrays, in their own precision."""

    @abstractmethod
    def derivatives(self, loss: Loss, data: Tree) -> "Derivatives":
        """They change no setting of the framework, beyond the call and the thread in which they run."""

    def converted(self, data: Tree) -> Tree:
        """As the framework's own arrays, with any floats as float64."""
        if data is None:
            return None
        leaves, nest, _ = self.flattened(data)
        return nest([self.array(self.numpy(leaf)) for leaf in leaves])

    def count(self, rounds: int) -> Array:
        """A counter of rounds, as a compiled step wants it."""
        return rounds


class Derivatives(ABC):
    """In float64, on NumPy arrays with a column for each run."""

    @abstractmethod
    def value(self, of: str, point: Columns) -> np.ndarray:
        """A loss at one point, evaluated afresh, in the precision that it came out in."""

    @abstractmethod
    def gradient(self, of: str, player: str, point: Columns) -> Floats:
        """Of the loss `of` one player, in the weights of `player`."""

    @abstractmethod
    def second(self, of: str, player: str, point: Columns) -> Product:
        """How that gradient changes, at a point of one column, as any of the players move."""


@dataclass(frozen=True)
class Layout:
    """How one player's nested weights lie in a flat array."""

    framework: Framework
    player: str
    shapes: tuple[tuple[int, ...], ...]
    nest: Callable[[list[Array]], Tree]
    nesting: object

    @staticmethod
    def of(framework: Framework, player: str, weights: Tree) -> "Layout":
        leaves, nest, nesting = framework.flattened(weights)
        layout = Layout(
            framework, player, tuple(_numbers(framework, player, leaf).shape for leaf in leaves), nest, nesting
        )
        if not layout.size:
            raise InputError(f"{player} has no weights. Give it at least one number.")
        return layout

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    def nested(self, flat: Array) -> Tree:
        ends = accumulate(map(prod, self.shapes))
        return self.nest([flat[end - prod(shape) : end].reshape(shape) for shape, end in zip(self.shapes, ends)])

    def leaves(self, weights: Tree) -> list[Array]:
        leaves, _, nesting = self.framework.flattened(weights)
        shapes = tuple(tuple(leaf.shape if hasattr(leaf, "shape") else np.shape(leaf)) for leaf in leaves)
        is_flat = shapes == ((self.size,),)
        if not is_flat and (nesting != self.nesting or shapes != self.shapes):
            raise InputError(
                f"The weights of {self.player} have the shapes {list(shapes)}, but the game's have {list(self.shapes)}"
                f"{'' if shapes != self.shapes else ', under other names'}. Nest them alike, or give one flat vector."
            )
        return leaves

    def column(self, weights: Tree) -> Floats:
        if isinstance(weights, Number):
            weights = np.full(self.size, weights)
        parts = [_numbers(self.framework, self.player, leaf).ravel() for leaf in self.leaves(weights)]
        return np.concatenate(parts, dtype=float)[:, None]


def _numbers(framework: Framework, player: str, leaf: object) -> np.ndarray:
    try:
        array = framework.numpy(leaf)
    except (ValueError, TypeError):
        array = np.array(None)
    if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise InputError(f"The weights of {player} must be finite real numbers, in arrays. Check them.")
    return array


def framework_of(weights: Tree) -> Framework:
    """PyTorch if any of the weights is its own, and otherwise JAX."""
    if _has_tensors(weights):
        from triadyn_numeric.functions.with_torch import Torch

        return Torch()
    try:
        from triadyn_numeric.functions.with_jax import Jax
    except ImportError:
        raise InputError(
            "A game of functions needs JAX or PyTorch. Run pip install jax, or give the weights as PyTorch tensors."
        ) from None
    return Jax()


def _has_tensors(tree: Tree) -> bool:
    if isinstance(tree, Mapping | list | tuple):
        return any(map(_has_tensors, tree.values() if isinstance(tree, Mapping) else tree))
    return hasattr(tree, "requires_grad") or hasattr(tree, "named_parameters")
