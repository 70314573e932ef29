"""The runs behind the audit of the second paper, and its figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.exploit import PAPER_WIDTH, Exploitability, exploit
from triadyn_numeric.gans.losses import GANS
from triadyn_numeric.gans.metrics import evaluate
from triadyn_numeric.gans.model import Model
from triadyn_numeric.gans.pnm.mixtures import MixtureModel
from triadyn_numeric.gans.pnm.training import ITERATIONS, pnm
from triadyn_numeric.gans.tasks import PAPER_TASKS, task
from triadyn_numeric.gans.training import train
from triadyn_numeric.gans.verdict import gaussian_mixture
from triadyn_numeric.support.workers import Progress, results
from triadyn_reports.audits.pictures import picture
from triadyn_reports.documents.blocks import Picture
from triadyn_reports.figures import canvas
from triadyn_reports.figures.gans import draw_surface, realness_scale

NAMES = {"vanilla": "GAN", "mgan": "MGAN", "paper": "PNM, literal", "mended": "PNM, mended", "default": "PNM, default"}
ATTACKED = ("vanilla", "mgan", "mended", "default")
_COLOURS = dict(zip(ATTACKED, (canvas.RED, canvas.ORANGE, canvas.BLUE, canvas.GREEN)))
_SHARES = (0.05, 0.1, 0.25)
_FAR = 0.1
_MIXTURE_SAMPLES = 80_000
_GAN_WIDTHS = (20, 100)
_MAIN_TASK = "random9"


@dataclass(frozen=True)
class Recipe:
    """A GAN or a preset, and what differs from its defaults."""

    method: str
    task: str = _MAIN_TASK
    seed: int = 0
    share: float = 1
    """Of the steps or the iterations."""
    changes: tuple[tuple[str, object], ...] = ()


@dataclass(frozen=True)
class Trial:
    model: Model
    scores: JsonObject
    attacks: Exploitability


class Trials:
    """`effort` scales the length of every run."""

    def __init__(self, seeds: int, effort: float, tasks: Sequence[str] = (), progress: Progress | None = None) -> None:
        self.seeds = seeds
        self.effort = effort
        self.tasks = tasks or list(PAPER_TASKS)
        self._data = {name: task(name) for name in {*self.tasks, _MAIN_TASK}}
        self.without_uniform = Recipe("mended", changes=(("uniform_weight", 0),))
        self.fully_uniform = Recipe("mended", changes=(("uniform_weight", 1),))
        seeded = [Recipe("slow-generator"), Recipe("side-by-side"), self.without_uniform, self.fully_uniform]
        seeded += [recipe for method in ATTACKED for recipe in self.sizes(method)]
        recipes = [replace(recipe, seed=seed) for recipe in seeded for seed in range(seeds)]
        recipes = list(dict.fromkeys([*recipes, *(Recipe(method, name) for method in NAMES for name in self.tasks)]))
        self._runs: dict[Recipe, Trial] = {}
        for recipe, run in zip(recipes, results(self._run, [(recipe,) for recipe in recipes], None)):
            self._runs[recipe] = run
            if progress:
                progress(len(self._runs), len(recipes))

    def _run(self, recipe: Recipe) -> Trial:
        data = self._data[recipe.task]
        length = recipe.share * self.effort
        settings: JsonObject = {"seed": recipe.seed, **dict(recipe.changes)}
        if recipe.method == "mgan":
            settings["generators"] = len(data.labels)
        model: Model = (
            train(recipe.method, data, steps=round(length * GANS[recipe.method].steps), **settings)
            if recipe.method in GANS
            else pnm(data, preset=recipe.method, iterations=round(length * ITERATIONS), **settings)
        )
        everywhere = data.uniform(np.random.default_rng(0), 4096)
        surface = {
            "roughness": model.real_probability(everywhere).std(),
            "on_data": model.real_probability(data.held_out).mean(),
        }
        if isinstance(model, MixtureModel) and replace(recipe, seed=0) in (self.without_uniform, self.fully_uniform):
            far = everywhere[KDTree(data.held_out).query(everywhere)[0] > _FAR]
            responses = model.memory.maximizer.strategies[1:]
            surface["far_taken_for_real"] = np.mean(
                [model.strategies.realness(c.weights, far) > 0.5 for c in responses]
            )
        is_main = replace(recipe, seed=0) in map(Recipe, ATTACKED)
        return Trial(model, evaluate(model) | surface, exploit(model, (4, 64) if is_main else ()))

    @cached_property
    def gaussian_mixture(self) -> tuple[int, Exploitability]:
        """The number of its parameters, and what attackers win against its samples, on the main task."""
        data = self._data[_MAIN_TASK]
        components, samples = gaussian_mixture(data, _MIXTURE_SAMPLES)
        return 6 * components - 1, exploit(samples, (4, 64), data=data)

    @staticmethod
    def sizes(method: str) -> list[Recipe]:
        """From the smallest model to the largest."""
        if method not in GANS:
            return [Recipe(method, share=share) for share in (*_SHARES, 1)]
        small, large = (Recipe(method, changes=(("hidden", (width, width)),)) for width in _GAN_WIDTHS)
        return [small, Recipe(method), large]

    def over_seeds(self, recipe: Recipe | str) -> list[Trial]:
        recipe = Recipe(recipe) if isinstance(recipe, str) else recipe
        return [self._runs[replace(recipe, seed=seed)] for seed in range(self.seeds)]

    def over_tasks(self, method: str) -> list[Trial]:
        return [self._runs[Recipe(method, name)] for name in self.tasks]


def at_papers_size(run: Trial) -> float:
    return run.attacks.by(PAPER_WIDTH).total.value


def _surfaces(rows: dict[str, list[Trial]], titles: Sequence[str], side: float) -> Figure:
    figure = canvas.new_figure(side * len(titles) + 1.2, side * len(rows) + 0.3)
    panels = figure.subplots(len(rows), len(titles), squeeze=False)
    for line, (name, runs) in zip(panels, rows.items()):
        for axes, run in zip(line, runs):
            draw_surface(axes, run.model, size=side / 2)
            axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
        line[0].set_ylabel(name)
    for axes, title in zip(panels[0], titles):
        axes.set_title(title, fontsize=10)
    figure.colorbar(realness_scale(), ax=panels, label="probability of real", aspect=10 * len(rows) + 10)
    return figure


def _draw_spread(axes: Axes, method: str, across: ArrayLike, values: Sequence[Sequence[float]] | np.ndarray) -> None:
    """A row of `values` for each of `across`: the median, and the range over seeds."""
    low, middle, high = np.quantile(values, [0, 0.5, 1], axis=1)
    axes.errorbar(
        across, middle, [middle - low, high - middle], fmt="o-", color=_COLOURS[method], capsize=3, label=NAMES[method]
    )


def _exploitability_figure(runs: Trials) -> Figure:
    figure = canvas.new_figure(12.5, 3.9)
    by_iteration, by_size, by_attacker = figure.subplots(1, 3, sharey=True)
    for method in ATTACKED:
        groups = list(map(runs.over_seeds, runs.sizes(method)))
        values = [list(map(at_papers_size, group)) for group in groups]
        for axes, name in ((by_size, "parameters"), (by_iteration, "iterations"))[: 1 if method in GANS else 2]:
            _draw_spread(axes, method, [np.median([run.scores[name] for run in group]) for group in groups], values)
        attacks = list(zip(*(run.attacks.attacks[:-1] for run in runs.over_seeds(method))))
        _draw_spread(by_attacker, method, range(len(attacks)), [[a.total.value for a in row] for row in attacks])
    size, baseline = runs.gaussian_mixture
    by_size.plot(size, baseline.by(PAPER_WIDTH).total.value, "s", color="black", label="Gaussian mixture")
    by_attacker.plot([attack.total.value for attack in baseline.attacks], "s:", color="black")
    by_attacker.set_xticks(
        range(len(attacks)), [f"{a.parameters:,}" if a.parameters else a.attacker.split()[-1] for a, *_ in attacks]
    )
    by_iteration.set(xlabel="iterations", ylabel="exploitability", ylim=(-0.03, None))
    by_size.set(xlabel="the model's parameters", xscale="log")
    by_attacker.set_xlabel("the attackers' parameters")
    canvas.legend_below(figure, by_size.get_legend_handles_labels()[0])
    return figure


def pictures(runs: Trials) -> Iterator[Picture]:
    yield picture(
        "pnm-figure2.png",
        _surfaces({name: runs.over_tasks(method) for method, name in NAMES.items()}, runs.tasks, 1.9),
        "Figure 2. Real points are black and generated ones green, over the classifier's surface.",
    )
    yield picture(
        "pnm-figure3.png",
        _surfaces(
            {"": [runs.over_seeds(m)[0] for m in ("mended", "slow-generator")]}, ["mended", "a fifth of the rate"], 4
        ),
        f"Figure 3. A slower generator, on {_MAIN_TASK}.",
    )
    yield picture(
        "pnm-figure4.png",
        _exploitability_figure(runs),
        f"Figure 4. Exploitability on {_MAIN_TASK}: medians and ranges over seeds. The first two panels use attackers "
        "of 453 parameters.",
    )
