"""Games on arrays of floats. Each is also its own field for the round of play.

A player's array has a row for each variable and a column for each of several runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import accumulate, product

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, UndefinedError, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.base import Array, Field, Point
from triadyn_core.names import canonical_keys
from triadyn_numeric.matrices.arrays import read_vector
from triadyn_numeric.matrices.rank import EPSILON, Decomposition, definiteness
from triadyn_symbolic.model.game import AbstractGame
from triadyn_symbolic.typed.scope import Scope

Blocks = dict[tuple[str, str], Array]
ACCUMULATED = 16
"""How many times its precision an entry may be off, after the user's own sums and products."""
_SINGULAR = "The method's equations are singular at these values. Choose other values."
NEWTON_STEPS = 50
MOST_DENSE = 1_500
"""Above so many weights, a game of functions is known only by products with its Jacobian."""


def has_settled(new: Array, old: Array, first: Array, precision: float) -> Array:
    """Newton's method squares its error, so after a step this short only rounding is left."""
    return abs(new - old).max() <= precision**0.5 * (abs(new).max() + abs(first).max())


def krylov_solution(applied: Callable[[Floats], Floats], target: Floats, precision: float, positive: bool) -> Floats:
    operator = scipy.sparse.linalg.LinearOperator((len(target),) * 2, applied, dtype=float)
    found = scipy.sparse.linalg.gmres(operator, target, rtol=precision**0.75, restart=50, maxiter=20)[0]
    if np.linalg.norm(applied(found) - target) > 10 * precision**0.5 * np.linalg.norm(target):
        raise UndefinedError(_SINGULAR)
    if positive and found @ target < 0:
        raise UndefinedError("A loss has no minimum nearby, so it has no best response. Choose another method.")
    return np.asarray(found)


class ArrayGame(AbstractGame, Field, ABC):
    """A new kind of game supplies `gradient`, `curvature` and `arrays`, and every numerical analysis then takes it.

    `precision` is the relative error of its numbers, and `source` says where they came from.
    """

    is_matrix_free = False
    equilibrium_hint = "Give it exactly with equilibrium={…}, or a point close to it with near={…}."

    def __init__(
        self, sizes: Mapping[str, int], maximizers: tuple[str, ...], source: JsonObject, precision: float
    ) -> None:
        self.sizes = dict(sizes)
        self.players = tuple(sizes)
        self.maximizers = maximizers
        self.scope = Scope(self.players)
        self.source = source
        self.precision = precision
        self.constant_precision = EPSILON
        self.size = sum(sizes.values())
        self.slices = {p: slice(end - sizes[p], end) for p, end in zip(sizes, accumulate(sizes.values()))}
        self._factorised: dict[bytes, tuple[Floats, Indices]] = {}

    @abstractmethod
    def gradient(self, player: str, point: Point, of: str | None = None) -> Array: ...

    @abstractmethod
    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array: ...

    @abstractmethod
    def arrays(self) -> list[Floats]:
        """All the numbers that define the game."""

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return False

    def second_order_part(self, point: Floats) -> "QuadraticGame":
        """About `point`, which is a column."""
        pairs = product(self.players, repeat=2)
        blocks = {(i, j): self.curvature(i, i, j, np.eye(self.sizes[j]), self.split(point)) for i, j in pairs}
        filled = {pair: block for pair, block in blocks.items() if block.any()}
        return QuadraticGame(self.sizes, filled, {}, self.source, precision=self.precision)

    def split(self, flat: Floats) -> dict[str, Floats]:
        return {player: flat[place] for player, place in self.slices.items()}

    def read_column(self, given: object, what: str, default: object = None) -> Floats:
        """From one flat vector, or from a vector or a number for each player."""
        if isinstance(given, list | tuple) and len(given) == len(self.players):
            given = dict(zip(self.players, given))
        if not isinstance(given, Mapping):
            return read_vector(given, f"{what} of the players together", self.size)[:, None]
        entries = dict.fromkeys(self.players, default) | canonical_keys(given, what)
        for name, value in entries.items():
            if name not in self.players:
                raise unknown(f"player in the {what}:", name, self.players)
            if value is None:
                raise InputError(f"The {what} has no value for {name}. Give each player a vector or a number.")
        return np.concatenate([read_vector(entries[p], f"{what} of {p}", n) for p, n in self.sizes.items()])[:, None]

    def read_point(self, given: object, what: str) -> dict[sp.Symbol, object]:
        return {sp.Symbol(player): part for player, part in self.split(self.read_column(given, what, 0)).items()}

    def description(self) -> JsonObject:
        return {"game": self.source}

    def fingerprint(self) -> bytes:
        return b"".join(np.ascontiguousarray(array).tobytes() for array in [*self.arrays(), self.precision])

    def gradients(self, point: Floats) -> Floats:
        return np.concatenate([self.gradient(player, self.split(point)) for player in self.players])

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        ends = list(accumulate(len(array) for array in right.values()))

        def applied(columns: Floats) -> Floats:
            images = operator(dict(zip(right, np.split(columns, ends[:-1]))))
            return np.concatenate([images[player] for player in right])

        if self.is_matrix_free:
            targets = np.concatenate(list(right.values())).T
            found = [krylov_solution(lambda v: applied(v[:, None])[:, 0], b, EPSILON, positive) for b in targets]
            return dict(zip(right, np.split(np.stack(found, axis=1), ends[:-1])))
        # What the operator does to one arbitrary vector identifies it, so a constant one is factorised once.
        key = applied(np.random.default_rng(0).normal(size=(ends[-1], 1))).tobytes()
        if (factors := self._factorised.get(key)) is None:
            matrix = applied(np.eye(ends[-1]))
            if positive and definiteness(matrix, self.precision) <= 0:
                raise UndefinedError(
                    f"The loss of {', '.join(right)} has no single minimum, so it has no best response. Choose "
                    "another method."
                )
            factors, pivots, failed = scipy.linalg.lapack.dgetrf(matrix)
            if failed:
                raise UndefinedError(_SINGULAR)
            factors = factors, pivots
            self._factorised = dict([*self._factorised.items()][-3:]) | {key: factors}
        solution = scipy.linalg.lu_solve(factors, np.concatenate(list(right.values())), check_finite=False)
        return dict(zip(right, np.split(solution, ends[:-1])))

    def converged(self, improve: Callable[[Point], Point], start: Point) -> Point:
        if (runs := max(array.shape[1] for array in start.values())) > 1:
            raise InputError(f"This method solves equations of its own, and cannot make {runs} runs at once to check.")
        point = start
        for _ in range(NEWTON_STEPS):
            last, point = point, improve(point)
            new, old, first = (np.concatenate(list(own.values())) for own in (point, last, start))
            if has_settled(new, old, first, EPSILON):
                return point
        raise UndefinedError("Newton's method does not solve this method's equations here. Take a smaller step.")

    def __repr__(self) -> str:
        return f"<{self.source['name']} matrix game, dimensions {self.sizes}>"


class QuadraticGame(ArrayGame):
    """Player i's gradient is Σⱼ blocks[i, j]·wⱼ + constants[i]; its loss has no terms without wᵢ.

    If `coupling` is given, the first player maximises wᵀ·coupling·(the others) and nothing else is quadratic.
    """

    def __init__(
        self,
        sizes: Mapping[str, int],
        blocks: Blocks,
        constants: Mapping[str, Array],
        source: JsonObject,
        coupling: Floats | None = None,
        precision: float = EPSILON,
        constant_precision: float = EPSILON,
    ) -> None:
        super().__init__(sizes, () if coupling is None else tuple(sizes)[:1], source, precision)
        self.constant_precision = constant_precision
        self.blocks = blocks
        self.constants = constants
        self.coupling = coupling

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        if of is not None and of != player:
            return self.curvature(of, player, of, point[of], point)
        terms = (block @ point[column] for (row, column), block in self.blocks.items() if row == player)
        return sum(terms, 0 * point[player]) + self.constants.get(player, 0)

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        if of == player and (player, along) in self.blocks:
            return self.blocks[player, along] @ vector
        if of == along and (along, player) in self.blocks:
            return self.blocks[along, player].T @ vector
        return np.zeros((self.sizes[player], vector.shape[1])) if isinstance(vector, np.ndarray) else 0 * vector

    def arrays(self) -> list[Floats]:
        return [*self.blocks.values(), *self.constants.values()]

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return True

    def second_order_part(self, point: Floats) -> "QuadraticGame":
        return self._homogeneous

    @cached_property
    def _homogeneous(self) -> "QuadraticGame":
        if not self.constants:
            return self
        return QuadraticGame(self.sizes, self.blocks, {}, self.source, self.coupling, self.precision)

    @cached_property
    def coupling_decomposition(self) -> Decomposition:
        assert self.coupling is not None
        return Decomposition(self.coupling, self.precision)

    @cached_property
    def perturbed(self) -> "QuadraticGame":
        """The second-order part, with every entry off by its precision in a random direction."""
        random = np.random.default_rng(0)
        blocks = {
            pair: block * (1 + self.precision * random.choice([-1, 1], block.shape))
            for pair, block in self.blocks.items()
        }
        return QuadraticGame(self.sizes, blocks, {}, self.source)

    @cached_property
    def jacobian(self) -> Floats:
        whole = np.zeros((self.size, self.size))
        for (row, column), block in self.blocks.items():
            whole[self.slices[row], self.slices[column]] = block
        return whole
