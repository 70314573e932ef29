"""Trains a GAN by the project's one round of play."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from triadyn_symbolic.errors import DivergenceError, InputError, unknown
from triadyn_symbolic.methods.adaptive import Adam
from triadyn_symbolic.methods.base import Method
from triadyn_symbolic.methods.catalogue import method_description
from triadyn_symbolic.methods.play import Stages, State, at_rest, play_round
from triadyn_symbolic.model.order import Order
from triadyn_symbolic.model.rules import Methods, converted
from triadyn_symbolic.model.system import Values

from triadyn_numeric.array_rules import numeric_rules, stand_in
from triadyn_numeric.files import check_output
from triadyn_numeric.gans.data import Data, task
from triadyn_numeric.gans.losses import GANS, Batch, GanField
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.model import MODEL_FILE, Model, load
from triadyn_numeric.gans.networks import PLAYERS, Networks
from triadyn_numeric.lanes.engine import Progress
from triadyn_numeric.runs.setup import whole

DEFAULT_METHOD = Adam(eta=2e-4, beta1=0.5)
DEFAULT_STEPS = 20_000
_LEG = 500
"""Each leg of this many steps has its own random stream, so a run is the same wherever it was interrupted."""
_AVERAGED_STEPS = 2000
"""The weights circle the equilibrium, so their average lies nearer to it. It plays no part in training."""
_WARM_UP = 2000
"""A classifier that learns from the first samples can pin a class to the wrong place for good."""
_CHECKPOINT_SECONDS = 2
_FARTHEST = 100
"""Samples this many standard deviations from the data mean that training has diverged."""

_Carry = tuple[State, Any]


def train(
    gan: str = "squid",
    data: Data | str = "six",
    *,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    method: Methods = DEFAULT_METHOD,
    order: Order = "alternating",
    values: Values | None = None,
    hidden: Sequence[int] = (32, 32),
    noise: int = 4,
    batch: int = 128,
    folder: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train "squid", "triple" or "three-player". The players are D, C and G, and maximizer-first means "D > C, G".

    `method`, `order` and `values` are as for any game. With a `folder`, the run keeps a checkpoint there and resumes
    from it, to the same result. Divergence raises DivergenceError and leaves the last good checkpoint.
    """
    if gan not in GANS:
        raise unknown("GAN", str(gan), GANS)
    data, steps = data if isinstance(data, Data) else task(str(data)), whole(steps, "steps")
    seed, batch = whole(seed, "seed"), whole(batch, "batch", 1, 10**5)
    if not isinstance(hidden, Sequence):
        raise InputError(f"hidden must list the widths of the layers, such as [32, 32], not {hidden}.")
    widths = tuple(whole(width, "Each hidden layer's width", 1, 10**4) for width in hidden)
    networks = Networks(len(data.columns), len(data.labels), widths, whole(noise, "noise", 1, 10**4))
    scalar = stand_in(PLAYERS, ["D"], method, order)
    rules = {p: converted(rule, lambda _, value: float(value)) for p, rule in numeric_rules(scalar, values).items()}
    described = {player: method_description(rule) for player, rule in rules.items()}
    settings = {"gan": gan, "data": data.checksum, "seed": seed, "batch": batch, "hidden": list(widths)}
    settings |= {"noise": networks.noise, "order": scalar.order, "method": described}
    draws, scorer = _Draws(data, networks, batch, seed), Scorer(data)
    model = _resumed(folder, settings, steps) or _untrained(data, networks, rules, settings, draws)
    advance, saved_at = _compiled(gan, networks, tuple(rules.items()), scalar.stages), time.monotonic()
    try:
        while model.step < steps:
            leg, first = divmod(model.step, _LEG)
            last = min(_LEG, first + steps - model.step)
            carry = model.state, model.average
            (state, average), losses = advance(carry, draws.points, draws.leg(leg), float(leg * _LEG), first, last)
            model = _recorded(
                replace(model, state=state, average=average, step=leg * _LEG + last), losses, scorer, model.step, folder
            )
            if folder is not None and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                model.save(folder)
                saved_at = time.monotonic()
            if progress:
                progress(model.step, steps)
    finally:
        if folder is not None:
            model.save(folder)
    return model


class _Draws:
    """Batches with the classes equally likely, whatever their sizes in the data."""

    def __init__(self, data: Data, networks: Networks, batch: int, seed: int) -> None:
        training = np.flatnonzero(~data.is_held_out)
        training = training[np.argsort(data.classes[training], kind="stable")]
        self.points = jnp.asarray(data.standard[training], jnp.float32)
        self.counts = np.bincount(data.classes[training])
        self.firsts, self.networks, self.batch, self.seed = np.cumsum(self.counts) - self.counts, networks, batch, seed

    def leg(self, number: int) -> Batch:
        """For each step of the leg: rows of `points` and class numbers, in place of the points and one-hot labels."""
        generator, shape = np.random.default_rng([self.seed, number]), (_LEG, self.batch)
        real, wanted = generator.integers(len(self.counts), size=(2, *shape), dtype=np.int32)
        rows = (self.firsts[real] + generator.random(shape) * self.counts[real]).astype(np.int32)
        noise = generator.standard_normal((*shape, self.networks.noise), np.float32)
        return Batch(rows, real, noise, wanted, np.float32(number * _LEG >= _WARM_UP))


def _field(gan: str, networks: Networks, points: Any, leg: Batch, step: Any) -> GanField:
    y, y_z = (jax.nn.one_hot(classes[step], networks.classes, dtype=jnp.float32) for classes in (leg.y, leg.y_z))
    return GanField(gan, networks, Batch(points[leg.x[step]], y, leg.z[step], y_z, leg.trust))


@lru_cache(maxsize=16)
def _compiled(
    gan: str, networks: Networks, rules: tuple[tuple[str, Method], ...], stages: Stages
) -> Callable[..., Any]:
    def advance(carry: _Carry, points: Any, leg: Batch, before: Any, first: Any, last: Any) -> tuple[_Carry, Any]:
        """Steps `first` to `last` of a leg that has `before` steps before it."""

        def step(index: Any, carry: _Carry) -> _Carry:
            state = play_round(_field(gan, networks, points, leg, index), dict(rules), stages, carry[0])
            weight = jnp.maximum(1 / _AVERAGED_STEPS, 10 / (before + index + 10))
            return state, carry[1] + weight * (state.point["G"] - carry[1])

        carry = jax.lax.fori_loop(first, last, step, carry)
        return carry, _field(gan, networks, points, leg, last - 1).losses(carry[0].point)

    return jax.jit(advance)


def _untrained(
    data: Data, networks: Networks, rules: dict[str, Method], settings: dict[str, Any], draws: _Draws
) -> Model:
    generator = np.random.default_rng(settings["seed"])
    point = {player: networks.of(player).initial(generator) for player in PLAYERS}
    state = jax.jit(lambda p: at_rest(_field(settings["gan"], networks, draws.points, draws.leg(0), 0), rules, p))(
        point
    )
    history: dict[str, list[float]] = {name: [] for name in ("step", *PLAYERS, "within_3_sigma", "distance")}
    return Model(networks, state, point["G"], data.centre, data.scale, data.labels, data.columns, settings, 0, history)


def _resumed(folder: str | PathLike[str] | None, settings: dict[str, Any], steps: int) -> Model | None:
    if folder is None:
        return None
    Path(folder).mkdir(parents=True, exist_ok=True)
    check_output(Path(folder) / MODEL_FILE, [".npz"])
    if not (Path(folder) / MODEL_FILE).exists():
        return None
    model = load(folder)
    if changed := [name for name, value in settings.items() if model.settings.get(name) != value]:
        raise InputError(
            f"'{folder}' holds a run with a different {' and '.join(changed)}. Choose another folder, or remove it."
        )
    if model.step > steps:
        raise InputError(
            f"'{folder}' holds this run at step {model.step:,}, past {steps:,}. Choose another folder, or more steps."
        )
    return model


def _recorded(model: Model, losses: dict[str, Any], scorer: Scorer, last_good: int, folder: object) -> Model:
    is_finite = all(np.isfinite(array).all() for _, _, array in model.state.slots())
    scores = scorer.of_generator(model, 128) if is_finite else {}
    if not scores.get("distance", np.inf) < _FARTHEST:
        kept = f" The checkpoint from step {last_good:,} is kept in '{folder}'." if folder is not None else ""
        raise DivergenceError(
            f"Training diverged by step {model.step:,}: the "
            f"{'samples ran far from the data' if is_finite else 'weights overflowed'}.{kept} "
            "Try a smaller step size, or less momentum."
        )
    # A record from the middle of a leg is dropped on resuming, as an uninterrupted run would not have it.
    whole_legs = sum(step % _LEG == 0 for step in model.history["step"])
    record = {"step": model.step, **losses, **scores}
    return replace(
        model, history={name: [*past[:whole_legs], float(record[name])] for name, past in model.history.items()}
    )


def dependencies(gan: str) -> set[tuple[str, str]]:
    """The pairs (i, j) for which player i's gradient really changes with player j's weights."""
    data = task("six")
    model = train(gan, data, steps=0)
    draws = _Draws(data, model.networks, 16, 0)
    return _field(gan, model.networks, draws.points, draws.leg(_WARM_UP // _LEG), 0).dependencies(model.state.point)
