"""The round of play on symbols: arrays of expressions, and a record of every finished step."""

from collections.abc import Callable, Iterable
from copy import copy

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_core.methods.base import Field, Point, Rules, is_on_simplex
from triadyn_core.methods.implicit import BestResponse
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.matrices import determinant_of
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.model.domains import Simplex
from triadyn_symbolic.model.responses import Responses
from triadyn_symbolic.model.sampling import Place, Sampling
from triadyn_symbolic.model.step_map import is_affine
from triadyn_symbolic.model.vector import Vector


class SymbolicField(Field):
    """Views of it for a stage or a second sample share its records."""

    def __init__(
        self, rules: Rules, responses: Responses, names_steps: bool = True, sampling: Sampling | None = None
    ) -> None:
        self.game = responses.game
        self.responses = responses
        domains = self.game.domains
        self.shares = {p: rule.eta for p, rule in rules.items() if isinstance(rule, BestResponse)}
        self.centred = [p for p, rule in rules.items() if isinstance(domains[p], Simplex) and not is_on_simplex(rule)]
        """The players on a simplex who see only the part of their gradient that lies along it."""
        self.known_at_rest: dict[sp.Symbol, sp.Expr] = {}
        self._names_steps = names_steps
        self._sampling = sampling
        self._place = Place(0, 0, 0)
        self._steps: dict[sp.Expr, sp.Symbol] = {}
        self.requirements: list[Guard] = []
        """What the methods need in order to make sense, beyond their arithmetic being defined."""

    def _view(self, place: Place) -> "SymbolicField":
        view = copy(self)
        view._place = place
        return view

    def resampled(self) -> "SymbolicField":
        return self._view(self._place._replace(depth=self._place.depth + 1))

    def in_stage(self, repeat: int, stage: int) -> "SymbolicField":
        return self._view(Place(repeat, stage, 0))

    def if_moving(self, player: str, new: Vector, old: Vector) -> Vector:
        gate = self._sampling.gate(self._place, player) if self._sampling else None
        return new if gate is None else Vector(Cases(gate, moved, held) for moved, held in zip(self.keep(new), old))

    def _at(self, expressions: Iterable[sp.Expr], point: Point) -> Vector:
        values = {v: value for p, own in self.game.variables.items() for v, value in zip(own, point[p])}
        values |= self._sampling.sample(self._place) if self._sampling else {}
        return Vector(expression.xreplace(values) for expression in expressions)

    def _gradient(self, player: str, of: str) -> list[sp.Expr]:
        return [derivative(self.game.losses[of], variable) for variable in self.game.variables[player]]

    def gradient(self, player: str, point: Point, of: str | None = None) -> Vector:
        found = self._at(self._gradient(player, of) if of else self.game.gradients[player], point)
        return found - found.mean() if player in self.centred else found

    def projected(self, player: str, array: Vector) -> Vector:
        domain = self.game.domains[player]
        if isinstance(domain, Simplex) and player not in self.centred:
            return self.as_position(player, array)
        inside = domain.projected(array, self._known)
        if player not in self.shares:
            return inside
        # Up to the whole way to a best response, a step stays within the bounds. To project it would add a kink.
        return Vector(Cases(self.shares[player] - 1, beyond, within) for beyond, within in zip(inside, array))

    def as_position(self, player: str, array: Vector) -> Vector:
        """The same array, which at an equilibrium is where the player rests."""
        return Vector(map(self._known, array, self.game.variables[player])) if self._names_steps else array

    def _known(self, value: sp.Expr, at_rest: sp.Expr | None) -> sp.Expr:
        if at_rest is None or value.is_Atom:
            return self._named(value)
        if not self._names_steps:
            return at_rest
        self.known_at_rest[named := self._named(value)] = at_rest
        return named

    def to_best_response(self, player: str, point: Point, newton_step: Callable[[Vector], Vector]) -> Vector:
        x = point[player]
        formula = None if self.is_quadratic(player, in_own_variables=True) else self.responses.formula(player)
        step = newton_step(x)  # It also requires a minimum.
        step = step if formula is None else x - self._at(formula, point)
        domain = self.game.domains[player]
        return x - domain.projected(x - step, self._known) if domain.is_bounded else step

    def curvature(self, of: str, player: str, along: str, vector: Vector, point: Point) -> Vector:
        rows = ((derivative(entry, v) for v in self.game.variables[along]) for entry in self._gradient(player, of))
        return Vector(sp.Add(*(self._at(row, point) * vector)) for row in rows)

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        """By Cramer's rule, whose only pole is where the operator is singular."""
        unknowns = {player: Vector(sp.Dummy() for _ in array) for player, array in right.items()}
        flat = [u for array in unknowns.values() for u in array]
        images = operator(unknowns)
        entries = [[derivative(image, u) for u in flat] for player in right for image in images[player]]
        if positive:
            minors = (determinant_of([row[:k] for row in entries[:k]]) for k in range(1, len(flat) + 1))
            self.requirements += [Guard(minor, "positive", "a best response that does not exist") for minor in minors]
        if (whole := determinant_of(entries)) == 0 or any(g.expression.is_nonpositive for g in self.requirements):
            raise InputError(
                f"This method is undefined here for {', '.join(right)}: "
                f"{'the loss has no single minimum' if positive else 'its equations are singular'}. Choose another "
                "method."
            )
        column = [self._named(entry) for array in right.values() for entry in array]

        def solved(k: int) -> sp.Expr:
            cofactors = (
                [[*row[:k], sp.Integer(i == j), *row[k + 1 :]] for i, row in enumerate(entries)]
                for j in range(len(flat))
            )
            return sp.Add(*(determinant_of(matrix) * value for matrix, value in zip(cofactors, column))) / whole

        return {player: Vector(solved(flat.index(u)) for u in array) for player, array in unknowns.items()}

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        variables = self.game.variables[player] if in_own_variables else self.game.all_variables
        return all(is_affine(g, [derivative(g, v) for v in variables], variables) for g in self.game.gradients[player])

    def keep(self, array: Vector) -> Vector:
        return Vector(map(self._named, array))

    def _named(self, expression: sp.Expr) -> sp.Expr:
        if expression.is_Atom or not self._names_steps:
            return expression
        # No user's name starts with an underscore.
        return self._steps.setdefault(expression, sp.Symbol(f"_{len(self._steps):04}"))

    @property
    def steps(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        return [(symbol, expression) for expression, symbol in self._steps.items()]
