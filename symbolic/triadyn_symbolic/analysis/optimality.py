"""What an equilibrium is worth to the players: a local Nash equilibrium, or a local minimax."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import sympy as sp

from triadyn_core.vocabulary import Nash
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.ring import tidy, vanishes
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import is_tiny, sign
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.model.domains import Box, Simplex
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System


class _UnknownError(Exception):
    """The answer depends on a parameter that has no value."""


@dataclass(frozen=True)
class _Freedom:
    """The variables that a player could change at no cost, to first order."""

    free: tuple[sp.Symbol, ...] = ()
    one_sided: tuple[sp.Symbol, ...] = ()
    """Those that are on a bound, though nothing presses them against it."""


@dataclass(frozen=True)
class Optimality:
    system: Dynamics
    game: Game
    binding: Binding
    point: Binding

    @staticmethod
    def of(system: System, binding: Binding, point: Binding) -> "Optimality | None":
        if not isinstance(system, Dynamics) or not isinstance(game := system.game, Game):
            return None
        return None if system.drivers.schedule.keys() & game.parameters else Optimality(system, game, binding, point)

    @property
    def nash(self) -> Nash | None:
        try:
            if self._freedoms is None:
                return Nash.NO
            found = Nash.STRICT
            for player, freedom in self._freedoms.items():
                if isinstance(self.game.domains[player], Simplex):
                    found = Nash.WEAK if len(freedom.free) > 1 else found
                    continue
                cones = [freedom.free, *((*freedom.free, variable) for variable in freedom.one_sided)]
                if any(self._inertia(player, cone)[1] for cone in cones):
                    return Nash.NO
                if self._inertia(player, every := freedom.free + freedom.one_sided)[0] < len(every):
                    found = Nash.WEAK
            return found
        except _UnknownError:
            return None

    @property
    def minimax(self) -> bool | None:
        """The follower's maximum is strict, and so is the leader's minimum of it. After Jin et al. (2020)."""
        game = self.game
        if len(game.players) != 2 or self.system.simplices:
            return None
        total = substitute(sp.Add(*game.losses.values()), self.binding)
        if total != 0 and not all(vanishes(derivative(total, variable)) for variable in game.all_variables):
            return None
        leader, follower = sorted(game.players, key=game.maximizers.__contains__)
        try:
            if (freedoms := self._freedoms) is None:
                return False
            if any(freedom.one_sided for freedom in freedoms.values()):
                return None
            first, second = (freedoms[player].free for player in (leader, follower))
            # The Schur complement has the positive eigenvalues of the whole Hessian.
            return self._inertia(follower, second)[0] == len(second) and self._inertia(leader, first + second) == (
                len(first),
                len(second),
            )
        except _UnknownError:
            return None

    def _at_rest(self, expression: sp.Expr) -> sp.Expr:
        value = substitute(substitute(self.system.noise.mean(expression), self.binding), self.point)
        return sp.S.Zero if value.has(Enclosed) and is_tiny(value) else value if value.has(Enclosed) else tidy(value)

    def _sign(self, expression: sp.Expr) -> int:
        return _sign_of(self._at_rest(expression))

    @cached_property
    def _freedoms(self) -> dict[str, _Freedom] | None:
        """None if a player gains by some move, to first order."""
        found = {}
        for player, domain in self.game.domains.items():
            gradient = self.game.gradients[player]
            own = self._in_box(domain, gradient) if isinstance(domain, Box) else self._on_simplex(domain, gradient)
            if own is None:
                return None
            found[player] = own
        return found

    def _in_box(self, box: Box, gradient: Sequence[sp.Expr]) -> _Freedom | None:
        free = []
        one_sided = []
        for place, (variable, slope) in enumerate(zip(box.variables, gradient)):
            if not (inward := [side for end, side in box.ends(place) if self._sign(variable - end) == 0]):
                if not self.system.keeps_equilibria and not vanishes(self._at_rest(slope)):
                    return None
                free.append(variable)
            elif (pressure := inward[0] * self._sign(slope)) < 0:
                return None
            elif pressure == 0:
                one_sided.append(variable)
        return _Freedom(tuple(free), tuple(one_sided))

    def _on_simplex(self, simplex: Simplex, gradient: Sequence[sp.Expr]) -> _Freedom | None:
        own = sp.Add(*(p * loss for p, loss in zip(simplex.variables, gradient)))
        regrets = [self._sign(loss - own) for loss in gradient]
        return None if min(regrets) < 0 else _Freedom(tuple(v for v, r in zip(simplex.variables, regrets) if r == 0))

    def _inertia(self, player: str, variables: Sequence[sp.Symbol]) -> tuple[int, int]:
        """How many eigenvalues of the Hessian of the player's loss are positive, and how many negative."""
        own = dict(zip(self.game.variables[player], self.game.gradients[player]))
        slopes = [own[v] if v in own else derivative(self.game.losses[player], v) for v in variables]
        hessian = [[self._at_rest(derivative(slope, v)) for v in variables] for slope in slopes]
        coefficients = _coefficients(hessian) if len(variables) > 1 else [sp.S.One, *(-row[0] for row in hessian)]
        signs = list(map(_sign_of, coefficients))
        # All its roots are real, so Descartes's rule counts them exactly.
        return _changes(signs), _changes([s * (-1) ** power for power, s in enumerate(signs)])


def _sign_of(value: sp.Expr) -> int:
    if value.free_symbols:
        raise _UnknownError
    return 0 if not value.is_Rational and is_tiny(value) else sign(value)


def _changes(signs: list[int]) -> int:
    return sum(a != b for a, b in pairwise(filter(None, signs)))


def _coefficients(rows: list[list[sp.Expr]]) -> list[sp.Expr]:
    """Of the characteristic polynomial."""
    names = {entry: sp.Dummy() for row in rows for entry in row if not entry.is_Rational}
    back = {name: entry for entry, name in names.items()}
    matrix = sp.Matrix([[names.get(entry, entry) for entry in row] for row in rows])
    return [coefficient.xreplace(back) for coefficient in matrix.charpoly().all_coeffs()]
