"""A game, the players' learning rules and their order, played once on symbols."""

from collections.abc import Collection

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.play import State, at_rest, play_round, rest_residual
from triadyn_core.names import canonical
from triadyn_symbolic.algebra.ring import without_factors
from triadyn_symbolic.model.constraints import check_rules, constrained_rest, onto_simplices
from triadyn_symbolic.model.domains import Simplex
from triadyn_symbolic.model.drivers import Drivers
from triadyn_symbolic.model.driving import drive
from triadyn_symbolic.model.game import AbstractGame, Game
from triadyn_symbolic.model.noise import GivenNoise, read_noise
from triadyn_symbolic.model.order import Order
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.responses import Responses
from triadyn_symbolic.model.rules import Methods
from triadyn_symbolic.model.sampling import Resample, Sampling
from triadyn_symbolic.model.schedule import GivenSchedule, read_schedule
from triadyn_symbolic.model.step_map import Slot, StepMap, needed_for
from triadyn_symbolic.model.symbolic_field import SymbolicField
from triadyn_symbolic.model.system import System
from triadyn_symbolic.model.training import Training
from triadyn_symbolic.model.vector import Vector
from triadyn_symbolic.typed.reader import read_condition

_TOO_SLOW = "This method takes too long to write out for this game. Give numbers to some symbols."


class Dynamics(System):
    """Training in a game. In each round the stages move in turn, and the players of a stage all read the same point.

    Args:
        game: A `Game`, or a built-in game with matrices.
        method: One rule for everybody, or one for each player in a list or a dictionary.
        order: "alternating" by default; "simultaneous", "maximizer-first", or stages such as "5*x > y, z".
            "shuffled" is one player at a time, in a new order each round, and "random" is one player a round. A
            `Periodic` of orders changes from round to round.
        equilibrium: The exact point or family to analyse. It is solved for if left out. In a finite game it may
            be "uniform", or a list of probabilities for each player.
        assume: Inequalities such as "eta > 0, x > 0". Those on the variables choose the equilibrium.
        near: A point close to the equilibrium that is wanted.
        noise: Names in the losses or the methods that are drawn afresh each round, each with a list of equally likely
            values, `{value: probability}`, "normal", or `{"mean": …, "variance": …}`.
        resample: How often the losses see a new sample: each "round", each "stage", or for each "gradient", so that a
            correction's second one has its own.
        schedule: Names that take some values in turn, such as `{"k": [1, 3]}`.

    >>> td.Dynamics(td.Game({"x": "x*y", "y": "-x*y"}), td.HeavyBall(), "alternating").parameters
    ('beta_x', 'beta_y', 'eta')
    """

    def __init__(
        self,
        game: AbstractGame,
        method: Methods = "heavy-ball",
        order: Order | None = None,
        equilibrium: Values | None = None,
        assume: object = None,
        near: Values | None = None,
        *,
        noise: GivenNoise = None,
        resample: Resample = "round",
        schedule: GivenSchedule = None,
    ) -> None:
        if not isinstance(game, AbstractGame):
            raise InputError(f"Expected a Game, not {type(game).__name__}. Write Game({{player: loss}}).")
        self.game = game
        self.scope = game.scope
        self._own_drivers = own = Drivers(read_noise(noise), read_schedule(schedule))
        self._resample = resample
        self.training = training = _training(game, method, order, {symbol.name for symbol in own.symbols})
        self.order = training.order
        self.hyperparameters = training.hyperparameters
        self.step_sizes = training.step_sizes
        self.no_linearisation = training.no_linearisation
        self.has_formulas = isinstance(game, Game)
        check_rules(game, training.rules)
        if isinstance(game, Game):
            with limits.deadline(_TOO_SLOW):
                drivers = self._write_out(game, Sampling(own.noise, resample, training.turns), assume)
            drive(self, drivers)
        elif own:
            raise InputError("Noise and schedules are for names in formulas, and this game has none. Leave them out.")
        else:
            self.drivers = training.drivers
            self.keeps_equilibria = not training.drifting and training.structure.follows_gradients
        taken = {*map(str, game.parameters), *training.parameters, *game.scope.variables}
        self.groups = {name: members for name, members in training.groups.items() if name not in taken}
        super().__init__(equilibrium, assume, near)

    def _write_out(self, game: Game, sampling: Sampling, assume: object) -> Drivers:
        rules = self.training.rules
        responses = Responses(game, read_condition(assume, self.scope) if assume not in (None, "") else sp.true)
        field = SymbolicField(rules, responses, names_steps=False)
        playing = SymbolicField(rules, responses, sampling=sampling)
        resting = at_rest(field, rules, {player: Vector(own) for player, own in game.variables.items()})
        self.step_map = self._played(playing, resting)
        self.known_at_rest = playing.known_at_rest
        self.no_simulation = responses.no_simulation
        self.sources = (*game.losses.values(), *game.folded)
        drivers = Drivers(sampling.noise, self.training.drivers.schedule | self._own_drivers.schedule)
        steps = set(self.step_map.parameters).difference(game.parameters, sampling.noise.symbols)
        if game.is_constrained:
            found = constrained_rest(field, self.training, resting, steps)
            self.rest_equations, self.requirements, complementarity, self.no_analysis = found
            self.keeps_equilibria = complementarity is not None
            self.complementarity = complementarity if drivers.symbols.isdisjoint(game.parameters) else None
        else:
            self._rest_freely(field, resting, steps)
        self.requirements = (*field.requirements, *self.requirements)
        return drivers

    def _rest_freely(self, field: SymbolicField, resting: State, steps: set[sp.Symbol]) -> None:
        rules = self.training.rules
        drifting = self.training.drifting
        residuals = [rule.rest_direction(field, player, resting.point, rules) for player, rule in rules.items()]
        # Once one player rests where its gradient is not zero, the others' corrections do not vanish there either.
        self.keeps_equilibria = not drifting and list(map(tuple, residuals)) == list(field.game.gradients.values())
        if not self.keeps_equilibria:
            residuals = [rest_residual(field, rules, player, resting, player in drifting) for player in rules]
            residuals = [[without_factors(entry, steps) for entry in residual] for residual in residuals]
        self.rest_equations = tuple(entry for residual in residuals for entry in residual)

    def _played(self, field: SymbolicField, resting: State) -> StepMap:
        game = field.game
        slots = []
        before = State(resting.point, {player: dict(memory) for player, memory in resting.memory.items()})
        for player, name, _ in resting.slots():
            variables = game.variables[player]
            own = [
                Slot(sp.Symbol(f"_{v}.{name}"), v, memory=canonical(name)) if name else Slot(v, v) for v in variables
            ]
            if name:
                before.memory[player][name] = Vector(slot.symbol for slot in own)
            slots += own

        def flat(state: State) -> tuple[sp.Expr, ...]:
            return tuple(entry for _, _, array in state.slots() for entry in array)

        before, off_simplex = onto_simplices(field, self.training.rules, before, resting)
        outputs = flat(play_round(field, self.training.rules, self.training.stages, before))
        # Memory that simply holds the last position is the variable one step ago.
        slots = [
            Slot(slot.symbol, slot.variable, lag=1) if slot.memory and output == slot.variable else slot
            for slot, output in zip(slots, outputs)
        ]
        return StepMap(tuple(slots), needed_for(outputs, field.steps), outputs, flat(resting), off_simplex=off_simplex)

    def spelled_out(self, given: object, default: bool = False) -> object:
        return self.game.spelled_out(given, default)

    @property
    def simplices(self) -> list[tuple[str, ...]]:
        domains = self.game.domains.values() if isinstance(self.game, Game) else ()
        return [tuple(map(str, domain.variables)) for domain in domains if isinstance(domain, Simplex)]

    def _symbols(self) -> Collection[sp.Symbol]:
        return super()._symbols() if self.has_formulas else list(map(sp.Symbol, self.training.parameters))

    def _read_point(self, point: Values, is_exact: bool) -> Binding:
        if self.has_formulas:
            return super()._read_point(point, is_exact)
        return self.game.read_point(point, "equilibrium" if is_exact else "point for near")

    def description(self) -> JsonObject:
        game = self.game.description()
        methods = self.training.description()
        own = game.pop("players", {})
        players = {player: own.get(player, {}) | {"method": method} for player, method in methods.items()}
        drivers = self._own_drivers.description() | ({} if self._resample == "round" else {"resample": self._resample})
        return {**game, "order": self.order, "players": players, **drivers, **self._choice_described()}

    def fingerprint(self) -> bytes:
        if self.has_formulas:
            return super().fingerprint()
        return self.training.fingerprint() + self.game.fingerprint()

    def __repr__(self) -> str:
        drivers = "".join(f", {key}={value}" for key, value in self._own_drivers.description().items())
        return f"Dynamics({self.game}, {self.training.rules}, order={self.order!r}{drivers})"


def _training(game: AbstractGame, method: Methods, order: Order | None, driven: set[str]) -> Training:
    if not game.is_one_eigenvalue:
        order = "alternating" if order is None else order
        return Training(game.players, game.maximizers, method, order, game.scope.variables, driven.__contains__)
    found = Training(game.players, (), method, order or "simultaneous", game.scope.variables, lambda _: True)
    if len(found.stages) > 1 or found.turns.gates or len(set(found.rules.values())) > 1:
        raise InputError(
            "An eigenvalue decides the rate only under simultaneous play with one rule for all. For other training, "
            "use quadratic_minmax or the game itself."
        )
    return found
