"""The paper's GANs: Figures 1 and 7, Eqs. 16 to 19, the claim of tighter clusters, and what it left open."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from triadyn_core.errors import DivergenceError
from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.metrics import SAMPLES, evaluate
from triadyn_numeric.gans.tasks import task
from triadyn_numeric.gans.training import default_method, dependencies, train
from triadyn_numeric.gans.verdict import quickly_attacked
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.workers import Progress, results
from triadyn_reports.audits.finding import Finding, Judgement, findings_table, median_and_range, typeset
from triadyn_reports.audits.folder import GANS
from triadyn_reports.audits.gan_spectrum import spectrum_blocks
from triadyn_reports.audits.pictures import picture
from triadyn_reports.documents.blocks import Block, Heading, Paragraph, Table
from triadyn_reports.documents.document import Document
from triadyn_reports.figures import canvas
from triadyn_reports.figures.gans import dependency_figure, draw_classes
from triadyn_symbolic.model.order import NAMED_ORDERS

_NAMES = {"three-player": "Three-Player GAN", "triple": "Triple-GAN", "squid": "SquidGAN"}
_MOMENTA = ((0, 0, 0), (0.5, 0.5, 0.5), (-0.5, -0.5, -0.5), (-0.5, 0.5, 0.5))
_MUCH_TIGHTER = 0.75
_FROM_FAKES = (
    ", because the classifier learns from generated points too. That is the pseudo-discriminative loss of Li et al. "
    "(2017), which the equation leaves out; without it the dependency is gone"
)


@dataclass(frozen=True)
class _Setting:
    gan: str
    steps: int
    order: str = "alternating"
    momenta: tuple[float, ...] = _MOMENTA[0]


@dataclass(frozen=True)
class _Runs:
    """One setting over several seeds. A run that diverged has no model, and covers no class."""

    models: list[GanModel | None]
    scores: list[JsonObject]

    def values(self, name: str) -> list[float]:
        return [score[name] for score in self.scores if name in score]

    def spread_of(self, name: str, digits: int = 2) -> str:
        return median_and_range(values, digits) if (values := self.values(name)) else "diverged"

    @property
    def covering(self) -> int:
        return self.values("classes_covered").count(6)


def _trained(setting: _Setting, data: Data, seed: int) -> tuple[GanModel | None, JsonObject]:
    method = default_method(setting.gan).with_values(beta1=setting.momenta)
    try:
        model = train(setting.gan, data, steps=setting.steps, seed=seed, order=setting.order, method=method)
    except DivergenceError:
        return None, {"classes_covered": 0}
    return model, evaluate(model) | {"attacker_wins": quickly_attacked(data, model.sample(SAMPLES))[0].value}


def gan_audit(*, steps: int = 180_000, seeds: int = 5, progress: Progress | None = None) -> Document:
    """Reproduces the GANs of "Three-Player Game Training Dynamics", and judges each claim.

    Args:
        steps: The length of the main runs; by default the paper's. Orders and momenta are compared over a ninth of it.
        seeds: How many runs of each.
        progress: Called with the work done and the work in all.

    Returns:
        A document.

    >>> td.gans.audit(steps=5)
    Traceback (most recent call last):
    InputError: steps must be a whole number...
    """
    steps = whole(steps, "steps", least=9)
    seeds = whole(seeds, "seeds", least=1)
    data = task("six")
    long = [_Setting(gan, steps) for gan in ("squid", "triple", "squid-as-printed")]
    short = [_Setting("squid", steps // 9, order, momenta) for order, momenta in product(NAMED_ORDERS, _MOMENTA)]
    runs = {setting: _Runs([], []) for setting in (*long, *short)}
    jobs = [(setting, data, seed) for setting in runs for seed in range(seeds)]
    done = 0
    for (setting, _, _), (model, score) in zip(jobs, results(_trained, jobs, None)):
        runs[setting].models.append(model)
        runs[setting].scores.append(score)
        if progress:
            progress(done := done + setting.steps, sum(job[0].steps for job in jobs))
    opening = Paragraph(
        "The paper gives no architectures or data sizes, so these are ours: six Gaussians with σ = 0.2 on a ring of "
        "radius 2, networks of 2×32 leaky ReLUs, and Adam with the momenta 0 and 0.9, at 0.005 for D and 0.0001 for "
        "the others, in the order D, C, G. "
        "The classifier ignores generated points for the first 2,000 steps, and samples come from the generator's "
        f"weights averaged over about 2,000 steps. Numbers are medians over {seeds} seeds, with their ranges. They are "
        "computed by the command “triadyn paper --gans”."
    )
    squid, triple, printed = (runs[setting] for setting in long)
    blocks = [
        opening,
        *_reproduction(squid, triple, printed, steps),
        *_open_question({s: runs[s] for s in short}),
        *(spectrum_blocks(squid.models[0]) if squid.models[0] else ()),
    ]
    return Document(GANS.title, blocks)


def _coupled_games(pairs: dict[str, set[tuple[str, str]]]) -> Iterator[Finding]:
    """The printed arguments of each loss, against the gradients of the networks."""
    for number, gan, printed in ((4, "three-player", "DG CG GD GC"), (5, "triple", "DC DG CD GD")):
        found = pairs[_NAMES[gan]]
        further = sorted(found - {(first, second) for first, second in map(list, printed.split())})
        evidence = f"The equation allows 4 dependencies between gradients, and our networks have {len(found)}."
        for player, source in further:
            cause = "" if (player, source) in dependencies(gan, trusts_fakes=False) else _FROM_FAKES
            evidence += f" {player} also depends on {source}{cause}."
        yield Finding(f"Eq. {number}, the {_NAMES[gan]} as two coupled games", Judgement.of(not further), evidence)


def _reproduction(squid: _Runs, triple: _Runs, printed: _Runs, steps: int) -> Iterator[Block]:
    seeds = len(squid.scores)
    pairs = {name: dependencies(gan) for gan, name in _NAMES.items()}
    ratios = [a["spread"] / b["spread"] for a, b in zip(squid.scores, triple.scores) if "spread" in a and "spread" in b]
    counts = "; ".join(f"{name} has {len(found)}" for name, found in pairs.items())
    findings = [
        *_coupled_games(pairs),
        Finding(
            "Eqs. 16 and 17, the game and the discriminator's loss",
            Judgement.of(squid.covering == seeds),
            f"With them, and Eqs. 18 and 19 read as the paper's prose describes, {squid.covering} of {seeds} seeds "
            f"cover all six classes. The share of samples within 3σ is {squid.spread_of('within_3_sigma', 3)}.",
        ),
        Finding(
            "Eqs. 18 and 19, the utilities of the classifier and the generator",
            Judgement.of(printed.covering == seeds),
            "As printed, both players maximise the three categorical cross-entropy terms, which each need a minus "
            f"sign. With the printed signs {printed.models.count(None)} of {seeds} seeds diverge, and "
            f"{printed.covering} cover the classes.",
        ),
        Finding(
            "Only in SquidGAN does every network depend on both others (Fig. 1)",
            Judgement.of([name for name, found in pairs.items() if len(found) == 6] == ["SquidGAN"]),
            f"Of the 6 possible dependencies between gradients, {counts}.",
        ),
        Finding(
            "SquidGAN's clusters are much tighter than Triple-GAN's (Fig. 7)",
            Judgement.of(ratio < _MUCH_TIGHTER for ratio in ratios) if ratios else Judgement.FAILS,
            f"The spread relative to the data's is {squid.spread_of('spread')} against {triple.spread_of('spread')}. "
            f"SquidGAN is tighter for {sum(r < 1 for r in ratios)} of {seeds} seeds, and by a quarter or more for "
            f"{sum(r < _MUCH_TIGHTER for r in ratios)}. A spread under 1 is a fault: an attacker wins "
            f"{squid.spread_of('attacker_wins')} against SquidGAN's samples and {triple.spread_of('attacker_wins')} "
            "against Triple-GAN's.",
        ),
    ]
    yield from (Heading("The equations and claims"), findings_table("Subject", findings), Heading("The figures"))
    yield picture(
        "figure1.png",
        dependency_figure(pairs),
        "Figure 1. An arrow leads to each network from those whose weights change its gradient.",
    )
    figure = canvas.new_figure(9, 4.5)
    for axes, name, (model, *_) in zip(
        figure.subplots(1, 2), ("SquidGAN", "Triple-GAN"), (squid.models, triple.models)
    ):
        if model is not None:
            draw_classes(axes, model)
        axes.set(title=name, aspect="equal")
    yield picture(
        "figure7.png", figure, f"Figure 7. Samples after {steps:,} steps with the first seed, over the faint data."
    )


def _open_question(runs: dict[_Setting, _Runs]) -> Iterator[Block]:
    usual, baseline = next((s, r) for s, r in runs.items() if (s.order, s.momenta) == ("alternating", _MOMENTA[0]))
    seeds = len(baseline.scores)
    yield Heading("Do maximizer-first play and negative momentum help the networks?")
    yield Paragraph(
        f"SquidGAN after {usual.steps:,} steps. Maximizer-first moves D, who opposes the other two, and then C and G "
        "together. The distance is the sliced Wasserstein distance to the data within each class; lower is better. "
        "The spread is right at 1. The last column is what boosted trees or nearest neighbours win in telling the "
        "samples from held-out data, which is 0 for true samples."
    )
    yield Table(
        ["Order", "Momenta of D, C, G", "Seeds that cover all classes", "Spread", "Distance", "Attacker wins"],
        [
            [
                s.order,
                typeset(str(s.momenta)),
                f"{r.covering} of {seeds}",
                r.spread_of("spread"),
                r.spread_of("distance", 3),
                r.spread_of("attacker_wins"),
            ]
            for s, r in runs.items()
        ],
    )
    base = baseline.values("distance") or [np.inf]

    def named(is_apart: Callable[[list[float]], object]) -> str:
        apart = [f"{s.order} with {s.momenta}" for s, r in runs.items() if is_apart(r.values("distance") or [np.inf])]
        return typeset("; ".join(apart)) or "none"

    yield Paragraph(
        f"Against alternating play without momentum, these settings are nearer the data for every pair of seeds: "
        f"{named(lambda values: len(values) == seeds and max(values) < min(base))}. These are farther for every pair: "
        f"{named(lambda values: min(values) > max(base))}. The others overlap with it, so these runs do not tell them "
        "apart."
    )
