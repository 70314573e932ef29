"""One run in a game on arrays."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Outcome, Verdict
from triadyn_numeric.matrices.equilibrium import column
from triadyn_numeric.matrices.game import ArrayGame
from triadyn_numeric.matrices.play import ArrayPlay, flatten
from triadyn_numeric.matrices.rank import Decomposition
from triadyn_numeric.matrices.rounds import Rounds
from triadyn_numeric.runs.pace import Pace
from triadyn_numeric.runs.path import Run, Stretch
from triadyn_numeric.runs.rest import is_on_own_scale, rest_slack, rounding_level
from triadyn_numeric.runs.setup import distances
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.parameters import Values


class ArrayRun(Run):
    def __init__(
        self,
        dynamics: Dynamics,
        values: Values | None,
        start: object,
        target: object,
        seed: int,
        verdict_near: Callable[[Values], Verdict],
    ) -> None:
        self._game = game = cast(ArrayGame, dynamics.game)
        self._keeps_equilibria = dynamics.keeps_equilibria
        self._verdict_near = verdict_near
        self._play = ArrayPlay.at(game, dynamics.training, values)
        self._rounds = Rounds.of(dynamics.training, values, seed, np.float64)
        self._count = 0
        first = game.read_column(start, "start")
        given = column(dynamics.equilibrium)
        self._target = game.read_column(target if target is not None else 0 if given is None else given, "target")
        with np.errstate(all="ignore"):
            self._state = self._play.resting(first)
        self.settings = {"start": first[:, 0].tolist(), "target": self._target[:, 0].tolist()}
        self.settings |= {"seed": seed} if dynamics.drivers.noise else {}
        self.places = dict(game.slices)
        self.pace = Pace(1)

    def point(self) -> Floats:
        return np.concatenate(list(self._state.point.values())).T

    def advance(self, length: int, records: int) -> Stretch:
        points: list[Floats] = []
        with np.errstate(all="ignore"):
            for step in range(1, length * records + 1):
                self._state = self._rounds.played(self._game, self._state, self._count)
                self._count += 1
                if not np.isfinite(point := self.point()).all():
                    return Stretch(np.concatenate([*points, point]), step)
                if step % length == 0:
                    points.append(point)
        return Stretch(np.concatenate(points))

    def distances(self, points: Floats) -> Floats:
        return distances(points - self._target)

    def outcome(self, start: Floats) -> Outcome:
        game = self._game
        end = self.point().T
        state = self._state
        slack = rest_slack(start, end)
        for ahead in range(2):
            with np.errstate(all="ignore"):
                state = self._rounds.played(game, state, self._count + ahead)
                if not (np.abs(flatten(state)[: game.size] - end) <= slack).all():
                    return Outcome.MOVING
        if game.is_matrix_free:  # Its spectrum would take far longer than the run.
            first, last = (np.abs(game.gradients(point)).max() for point in (start, end))
            return Outcome.SETTLED if last <= 1e-6 * first else Outcome.MOVING
        if self._keeps_equilibria:
            jacobian = game.second_order_part(end).jacobian
            gradients = game.gradients(end)
            correction = Decomposition(jacobian, game.precision).solve(gradients)
            unexplained = np.abs(jacobian @ correction - gradients).max()
            if (np.abs(correction) > slack).any() or unexplained > 1e-3 * slack.max() * np.abs(jacobian).max():
                return Outcome.MOVING
            if not is_on_own_scale(end - correction, correction, rounding_level(start, end), True)[0]:
                return Outcome.MOVING
        with suppress(InputError):
            if self._verdict_near(game.split(np.where(np.abs(end) <= slack, 0, end)[:, 0])) is Verdict.UNSTABLE:
                return Outcome.STALLED
        return Outcome.SETTLED
