"""A game whose losses are functions of nested weights."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Number

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, shorten, unknown
from triadyn_core.methods.base import Array, Point
from triadyn_core.names import canonical, canonical_keys
from triadyn_numeric.functions.differences import DIFFERENCES_PRECISION, Differences, are_cut
from triadyn_numeric.functions.framework import Columns, Layout, Tree, framework_of
from triadyn_numeric.functions.location import Location, described, located
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium, SelfLocatingGame
from triadyn_numeric.matrices.game import MOST_DENSE, ArrayGame
from triadyn_numeric.matrices.rank import EPSILON

_PRECISION = 64 * EPSILON
"""That of derivatives which have passed through a network's sums."""
_MODULES = "A module's weights arrive as a dictionary, for torch.func.functional_call."


class FunctionGame(SelfLocatingGame):
    """`start` is where the search for an equilibrium begins, or if `is_given` the point itself."""

    def __init__(
        self,
        losses: Mapping[str, Callable[..., Array]],
        near: Tree,
        at: Tree,
        data: Tree,
        maximizers: Iterable[str],
    ) -> None:
        self._functions = canonical_keys(losses, "losses")
        self._keys = {canonical(key): key for key in losses}
        if not self._functions or not all(map(callable, self._functions.values())):
            raise InputError('Give each player a function of everybody\'s weights, as in {"G": f, "D": g}.')
        if (near is None) == (at is None):
            raise InputError("Give the weights as near=, to find an equilibrium from there, or as at=, to stay there.")
        self.is_given = near is None
        weights = self._by_player(at if near is None else near, "weights", self._functions)
        self.initial_weights = weights
        self.framework = framework_of(weights)
        self.layouts = {player: Layout.of(self.framework, player, own) for player, own in weights.items()}
        maximizing = list(map(canonical, maximizers.split(",") if isinstance(maximizers, str) else maximizers))
        for name in set(maximizing) - weights.keys():
            raise unknown("player", name, weights)
        sizes = {player: layout.size for player, layout in self.layouts.items()}
        source = {"name": "functions", "framework": self.framework.name, "sizes": sizes}
        super().__init__(sizes, tuple(player for player in sizes if player in maximizing), source, _PRECISION)
        self.is_matrix_free = self.size > MOST_DENSE
        self.data = data
        self.start = self.read_column(weights, "weights")
        self._locations: dict[tuple[bytes, bool], Location] = {}
        self._equilibria: dict[tuple[bytes, bool], ArrayEquilibrium] = {}
        self.derivatives = self.framework.derivatives(self.loss, data)
        self._try_losses()
        if are_cut(self.derivatives, self.split(self.start)):
            self.derivatives = Differences(self.derivatives)
            self.precision = DIFFERENCES_PRECISION

    def __reduce__(self) -> tuple[object, ...]:
        """Compiled derivatives cannot be pickled, and can be made again."""
        weights = (None, self.initial_weights) if self.is_given else (self.initial_weights, None)
        functions = {self._keys[player]: function for player, function in self._functions.items()}
        return FunctionGame, (functions, *weights, self.data, self.maximizers)

    @staticmethod
    def _by_player(given: Tree, what: str, players: Iterable[str]) -> dict[str, Tree]:
        found = canonical_keys(given, what)
        for name in found.keys() - set(players):
            raise unknown(f"player in the {what}:", name, players)
        if missing := [player for player in players if player not in found]:
            raise InputError(f"The {what} leave out {', '.join(missing)}. Give some for each player.")
        return {player: found[player] for player in players}

    def weights(self, flat: Mapping[str, Array]) -> dict[str, Tree]:
        """Nested as the losses take them, from a flat vector for each player, such as a result's `equilibrium`."""
        return {self._keys[p]: own.nested(self.framework.array(flat[p])) for p, own in self.layouts.items()}

    def flat(self, weights: Tree) -> dict[str, Array]:
        """In the framework's own arrays and precision."""
        own = self._by_player(weights, "weights", self.players)
        return {player: self.framework.joined(layout.leaves(own[player])) for player, layout in self.layouts.items()}

    def loss(self, player: str, point: Point, data: Tree) -> Array:
        weights = {self._keys[p]: layout.nested(point[p]) for p, layout in self.layouts.items()}
        value = self._functions[player](weights, *(() if data is None else (data,)))
        value = self.framework.array(float(value)) if isinstance(value, Number) else value  # type: ignore[arg-type]
        if not hasattr(value, "reshape") or np.prod(value.shape) != 1:
            found = f"an array of shape {tuple(value.shape)}" if hasattr(value, "shape") else shorten(repr(value))
            raise InputError(f"The loss of {player} must be one number, but is {found}. Take its mean or its sum.")
        return -value.reshape(()) if player in self.maximizers else value.reshape(())

    def _try_losses(self) -> None:
        """Before any long work starts."""
        for player in self.players:
            try:
                value, again = (self.derivatives.value(player, self.split(self.start)) for _ in range(2))
                gradients = self.gradient(player, self.split(self._trials))
                self.derivatives.second(player, player, self.split(self.start))(self.split(self.start))
            except InputError:
                raise
            except Exception as error:  # Whatever the user's function raises.
                reason = shorten(str(error).strip().partition("\n")[0], 200)
                arguments = "({player: weights})" if self.data is None else "({player: weights}, data)"
                raise InputError(
                    f"{self.framework.name} cannot evaluate and differentiate the loss of {player} at these weights "
                    f"({type(error).__name__}: {reason}). It is called as "
                    f"f{arguments}. Check the shapes, and that the weights and the loss use one framework. {_MODULES}"
                ) from error
            if not (np.isfinite(value) and np.isfinite(gradients[:, 0]).all()):
                what = "The gradient" if np.isfinite(value) else "The loss"
                raise InputError(f"{what} of {player} is not finite at these weights. Check it, or start elsewhere.")
            if value != again:
                raise InputError(f"The loss of {player} is random. Draw its noise once, and pass that as data.")
            if not gradients.any():
                raise InputError(
                    f"The loss of {player} does not change with its weights. Compute it from those that it is given. "
                    f"{_MODULES}"
                )
            if value.dtype != np.float64:
                raise InputError(f"The loss of {player} is rounded to {value.dtype}. Take that conversion out of it.")

    def read_column(self, given: object, what: str, default: object = None) -> Floats:
        """A player who is left out of a point keeps the game's own weights."""
        if not isinstance(given, Mapping):
            whole = Layout.of(self.framework, "the players together", np.zeros(self.size))
            return whole.column(given)
        kept = {} if default is None else {player: column[:, 0] for player, column in self.split(self.start).items()}
        own = self._by_player(kept | canonical_keys(given, what), f"weights in the {what}", self.players)
        return np.concatenate([layout.column(own[player]) for player, layout in self.layouts.items()])

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return self.derivatives.gradient(of or player, player, point)

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        if (runs := max(array.shape[1] for array in point.values())) == 1:
            return self.derivatives.second(of, player, point)({along: vector})
        each = ({p: array[:, [run]] for p, array in point.items()} for run in range(runs))
        return np.hstack([self.curvature(of, player, along, vector[:, [run]], one) for run, one in enumerate(each)])

    def arrays(self) -> list[Floats]:
        """No array defines a function, so its gradients at some arbitrary points stand for it."""
        return [self.start, self.gradients(self._trials).astype(np.float32)]

    @property
    def _trials(self) -> Floats:
        return np.hstack([self.start, self.start + np.random.default_rng(0).normal(size=(self.size, 2)) * [0.1, 1]])

    def tangent(self, point: Floats) -> "Tangent":
        return Tangent(self, self.split(point))

    def _key(self, given: Floats | None, guess: Floats | None) -> tuple[bytes, bool]:
        point = next(point for point in (given, guess, self.start) if point is not None)
        return point.tobytes(), given is not None or (guess is None and self.is_given)

    def location(self, given: Floats | None, guess: Floats | None) -> Location:
        if (key := self._key(given, guess)) not in self._locations:
            found = located(self, self.tangent, np.frombuffer(key[0])[:, None], is_given=key[1])
            self._locations = dict([*self._locations.items()][-3:]) | {key: found}
        return self._locations[key]

    def equilibrium(self, given: Floats | None, guess: Floats | None) -> ArrayEquilibrium:
        if (key := self._key(given, guess)) not in self._equilibria:
            self._equilibria = {key: described(self, self.tangent, self.location(given, guess))}
        return self._equilibria[key]

    def __repr__(self) -> str:
        return f"<game of {self.framework.name} functions, with {self.sizes} weights>"


class Tangent(ArrayGame):
    """The second-order part of a game about a point, known only by its products."""

    def __init__(self, game: FunctionGame, point: Columns) -> None:
        super().__init__(game.sizes, game.maximizers, game.source, game.precision)
        self.is_matrix_free = game.is_matrix_free
        self._second = cache(lambda of, player: game.derivatives.second(of, player, point))

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return self._second(of or player, player)(point)

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        return self._second(of, player)({along: vector})

    def arrays(self) -> list[Floats]:
        return []

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return True
