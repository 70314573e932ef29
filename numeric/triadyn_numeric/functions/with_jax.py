"""JAX as a framework, and as a field for the round of play that `jax.jit` accepts."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from triadyn_core.arrays import Floats
from triadyn_core.methods.base import Array, Field, Point
from triadyn_numeric.functions.framework import Columns, Derivatives, Framework, Loss, Product, Tree, is_plain_numbers
from triadyn_numeric.matrices.game import NEWTON_STEPS, has_settled

Losses = Mapping[str, Array]
_COLUMNS = 32
_MOST_DENSE = 256


@dataclass(frozen=True)
class NetworkField(Field):
    losses: Callable[[Point], Losses]

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return jax.grad(lambda own: self.losses({**point, player: own})[of or player])(point[player])

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        return jax.jvp(lambda moved: self.gradient(player, {**point, along: moved}, of), (point[along],), (vector,))[1]

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        """Compiled code cannot raise an error, so what is not solved is NaN."""
        target, split = ravel_pytree(dict(right))
        accuracy = _precision(target) ** 0.5

        def applied(flat: Array) -> Array:
            return ravel_pytree(dict(operator(split(flat))))[0]

        if len(target) > _MOST_DENSE:
            found = jax.scipy.sparse.linalg.gmres(applied, target, tol=accuracy / 100, maxiter=50)[0]  # type: ignore[no-untyped-call]
        elif positive:
            found = jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(jax.jacfwd(applied)(target)), True), target)
        else:
            found = jnp.linalg.solve(jax.jacfwd(applied)(target), target)
        is_solved = jnp.linalg.norm(applied(found) - target) <= 10 * accuracy * jnp.linalg.norm(target)
        is_solved &= (found @ target >= 0) | (not positive)
        solution: Point = split(jnp.where(is_solved, found, jnp.nan))
        return solution

    def converged(self, improve: Callable[[Point], Point], start: Point) -> Point:
        first, split = ravel_pytree(dict(start))
        precision = _precision(first)

        def improved(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            new = ravel_pytree(dict(improve(split(carry[0]))))[0]
            return new, has_settled(new, carry[0], first, precision), carry[2] + 1

        last, is_settled, _ = jax.lax.while_loop(lambda c: ~c[1] & (c[2] < NEWTON_STEPS), improved, (first, False, 0))
        limit: Point = split(jnp.where(is_settled, last, jnp.nan))
        return limit

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return False


def _precision(array: Array) -> float:
    return float(jnp.finfo(array.dtype).eps)  # type: ignore[no-untyped-call]


class Jax(Framework):
    name = "JAX"

    def flattened(self, tree: Tree) -> tuple[list[Array], Callable[[list[Array]], Tree], object]:
        leaves, nesting = jax.tree.flatten(tree, is_plain_numbers)
        return leaves, partial(jax.tree.unflatten, nesting), nesting

    def array(self, value: object) -> Array:
        return jnp.asarray(value)

    def numpy(self, value: object) -> np.ndarray:
        array = np.asarray(value)
        return array.astype(float) if "float" in array.dtype.name else array

    def joined(self, arrays: list[Array]) -> Array:
        return jnp.concatenate([jnp.ravel(jnp.asarray(array)) for array in arrays]) * 1.0

    def field(self, loss: Loss, players: tuple[str, ...], data: Tree) -> Field:
        return NetworkField(lambda point: {player: loss(player, point, data) for player in players})

    def derivatives(self, loss: Loss, data: Tree) -> Derivatives:
        with jax.enable_x64(True):
            return _Compiled(loss, self.converted(data))

    def count(self, rounds: int) -> Array:
        return jnp.uint32(rounds)


class _Compiled(Derivatives):
    def __init__(self, loss: Loss, data: Tree) -> None:
        def gradient(of: str, player: str, point: Point, data: Tree) -> Array:
            return jax.grad(lambda own: self._traced[of]({**point, player: own}, data))(point[player])

        def gradients(of: str, player: str, points: Point, data: Tree) -> Array:
            return jax.vmap(lambda point: gradient(of, player, point, data), 1, 1)(points)

        def products(of: str, player: str, moves: Point, point: Point, data: Tree) -> Array:
            def product(move: Point) -> Array:
                own = {mover: point[mover] for mover in move}
                return jax.jvp(lambda moved: gradient(of, player, {**point, **moved}, data), (own,), (move,))[1]

            return jax.vmap(product, 1, 1)(moves)

        self._loss = loss
        self._traced: dict[str, Callable[[Point, Tree], Array]] = {}
        self._data = data
        self._gradients = jax.jit(gradients, static_argnums=(0, 1))
        self._products = jax.jit(products, static_argnums=(0, 1))

    def value(self, of: str, point: Columns) -> np.ndarray:
        """It also traces the loss, which the derivatives need."""
        with jax.enable_x64(True):
            at = {player: jnp.asarray(column[:, 0]) for player, column in point.items()}
            self._traced[of] = _traced(partial(self._loss, of), at, self._data)
            return np.asarray(jax.jit(self._traced[of])(at, self._data))

    def gradient(self, of: str, player: str, point: Columns) -> Floats:
        return _in_chunks(partial(self._gradients, of, player, data=self._data), point)

    def second(self, of: str, player: str, point: Columns) -> Product:
        with jax.enable_x64(True):
            at = {name: jnp.asarray(column[:, 0]) for name, column in point.items()}
        return partial(_in_chunks, partial(self._products, of, player, point=at, data=self._data))


def _traced(loss: Callable[[Point, Tree], Array], point: Point, data: Tree) -> Callable[[Point, Tree], Array]:
    """With copies of its constants.

    JAX converts a NumPy array once, for as long as any trace holds it, whatever the precision of later ones. So a
    trace of ours must not hold the user's arrays, and one of theirs in float32 must be dropped first.
    """

    def trace() -> tuple[Any, list[Array], bool]:
        closed = jax.make_jaxpr(lambda *arguments: loss(*arguments))(point, data)
        is_stale = any(not isinstance(c, jax.Array) and c.dtype in ("float32", "int32") for c in closed.consts)
        return closed.jaxpr, [c if isinstance(c, jax.Array) else np.array(c) for c in closed.consts], is_stale

    program, constants, is_stale = trace()
    if is_stale:
        jax.clear_caches()  # type: ignore[no-untyped-call]
        gc.collect()
        program, constants, _ = trace()
    return lambda *arguments: jax.core.eval_jaxpr(program, constants, *jax.tree.leaves(arguments))[0]


def _in_chunks(function: Callable[[Columns], Array], arrays: Columns) -> Floats:
    """It gets one column or a fixed number, so JAX compiles it twice at most."""
    count = max(array.shape[1] for array in arrays.values())
    width = 1 if count < 8 else _COLUMNS
    parts = []
    with jax.enable_x64(True):
        for first in range(0, count, width):
            places = np.arange(first, first + width)
            chunk = arrays if count == 1 else {p: array.take(places, 1, mode="clip") for p, array in arrays.items()}
            parts.append(np.asarray(function(dict(chunk))))
    return np.hstack(parts)[:, :count]
