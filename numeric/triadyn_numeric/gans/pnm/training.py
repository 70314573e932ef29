"""Runs Parallel Nash Memory on a GANG."""

from dataclasses import asdict, replace

from triadyn_core.errors import InputError, LimitError
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.model import ROUNDED, Folder, checkpoints, resumed
from triadyn_numeric.gans.pnm.game import Gang
from triadyn_numeric.gans.pnm.growing import GrowingGang
from triadyn_numeric.gans.pnm.mixtures import MixtureModel
from triadyn_numeric.gans.pnm.settings import read_settings
from triadyn_numeric.gans.pnm.strategies import Strategies
from triadyn_numeric.gans.tasks import as_data
from triadyn_numeric.nash.memory import iterate
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.workers import Progress

ITERATIONS = 80
_MOST_COLUMNS = 32
_MOST_ITERATIONS = 2000


def pnm(
    data: Data | str = "grid9",
    *,
    iterations: int = ITERATIONS,
    seed: int = 0,
    preset: str = "default",
    folder: Folder | None = None,
    progress: Progress | None = None,
    **settings: object,
) -> MixtureModel:
    """Parallel Nash Memory: mixtures of generators and classifiers that bounded responses cannot beat.

    Args:
        data: The points, or the name of a task. Labels play no part in training.
        iterations: The most to run.
        seed: The same seed gives the same result.
        preset: A named group of settings.
        folder: Where to keep a checkpoint. The same call resumes from it, to the same result.
        progress: Called with the work done and the work in all.
        settings: Changes to those of the preset.

    Returns:
        The model. Its `memory.ended_by` says whether the responses failed, or the iterations ran out.

    >>> td.gans.pnm("grid9", iterations=1).memory.ended_by
    'budget'
    """
    data = as_data(data)
    chosen = read_settings(preset, settings)
    iterations = whole(iterations, "iterations", 0, _MOST_ITERATIONS)
    seed = whole(seed, "seed")
    if len(data.columns) > _MOST_COLUMNS:
        raise LimitError(f"The data has {len(data.columns)} columns; the limit is {_MOST_COLUMNS}. Keep the main ones.")
    game = (GrowingGang if chosen.generator == "flow" else Gang)(data, Strategies(len(data.columns), chosen), seed)
    scorer = Scorer(data)
    described = {"data": data.checksum, "seed": seed, **asdict(chosen)}
    model = resumed(folder, MixtureModel, described) or MixtureModel(data, described | ROUNDED, {}, game.opening())
    if model.iterations > iterations:
        raise InputError(
            f"'{folder}' holds this run at iteration {model.iterations}, past {iterations}. Choose another folder, or "
            "more iterations."
        )
    with checkpoints(model, folder) as keep:
        while model.memory.ended_by == "budget" and model.iterations < iterations:
            memory = iterate(game, model.memory, chosen.tolerance, chosen.patience, chosen.most_idle)
            keep(model := _recorded(replace(model, memory=memory), scorer))
            if progress:
                progress(model.iterations, iterations)
    return model


def _recorded(model: MixtureModel, scorer: Scorer) -> MixtureModel:
    memory = model.memory
    record = {"iteration": model.iterations, "gain": memory.gains[-1], "error": memory.errors[-1]}
    record |= {name: model.summary()[name] for name in ("generators", "classifiers", "parameters")}
    record |= scorer.of_model(model, 8192)
    return replace(model, history={name: [*model.history.get(name, ()), value] for name, value in record.items()})
