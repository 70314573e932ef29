"""Methods and orders side by side, each at its best."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import inf

import sympy as sp

from triadyn_core.display import Tabular
from triadyn_core.errors import InputError, RestlessError, unknown
from triadyn_core.methods.base import Method
from triadyn_core.methods.catalogue import method_name, read_method
from triadyn_core.names import canonical_keys
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.analyses.tune import Tuning, tune
from triadyn_numeric.support.workers import Progress
from triadyn_numeric.tuning.problem import Bounds
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import AbstractGame
from triadyn_symbolic.model.noise import GivenNoise, read_noise
from triadyn_symbolic.model.order import Order, read_order
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.ranges import WorstCase, read_worst_case
from triadyn_symbolic.model.sampling import Resample
from triadyn_symbolic.model.schedule import GivenSchedule, read_schedule

DEFAULT_METHODS = ("gradient-descent", "heavy-ball", "nesterov", "optimistic", "extragradient", "consensus")


@dataclass(frozen=True)
class Entry:
    method: str
    order: str
    best: Tuning | None
    """None if this combination cannot be analysed; `note` then says why."""
    note: str = ""

    def cells(self) -> list[str]:
        if self.best is None:
            return [self.method, self.order, "none", "", "", self.note]
        steps = f"{self.best.steps_per_digit:.3g}" if self.best.verdict is Verdict.STABLE else "never"
        values = " ".join(
            f"{name}={value:.4g}{' (bound)' * (name in self.best.at_bounds)}"
            for name, value in self.best.values.items()
        )
        radius = f"{self.best.radius:.6g}" if not 0 < abs(self.best.margin) < 1e-5 else f"1{-self.best.margin:+.2e}"
        return [self.method, self.order, str(self.best.verdict), radius, steps, values]


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    """Methods and orders as `entries`, the fastest first. A step is one round of play, whatever it costs.

    Each entry has a `method`, an `order`, and its `best` tuning; or None there, and a `note` that says why.

    >>> td.compare(td.games.bilinear(), methods=["adam"], orders=["alternating"]).entries[0].best is None
    True
    """

    result_kind = "comparison"
    entries: tuple[Entry, ...]

    def table(self) -> list[list[str]]:
        header = ["method", "order", "verdict", "best radius", "steps per digit", "at"]
        return [header, *(entry.cells() for entry in self.entries)]


def compare(
    game: AbstractGame,
    values: Values | None = None,
    *,
    methods: Sequence[Method | str] = DEFAULT_METHODS,
    orders: Sequence[Order] | None = None,
    over: Bounds | None = None,
    worst_case: WorstCase | None = None,
    equilibrium: Values | None = None,
    near: Values | None = None,
    assume: object = None,
    noise: GivenNoise = None,
    resample: Resample = "round",
    schedule: GivenSchedule = None,
    progress: Progress | None = None,
) -> Comparison:
    """Tunes every method under every order, and ranks them by their radius.

    Args:
        game: The game to train in.
        values: Fixed values. Each goes to the methods that have a parameter of its name.
        methods: Methods, or their names.
        orders: By default the named ones that differ for this game.
        over: Bounds to tune within. Any other hyperparameter is tuned within its method's `bounds`.
        worst_case: As for `tune`.
        equilibrium: As for `Dynamics`.
        near: Likewise.
        assume: Likewise.
        noise: Likewise.
        resample: Likewise.
        schedule: Likewise.
        progress: Called with the work done and the work in all.

    Returns:
        An entry for each method and order, the fastest first.

    >>> td.compare(td.games.bilinear(), methods=["gda", "extragradient"], orders=["simultaneous"]).entries[0].method
    'extragradient'
    """
    if not isinstance(game, AbstractGame):
        raise InputError(f"compare needs a Game, not {type(game).__name__}. It builds the dynamics itself.")
    fixed = canonical_keys(values or {}, "values")
    bounds = canonical_keys(over or {}, "bounds")
    named = ["simultaneous", "alternating", *(["maximizer-first"] if game.maximizers else [])]
    named = named[:1] if game.is_one_eigenvalue else named
    if noise or schedule:  # Faults in these are the caller's, and no method's.
        read_noise(noise)
        read_schedule(schedule)
    distinct: dict[object, str] = {}
    for order in [orders] if isinstance(orders, str) else orders or named:
        found = read_order(order, game.players, game.maximizers)
        stages = found.stages
        # Beginning the round at another stage gives the same rates.
        turns = [stages[first:] + stages[:first] for first in range(1 if orders else len(stages))]
        distinct.setdefault(found.text if found.gates else min(turns), order if isinstance(order, str) else found.text)
    listed = [methods] if isinstance(methods, str | Method) else methods
    entries = []
    systems = []
    for method, order in product(map(read_method, listed), distinct.values()):
        try:
            system = Dynamics(
                game, method, order, equilibrium, assume, near, noise=noise, resample=resample, schedule=schedule
            )
            systems.append((method_name(method), order, system))
        except InputError as error:
            entries.append(Entry(method_name(method), order, None, str(error)))
    known = {name for *_, system in systems for name in (*system.parameters, *system.groups)}
    for name in {*fixed, *bounds} - known if systems else ():
        raise unknown("parameter", name, sorted(known))
    for done, (name, order, system) in enumerate(systems, 1):
        reason = system.no_linearisation
        try:
            best = None if reason else _tuned(system, fixed, bounds, worst_case or {})
        except RestlessError as error:
            best = None
            reason = str(error)
        entries.append(Entry(name, order, best, reason))
        if progress:
            progress(done, len(systems))
    return Comparison(tuple(sorted(entries, key=lambda entry: -entry.best.margin if entry.best else inf)))


def _tuned(system: Dynamics, fixed: dict[str, object], bounds: Bounds, worst_case: WorstCase) -> Tuning:
    own = {*system.parameters, *system.groups}
    fixed = {name: value for name, value in fixed.items() if name in own}
    bounds = {name: value for name, value in bounds.items() if name in own}
    shapes = read_worst_case(worst_case)
    worst = [symbol.name for shape in shapes for symbol in shape.symbols]
    given = {*map(str, system.bind(fixed, free=[*bounds, *worst])), *bounds, *worst}
    for layer in system.training.layers:
        for name, value in layer.hyperparameters().items():
            if isinstance(value, sp.Symbol) and value.name in own - given and name in layer.bounds:
                bounds.setdefault(value.name, layer.bounds[name])
    if not bounds and not worst_case:
        result = stability(system, fixed)
        return Tuning({}, {}, result, result.verdict is Verdict.STABLE)
    return tune(system, fixed, over=bounds, worst_case=worst_case)
