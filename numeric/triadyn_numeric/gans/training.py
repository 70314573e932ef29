"""Trains a GAN by the project's one round of play."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np

from triadyn_core.errors import DivergenceError, InputError, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.adaptive import Adam
from triadyn_core.methods.base import Method
from triadyn_core.methods.catalogue import method_description
from triadyn_core.methods.play import State, at_rest
from triadyn_numeric.functions.with_jax import Losses, NetworkField
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.field import dependent_pairs
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.losses import GANS, Gan, Minibatch, Terms
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.model import ROUNDED, Folder, checkpoints, is_from_first_release, resumed
from triadyn_numeric.gans.networks import LabelledNetworks, UnlabelledNetworks
from triadyn_numeric.gans.tasks import as_data, task
from triadyn_numeric.matrices.rounds import Rounds
from triadyn_numeric.support.arguments import real, whole
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.model.order import Order
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.rules import Methods
from triadyn_symbolic.model.training import Training

_SEGMENT = 500
"""Each segment of this many steps has its own random stream, so a run is the same wherever it was interrupted."""
_AVERAGED_STEPS = 2000
"""The weights circle the equilibrium, so their average lies nearer to it. It plays no part in training."""
_WARM_UP = 2000
"""A classifier that learns from the first samples can pin a class to the wrong place for good."""
_FARTHEST = 100
"""Samples this many standard deviations from the data mean that training has diverged."""

_Carry = tuple[State, jax.Array]


def _defaults(gan: str, folder: Folder | None, columns: int) -> Gan:
    """A run that release 0.1.0 began goes on with that release's."""
    if gan not in GANS:
        raise unknown("GAN", str(gan), GANS)
    if not is_from_first_release(folder):
        return GANS[gan].sized_for(columns)
    return Gan(GANS[gan].losses) if GANS[gan].is_labelled else GANS[gan]


def default_method(gan: str, folder: Folder | None = None, columns: int = 2) -> Adam:
    defaults = _defaults(gan, folder, columns)
    return Adam(defaults.eta, defaults.beta1, defaults.beta2)


def train(
    gan: str = "squid",
    data: Data | str = "six",
    *,
    steps: int | None = None,
    seed: int = 0,
    method: Methods | None = None,
    order: Order = "alternating",
    values: Values | None = None,
    hidden: Sequence[int] | None = None,
    noise: int | None = None,
    batch: int = 128,
    weight: float | None = None,
    generators: int | None = None,
    folder: Folder | None = None,
    progress: Progress | None = None,
) -> GanModel:
    """Trains a GAN by the same round of play that triadyn analyses. D is the maximizer.

    Settings left out take the GAN's own defaults, which suit the number of columns.
    Divergence raises `DivergenceError`.

    Args:
        gan: "squid", "triple" or "three-player", with players D, C and G; or "vanilla", "r1" or "mgan", with D and G.
        data: The points, or the name of a task.
        steps: How many rounds.
        seed: The same seed gives the same result.
        method: As for `Dynamics`.
        order: Likewise.
        values: Those of the method's parameters.
        hidden: The widths of the networks' hidden layers.
        noise: The dimension of the generator's input.
        batch: How many points a step sees.
        weight: That of R1's penalty, or of MGAN's second head.
        generators: How many MGAN has.
        folder: Where to keep a checkpoint. The same call resumes from it, to the same result.
        progress: Called with the work done and the work in all.

    Returns:
        The trained model.

    >>> td.gans.train("squid", "six", steps=500).sample(10).shape
    (10, 2)
    """
    data = as_data(data)
    default = default_method(gan, folder, len(data.columns))
    steps = whole(_or_default(steps, gan, "steps"), "steps")
    sized = _defaults(gan, folder, len(data.columns))
    hidden = sized.hidden if hidden is None else hidden
    game = _read_game(gan, data, hidden, sized.noise if noise is None else noise, weight, generators)
    training = Training(GANS[gan].players, ["D"], method or default, order)
    draws = _Draws(data, game, whole(batch, "batch", 1, 10**5), whole(seed, "seed"))
    rounds = Rounds.of(training, values, draws.seed)
    rules = rounds.rules()
    scorer = Scorer(data)
    settings = {"gan": gan, "data": data.checksum, "seed": draws.seed, "batch": draws.batch, "order": training.order}
    settings |= {"hidden": list(game.networks.hidden), "noise": game.networks.noise}
    settings |= {} if GANS[gan].is_labelled else {"weight": game.weight, "generators": game.networks.classes}
    settings["method"] = {player: method_description(rule) for player, rule in rules.items()}
    if training.schedule:
        settings["schedule"] = [[method_description(rule) for _, rule in phase] for phase in rounds.phases]
    model = resumed(folder, GanModel, settings) or _untrained(data, game, rules, settings, draws)
    if model.step > steps:
        raise InputError(
            f"'{folder}' holds this run at step {model.step:,}, past {steps:,}. Choose another folder, or more steps."
        )
    advance = _compiled(game, rounds)
    with checkpoints(model, folder) as keep:
        while model.step < steps:
            segment, first = divmod(model.step, _SEGMENT)
            last = min(_SEGMENT, first + steps - model.step)
            carry = model.state, model.average
            (state, average), losses = advance(
                carry, draws.points, draws.segment(segment), float(segment * _SEGMENT), first, last
            )
            moved = replace(model, state=state, average=average, step=segment * _SEGMENT + last)
            keep(model := _recorded(moved, losses, scorer, model.step, folder))
            if progress:
                progress(model.step, steps)
    return model


@dataclass(frozen=True)
class _Game:
    gan: str
    networks: LabelledNetworks
    weight: float

    def field(self, points: jax.Array, segment: Minibatch, step: jax.Array | int) -> NetworkField:
        y, y_z = (
            jax.nn.one_hot(numbers[step], self.networks.classes, dtype=jnp.float32)
            for numbers in (segment.y, segment.y_z)
        )
        batch = Minibatch(points[segment.x[step]], y, segment.z[step], y_z, segment.trust)
        return NetworkField(lambda point: GANS[self.gan].losses(Terms(self.networks, point, batch, self.weight)))


def _or_default(value: object, gan: str, name: str) -> object:
    default = getattr(GANS[gan], name)
    if default is None and value is not None:
        owners = [other for other in GANS if getattr(GANS[other], name) is not None]
        raise InputError(f"The {gan} GAN has no setting '{name}'. Leave it out, or train {' or '.join(owners)}.")
    return default if value is None else value


def _read_game(gan: str, data: Data, hidden: object, noise: object, weight: object, generators: object) -> _Game:
    if not isinstance(layers := _or_default(hidden, gan, "hidden"), Sequence):
        raise InputError(f"hidden must list the widths of the layers, such as [32, 32], not {hidden}.")
    sizes = (
        tuple(whole(width, "Each hidden layer's width", 1, 10**4) for width in layers),
        whole(_or_default(noise, gan, "noise"), "noise", 1, 10**4),
    )
    count = _or_default(generators, gan, "generators")
    count = 1 if count is None else whole(count, "generators", 2, 1000)
    networks = (
        LabelledNetworks(len(data.columns), len(data.labels), *sizes)
        if GANS[gan].is_labelled
        else UnlabelledNetworks(len(data.columns), count, *sizes)
    )
    return _Game(gan, networks, real(_or_default(weight, gan, "weight") or 0, "weight", 0))


class _Draws:
    """Batches. Where labels are learnt, the classes are equally likely, whatever their sizes in the data."""

    def __init__(self, data: Data, game: _Game, batch: int, seed: int) -> None:
        classes = data.classes[~data.is_held_out] * GANS[game.gan].is_labelled
        self.points = jnp.asarray(data.training[np.argsort(classes, kind="stable")])
        self.counts = np.bincount(classes)
        self.firsts = np.cumsum(self.counts) - self.counts
        self.networks = game.networks
        self.batch = batch
        self.seed = seed

    def segment(self, number: int) -> Minibatch:
        """For each of its steps: rows of `points` and class numbers, in place of the points and one-hot labels."""
        random = np.random.default_rng([self.seed, number])
        shape = (_SEGMENT, self.batch)
        given, wanted = (
            random.integers(n, size=shape, dtype=np.int32) for n in (len(self.counts), self.networks.classes)
        )
        rows = (self.firsts[given] + random.random(shape) * self.counts[given]).astype(np.int32)
        noise = random.standard_normal((*shape, self.networks.noise), np.float32)
        return Minibatch(rows, given, noise, wanted, np.float32(number * _SEGMENT >= _WARM_UP))


@lru_cache(maxsize=16)
def _compiled(game: _Game, rounds: Rounds) -> Callable[..., tuple[_Carry, Losses]]:
    def advance(
        carry: _Carry, points: jax.Array, segment: Minibatch, before: jax.Array, first: jax.Array, last: jax.Array
    ) -> tuple[_Carry, Losses]:
        """Steps `first` to `last` of a segment that has `before` steps before it."""

        def step(index: jax.Array, carry: _Carry) -> _Carry:
            state = rounds.played(game.field(points, segment, index), carry[0], jnp.uint32(before) + jnp.uint32(index))
            weight = jnp.maximum(1 / _AVERAGED_STEPS, 10 / (before + index + 10))
            return state, carry[1] + weight * (state.point["G"] - carry[1])

        carry = jax.lax.fori_loop(first, last, step, carry)
        return carry, game.field(points, segment, last - 1).losses(carry[0].point)

    return jax.jit(advance)


def _untrained(data: Data, game: _Game, rules: dict[str, Method], settings: JsonObject, draws: _Draws) -> GanModel:
    random = np.random.default_rng(draws.seed)
    point = {player: game.networks.of(player).initial(random) for player in rules}
    state = jax.jit(lambda point: at_rest(game.field(draws.points, draws.segment(0), 0), rules, point))(point)
    return GanModel(data, settings | ROUNDED, {}, game.networks, state, point["G"], 0)


def _recorded(model: GanModel, losses: Losses, scorer: Scorer, last_good: int, folder: object) -> GanModel:
    is_finite = all(np.isfinite(array).all() for _, _, array in model.state.slots())
    scores = scorer.of_model(model, 2048) if is_finite else {}
    if not scores.get("distance", np.inf) < _FARTHEST:
        kept = f" The checkpoint from step {last_good:,} is kept in '{folder}'." if folder is not None else ""
        raise DivergenceError(
            f"Training diverged by step {model.step:,}: the "
            f"{'samples ran far from the data' if is_finite else 'weights overflowed'}.{kept} "
            "Try a smaller step size, or less momentum."
        )
    # A record from the middle of a segment is dropped on resuming, as an uninterrupted run would not have it.
    whole_segments = sum(step % _SEGMENT == 0 for step in model.history.get("step", ()))
    record = {"step": model.step, **losses, **scores}
    history = {name: [*model.history.get(name, [])[:whole_segments], float(value)] for name, value in record.items()}
    return replace(model, history=history)


def dependencies(gan: str, trusts_fakes: bool = True) -> set[tuple[str, str]]:
    """The pairs (i, j) for which player i's gradient really changes with player j's weights.

    Unless it `trusts_fakes`, the classifier does not learn from generated points.
    """
    model = train(gan, task("six"), steps=0)
    game = _Game(gan, model.networks, 0)
    draws = _Draws(model.data, game, 16, 0)
    return dependent_pairs(
        game.field(draws.points, draws.segment(trusts_fakes * _WARM_UP // _SEGMENT), 0), model.state.point
    )
