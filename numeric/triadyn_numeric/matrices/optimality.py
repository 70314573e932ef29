"""Whether an equilibrium of a game on arrays is a local Nash equilibrium, or a local minimax."""

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.vocabulary import Nash
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium
from triadyn_numeric.matrices.game import ACCUMULATED, ArrayGame
from triadyn_numeric.matrices.rank import definiteness


def has_no_gradient(game: ArrayGame, rest: ArrayEquilibrium) -> bool:
    size = max([1e-300, *(np.abs(block).max() for block in rest.second_order_part.blocks.values())])
    tolerance = max(1e-8, ACCUMULATED * game.precision) * size * max(1, np.abs(rest.point).max())
    return bool(np.abs(game.gradients(rest.point)).max() <= tolerance)


def nash_of(rest: ArrayEquilibrium) -> Nash | None:
    local = rest.second_order_part
    lowest = min(definiteness(local.blocks.get((p, p), np.zeros((1, 1))), local.precision) for p in local.players)
    return None if rest.doubt else Nash.STRICT if lowest > 0 else Nash.NO if lowest < 0 else Nash.WEAK


def minimax_of(game: ArrayGame, rest: ArrayEquilibrium) -> bool | None:
    """None unless there are two players, and what one gains from their coupling the other loses."""
    local = rest.second_order_part
    if len(game.players) != 2 or rest.doubt:
        return None
    leader, follower = sorted(game.players, key=game.maximizers.__contains__)

    def block(row: str, column: str) -> Floats:
        return np.asarray(local.blocks.get((row, column), np.zeros((game.sizes[row], game.sizes[column]))))

    coupling = block(leader, follower)
    if np.abs(coupling + block(follower, leader).T).max() > ACCUMULATED * game.precision * np.abs(coupling).max():
        return None
    if (follower, follower) not in local.blocks or definiteness(block(follower, follower), game.precision) <= 0:
        return False
    complement = block(leader, leader) + coupling @ np.linalg.solve(block(follower, follower), coupling.T)
    return bool(definiteness((complement + complement.T) / 2, ACCUMULATED * game.precision) > 0)
