"""The equilibrium of a game on arrays, and the set of equilibria that it lies in."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import scipy.linalg

from triadyn_core.arrays import Floats
from triadyn_core.errors import EquilibriumError, InputError
from triadyn_numeric.matrices.game import ACCUMULATED, ArrayGame, QuadraticGame
from triadyn_numeric.matrices.play import ArrayPlay
from triadyn_numeric.matrices.rank import EPSILON, Decomposition
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.parameters import Binding

_RESIDUAL = 1e-9
"""How nearly, relative to the sizes involved, an equation in double precision must hold to count as solved."""
_NEWTON_STEPS = 200


@dataclass(frozen=True)
class ArrayEquilibrium:
    point: Floats
    second_order_part: QuadraticGame
    neutral: Floats
    """A basis of the set of equilibria through the point."""
    is_degenerate: bool = False
    """Whether the Jacobian is singular in directions that are not equilibria."""
    residual: float | None = None
    doubt: str = ""
    """Why the linearisation gives no verdict; empty if it does."""

    @property
    def neutral_roots(self) -> int:
        return 0 if self.is_degenerate else self.neutral.shape[1]


class SelfLocatingGame(ArrayGame):
    @abstractmethod
    def equilibrium(self, given: Floats | None, guess: Floats | None) -> ArrayEquilibrium: ...


def check_linear(dynamics: Dynamics) -> None:
    if dynamics.drivers:
        raise InputError(
            "Without formulas, random orders and schedules can only be simulated. Use a fixed order and values."
        )
    if dynamics.no_linearisation or not dynamics.training.structure.is_linear:
        raise InputError(
            dynamics.no_linearisation or "This method is nonlinear, so without formulas it can only be simulated."
        )


def equilibrium_of(dynamics: Dynamics, play: ArrayPlay | None = None) -> ArrayEquilibrium:
    """The `play` matters only to a method such as LOLA, whose equilibria are its own."""
    check_linear(dynamics)
    game = cast(ArrayGame, dynamics.game)
    solver = _Solver(game, column(dynamics.equilibrium), column(dynamics.guess))
    if dynamics.keeps_equilibria:
        if "equilibrium" not in dynamics.derived:
            dynamics.derived["equilibrium"] = solver.of_the_game()
        return cast(ArrayEquilibrium, dynamics.derived["equilibrium"])
    if not isinstance(game, QuadraticGame) or play is None:
        raise InputError(
            "This method moves the equilibria, so a nonlinear matrix game or a game of functions can only simulate it."
        )
    origin = np.zeros((game.size, 1))
    jacobian = replace(play, game=game.second_order_part(origin)).residuals(np.eye(game.size))
    return solver.of_linear(jacobian, play.residuals(origin))


def column(point: Binding | None) -> Floats | None:
    return None if point is None else np.concatenate(list(point.values()))


def confirmed(game: ArrayGame, point: Floats) -> ArrayEquilibrium:
    """In a nonlinear game, the null space counts as neutral only if the equilibria really fill it."""
    local = game.second_order_part(point)
    size = max(1e-100, float(np.abs(point).max()))
    found = Decomposition(local.jacobian, game.precision)
    flat = found.null_spaces[1]
    trials = np.hstack([point, point + size * flat @ np.random.default_rng(0).normal(size=(flat.shape[1], 2))])
    is_resting = np.abs(game.gradients(trials)).max(axis=0) <= _tolerance(game) * size * found.values.max(initial=0)
    if not is_resting[0]:
        raise EquilibriumError(f"The given point is not an equilibrium. {game.equilibrium_hint}")
    return ArrayEquilibrium(point, local, flat, not is_resting.all())


def _tolerance(game: ArrayGame) -> float:
    return max(_RESIDUAL, ACCUMULATED * max(game.precision, game.constant_precision))


@dataclass(frozen=True)
class _Solver:
    game: ArrayGame
    given: Floats | None
    guess: Floats | None

    def of_the_game(self) -> ArrayEquilibrium:
        game = self.game
        origin = np.zeros((self.game.size, 1))
        if isinstance(game, SelfLocatingGame):
            return game.equilibrium(self.given, self.guess)
        if not isinstance(game, QuadraticGame):
            return confirmed(game, self._by_newton() if self.given is None else self.given)
        offset = game.gradients(origin)
        if game.coupling is None:
            return self.of_linear(game.jacobian, offset)
        rows = game.sizes["theta"]
        found = game.coupling_decomposition
        point = np.concatenate([origin[:rows], self._solution(found, offset[:rows])])
        return self._chosen(game.jacobian, offset, point, scipy.linalg.block_diag(*found.null_spaces))

    def of_linear(self, jacobian: Floats, offset: Floats) -> ArrayEquilibrium:
        found = Decomposition(jacobian, self.game.precision)
        return self._chosen(jacobian, offset, self._solution(found, -offset), found.null_spaces[1])

    def _by_newton(self) -> Floats:
        if (point := self.guess) is None:
            raise EquilibriumError(f"This game may have several equilibria. Choose one. {self.game.equilibrium_hint}")
        size = np.abs(point).max() or 1
        noise = 64 * EPSILON * size
        for _ in range(_NEWTON_STEPS):
            jacobian = self.game.second_order_part(point).jacobian
            residual = self.game.gradients(point)
            if not np.isfinite(jacobian.sum() + residual.sum()):
                break
            # Levenberg and Marquardt's damping keeps the steps from sliding along a set of equilibria.
            damping = np.abs(jacobian).max() * np.abs(residual).max() / size
            damped = np.vstack([jacobian, np.sqrt(damping) * np.eye(len(point))])
            step = np.linalg.lstsq(damped, np.vstack([residual, 0 * residual]))[0]
            point = point - step
            if np.abs(step).max() <= noise + 64 * EPSILON * np.abs(point).max():
                return np.where(np.abs(point) <= 4 * noise, 0, point)  # Rounding noise would raise the Jacobian's rank.
        raise EquilibriumError("Newton's method reaches no equilibrium from the point for near. Give a closer one.")

    def _solution(self, found: Decomposition, target: Floats) -> Floats:
        solution = found.solve(target)
        is_solved = found.rank == len(target) or self._solves(found.matrix, solution, target)
        if not (is_solved and found.reaches(target, _tolerance(self.game))):
            raise EquilibriumError(
                "There is no equilibrium: the constant term is not in the range of the matrices, so training drifts "
                "for ever. Change the constant, or simulate to see the drift."
            )
        return solution

    def _chosen(self, jacobian: Floats, offset: Floats, point: Floats, neutral: Floats) -> ArrayEquilibrium:
        if self.given is not None and not self._solves(jacobian, self.given, -offset):
            raise EquilibriumError(
                "The given point is not an equilibrium. Correct it, or leave it out to have it solved for."
            )
        if self.guess is not None:
            point = point + neutral @ (neutral.T @ (self.guess - point))
        point = point if self.given is None else self.given
        return ArrayEquilibrium(point, self.game.second_order_part(point), neutral)

    def _solves(self, matrix: Floats, point: Floats, target: Floats) -> bool:
        rounding = max(self.game.size * EPSILON, 2 * self.game.precision) * (np.abs(matrix) @ np.abs(point)).max()
        return bool(np.abs(matrix @ point - target).max() <= _tolerance(self.game) * np.abs(target).max() + rounding)
