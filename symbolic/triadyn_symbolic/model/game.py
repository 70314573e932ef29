"""A game: who controls which variables, and what each of them minimises."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical, canonical_keys
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.model.domains import Box, Domain
from triadyn_symbolic.model.ranges import ends_of, is_open
from triadyn_symbolic.typed.definitions import lines_of, read_definitions
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.parser import RESERVED
from triadyn_symbolic.typed.reader import read
from triadyn_symbolic.typed.scope import Scope


class AbstractGame:
    """Who plays. `Game` adds formulas for the losses, and the numeric package's `ArrayGame` their derivatives."""

    players: tuple[str, ...]
    maximizers: tuple[str, ...]
    scope: Scope
    """The names of the variables, and of what is defined in terms of them."""
    parameters: Set[sp.Symbol] = frozenset()
    is_one_eigenvalue = False
    """Whether it stands for one eigenvalue of a larger game, so that its players must learn alike and together."""

    def spelled_out(self, given: object, default: bool) -> object:
        """A point in any short form that this kind of game allows, by variable."""
        return given

    def read_point(self, given: object, what: str) -> dict[sp.Symbol, object]:
        """In a game without formulas, each player's entries."""
        raise NotImplementedError

    def description(self) -> JsonObject:
        """The keys of a study file that give this game."""
        raise NotImplementedError

    def fingerprint(self) -> bytes:
        """What decides the updates of a game without formulas."""
        raise NotImplementedError


class Game(AbstractGame):
    """A smooth game, in which each player minimises its own loss over its own variables.

    Args:
        losses: `{player: loss}`, in text or SymPy. Any name that is no variable and is not defined is a parameter.
        maximizers: The players whose expression is a payoff.
        variables: Such as `{"G": ["u", "v"]}`. By default a player controls the variable of its own name.
        where: Definitions that the losses use, such as `["Q = x + y", "cost(q) = c*q^2"]`.
        bounds: Such as `{"q1": (0, None), "q2": (0, "K")}`. Every step is projected onto them.

    >>> td.Game({"x": "x*(a - Q)", "y": "y*(a - Q)"}, maximizers=["x", "y"], where="Q = x + y").gradients["x"]
    (-a + 2*x + y,)
    """

    def __init__(
        self,
        losses: Mapping[str, object],
        maximizers: Iterable[str] = (),
        variables: Mapping[str, Iterable[str]] | None = None,
        where: str | Sequence[str] = (),
        bounds: Mapping[str, Sequence[object] | str] | None = None,
    ) -> None:
        given = canonical_keys(losses, "losses")
        owned = canonical_keys(variables or {}, "variables")
        if not given:
            raise InputError('A game needs a player. Give each a loss, as in {"x": "x*y", "y": "-x*y"}.')
        self.players = tuple(given)
        maximizing = _names(maximizers, "maximizers")
        for name in [*maximizing, *owned]:
            if name not in given:
                raise unknown("player", name, given)
        self.maximizers = tuple(player for player in given if player in maximizing)
        self.variables = {p: tuple(map(sp.Symbol, _names(owned.get(p, [p]), f"variables of {p}"))) for p in given}
        self.all_variables = tuple(variable for own in self.variables.values() for variable in own)
        check_variables(self.all_variables)
        for player, own in self.variables.items():
            if not own:
                raise InputError(f"Player {player} has no variables. Give it at least one.")
        self.folded: list[sp.Expr] = []
        scope = Scope([variable.name for variable in self.all_variables], folded=self.folded)
        scope = read_definitions(lines_of(where, "The definitions"), scope)
        self.objectives = {player: _read_objective(player, value, scope) for player, value in given.items()}
        self.scope = Scope(scope.variables, scope.definitions)
        self.losses = {p: -value if p in self.maximizers else value for p, value in self.objectives.items()}
        self.bounds = _read_bounds(bounds or {}, scope)
        boxes = {
            p: Box(own, *zip(*(self.bounds.get(v, (None, None)) for v in own))) for p, own in self.variables.items()
        }
        self.domains: dict[str, Domain] = dict(boxes)
        ends = (end for box in boxes.values() for end in box.constants)
        self.parameters = sp.Tuple(*self.losses.values(), *ends).free_symbols - set(self.all_variables)
        self._refuse_misread_names()

    @staticmethod
    def from_functions(
        losses: Mapping[str, Callable[..., object]],
        near: Mapping[str, object] | None = None,
        *,
        at: Mapping[str, object] | None = None,
        data: object = None,
        maximizers: Iterable[str] = (),
    ) -> AbstractGame:
        """A game whose losses are JAX or PyTorch functions. It is analysed in float64.

        Args:
            losses: `{player: f}`, where `f({player: weights})` is that player's loss.
            near: Each player's weights: arrays, nested in any way, or a PyTorch module. The equilibrium is the one
                that Newton's method reaches from there.
            at: Weights to analyse as they are, instead. Away from an equilibrium there are roots, but no verdict.
            data: Arrays, nested in any way, that each loss gets as its second argument.
            maximizers: The players whose function is a payoff.

        Returns:
            The game. Its `weights` turns a result's `equilibrium` back into nested weights.

        >>> game = td.Game.from_functions({"x": lambda w: (w["x"] ** 2 - 1) ** 2}, near={"x": 0.9})
        >>> round(td.stability(td.Dynamics(game, td.GradientDescent(0.1))).radius, 9)
        0.2
        """
        from triadyn_numeric.functions.game import FunctionGame

        return FunctionGame(losses, near, at, data, maximizers)

    @cached_property
    def gradients(self) -> dict[str, tuple[sp.Expr, ...]]:
        """Each player's gradient of its own loss, in its own variables."""
        return {p: tuple(derivative(self.losses[p], variable) for variable in self.variables[p]) for p in self.players}

    @property
    def is_constrained(self) -> bool:
        return any(domain.is_bounded for domain in self.domains.values())

    def _bounds_described(self) -> JsonObject:
        ends = {v.name: ":".join("" if end is None else source(end) for end in own) for v, own in self.bounds.items()}
        return {"bounds": ends} if ends else {}

    def description(self) -> JsonObject:
        players = {
            player: {
                "payoff" if player in self.maximizers else "loss": source(objective),
                "variables": [variable.name for variable in self.variables[player]],
            }
            for player, objective in self.objectives.items()
        }
        return {"players": players} | self._bounds_described()

    def _refuse_misread_names(self) -> None:
        names = [variable.name for variable in self.all_variables]
        for parameter in sorted(symbol.name for symbol in self.parameters):
            if parameter in self.players:
                raise InputError(f"'{parameter}' is a player, not a variable. Write the loss in its variables.")
            if factors := _split(parameter, names):
                raise InputError(
                    f"'{parameter}' could be one name or a product. Write {'*'.join(factors)}, or rename the parameter."
                )

    def __repr__(self) -> str:
        losses = {player: source(value) for player, value in self.objectives.items()}
        owned = {p: [v.name for v in own] for p, own in self.variables.items() if own != (sp.Symbol(p),)}
        extras = {"maximizers": list(self.maximizers), "variables": owned} | self._bounds_described()
        return f"Game({losses}{''.join(f', {key}={value}' for key, value in extras.items() if value)})"


def check_variables(variables: tuple[sp.Symbol, ...]) -> None:
    if len(variables) > limits.VARIABLES:
        raise LimitError(f"There are {len(variables)} variables; the limit is {limits.VARIABLES}. Use a smaller model.")
    for variable in variables:
        if variable.name in RESERVED:
            raise InputError(f"'{variable}' already has a meaning in expressions. Choose another name.")
        if variables.count(variable) > 1:
            raise InputError(f"The variable '{variable}' is listed twice. Give it to one player, once.")


def _names(names: Iterable[str], what: str) -> list[str]:
    if not isinstance(names, Iterable):
        raise InputError(f"The {what} must be a list of names.")
    return [canonical(name) for name in (names.split(",") if isinstance(names, str) else names)]


def _read_bounds(given: Mapping[str, object], scope: Scope) -> dict[sp.Symbol, tuple[sp.Expr | None, ...]]:
    found = {}
    for name, ends in canonical_keys(given, "bounds").items():
        if name not in scope.variables:
            raise unknown("variable in the bounds:", name, scope.variables)
        low, high = own = tuple(None if is_open(end) else read(end, scope) for end in ends_of(name, ends))
        if any(end is not None and end.has(*map(sp.Symbol, scope.variables)) for end in own):
            raise InputError(f"A bound of {name} depends on a variable. Bounds are numbers, or formulas in parameters.")
        if low is not None and high is not None and (high - low).is_nonpositive:
            raise InputError(f"The bounds of {name} run from {low} to {high}. Put a lower one first.")
        found[sp.Symbol(name)] = own
    return found


def _read_objective(player: str, value: object, scope: Scope) -> sp.Expr:
    try:
        return read(value, scope)
    except InputError as error:
        raise type(error)(f"In the objective of {player}: {error}") from None


def _split(word: str, names: list[str]) -> list[str] | None:
    """`word` as a run of `names`, if it is one."""
    runs: dict[int, list[str]] = {0: []}
    for place in range(len(word)):
        for name in names:
            if place in runs and word.startswith(name, place):
                runs[place + len(name)] = [*runs[place], name]
    return runs.get(len(word))
