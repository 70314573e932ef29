"""PyTorch as a framework, and as a field for the round of play."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from triadyn_core.arrays import Floats
from triadyn_core.methods.base import Array, Field, Point
from triadyn_numeric.functions.framework import Columns, Derivatives, Framework, Loss, Product, Tree, is_plain_numbers
from triadyn_numeric.matrices.game import NEWTON_STEPS, has_settled, krylov_solution

_IN_PLACE = re.compile(r"[a-z_]*[a-z]_|__(i(add|sub|mul|truediv)|get|set|setitem)__")


def _mapped(tree: Tree, function: Callable[[Any], object]) -> Tree:
    """A module stands for its named parameters, without those that are frozen."""
    if isinstance(tree, torch.nn.Module):
        tree = {name: weights for name, weights in tree.named_parameters() if weights.requires_grad}
    if isinstance(tree, Mapping):
        return {key: _mapped(part, function) for key, part in tree.items()}
    if isinstance(tree, list | tuple) and not is_plain_numbers(tree):
        parts = [_mapped(part, function) for part in tree]
        return type(tree)(*parts) if hasattr(tree, "_fields") else list(parts) if isinstance(tree, list) else (*parts,)
    return None if tree is None else function(tree)


class _InDouble(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Tensors that a loss has closed over take part as float64, since PyTorch does not promote them in products."""

    def __torch_function__(self, function: Any, types: object, arguments: Any = (), keywords: Any = None) -> Any:
        def promoted(value: object) -> object:
            if type(value) in (list, tuple):
                return type(value)(map(promoted, value))  # type: ignore[call-arg,call-overload]
            return value.double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value

        if not _IN_PLACE.fullmatch(function.__name__):
            arguments = promoted(arguments)
            keywords = {key: promoted(value) for key, value in (keywords or {}).items()}
        return function(*arguments, **keywords or {})


def _slope(value: Array, weights: Array, keeps_graph: bool = False) -> Array:
    if not value.requires_grad:
        return torch.zeros_like(weights)
    return torch.autograd.grad(value, weights, retain_graph=True, create_graph=keeps_graph, materialize_grads=True)[0]


class _Graph:
    """One loss at one point, ready to be differentiated twice."""

    def __init__(self, loss: Callable[[Point], Array], point: Point) -> None:
        self._point = {player: array.detach().requires_grad_() for player, array in point.items()}
        self._slopes: dict[str, Array] = {}
        with torch.enable_grad():
            self._value = loss(self._point)

    def gradient(self, player: str) -> Array:
        return _slope(self._value, self._point[player])

    def product(self, player: str, moves: Point) -> Array:
        with torch.enable_grad():
            for mover in moves.keys() - self._slopes.keys():
                self._slopes[mover] = _slope(self._value, self._point[mover], keeps_graph=True)
            change = sum(self._slopes[mover] @ move for mover, move in moves.items())
        return _slope(change, self._point[player])


@dataclass(frozen=True)
class _TensorField(Field):
    loss: Loss
    data: Tree

    def graph(self, of: str, point: Point) -> _Graph:
        return _Graph(lambda at: self.loss(of, at, self.data), point)

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return self.graph(of or player, point).gradient(player)

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        return self.graph(of, point).product(player, {along: vector})

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        target = torch.cat(list(right.values()))

        def split(flat: Floats) -> Point:
            return dict(zip(right, torch.tensor(flat).to(target).split([len(array) for array in right.values()])))

        def applied(flat: Floats) -> Floats:
            images = operator(split(flat))
            return Torch().numpy(torch.cat([images[player] for player in right]))

        return split(krylov_solution(applied, Torch().numpy(target), torch.finfo(target.dtype).eps, positive))

    def converged(self, improve: Callable[[Point], Point], start: Point) -> Point:
        point = start
        for _ in range(NEWTON_STEPS):
            last, point = point, improve(point)
            new, old, first = (torch.cat(list(own.values())) for own in (point, last, start))
            if has_settled(new, old, first, torch.finfo(new.dtype).eps):
                return point
        return {player: array * torch.nan for player, array in start.items()}

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return False


class Torch(Framework):
    name = "PyTorch"

    def flattened(self, tree: Tree) -> tuple[list[Array], Callable[[list[Array]], Tree], object]:
        leaves: list[Array] = []

        def numbered(leaf: Array) -> int:
            leaves.append(leaf)
            return len(leaves) - 1

        nesting = _mapped(tree, lambda leaf: str(numbered(leaf)))
        return leaves, lambda others: _mapped(nesting, lambda place: others[int(place)]), nesting

    def array(self, value: object) -> Array:
        return torch.tensor(value) if isinstance(value, np.ndarray) else torch.as_tensor(value)

    def numpy(self, value: object) -> np.ndarray:
        if not isinstance(value, torch.Tensor):
            array = np.asarray(value)
            return array.astype(float) if array.dtype.kind == "f" else array
        return np.asarray((value.double() if value.is_floating_point() else value).detach().cpu().numpy())

    def joined(self, arrays: list[Array]) -> Array:
        return torch.cat([self.array(array).detach().reshape(-1) for array in arrays]) * 1.0

    def field(self, loss: Loss, players: tuple[str, ...], data: Tree) -> Field:
        return _TensorField(loss, data)

    def derivatives(self, loss: Loss, data: Tree) -> Derivatives:
        def in_double(of: str, point: Point, data: Tree) -> Array:
            with _InDouble():
                return loss(of, point, data)

        return _Eager(_TensorField(in_double, self.converted(data)))


@dataclass(frozen=True)
class _Eager(Derivatives):
    field: _TensorField

    def value(self, of: str, point: Columns) -> np.ndarray:
        return np.asarray(self.field.loss(of, next(_each_column(point)), self.field.data).detach().numpy())

    def gradient(self, of: str, player: str, point: Columns) -> Floats:
        return np.stack([self.field.gradient(player, one, of).numpy() for one in _each_column(point)], axis=1)

    def second(self, of: str, player: str, point: Columns) -> Product:
        graph = self.field.graph(of, next(_each_column(point)))
        return lambda moves: np.stack([graph.product(player, move).numpy() for move in _each_column(moves)], axis=1)


def _each_column(arrays: Columns) -> Iterator[Point]:
    for place in range(max(array.shape[1] for array in arrays.values())):
        yield {player: torch.tensor(array[:, min(place, array.shape[1] - 1)]) for player, array in arrays.items()}
