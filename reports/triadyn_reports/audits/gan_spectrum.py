"""A trained SquidGAN as a game: its spectrum, and whether what that predicts to blow up really does."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from triadyn_core.methods.momentum import HeavyBall
from triadyn_numeric.analyses.simulate import simulate
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.functions.game import FunctionGame
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_reports.audits.finding import typeset
from triadyn_reports.audits.pictures import picture
from triadyn_reports.documents.blocks import Block, Heading, Paragraph, Table
from triadyn_reports.figures import canvas
from triadyn_symbolic.analysis.stability import Stability
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.order import NAMED_ORDERS

_STEPS = (0.1, 0.3, 1.0)
_MOMENTA = (-0.5, 0.0, 0.5)
_SAMPLES = 256
_ROUNDS = 100
_BLOW_UP = 1e6
_COLOURS = (canvas.BLUE, canvas.GREEN, canvas.RED)


class _Trial(NamedTuple):
    order: str
    step: float
    momentum: float
    spectrum: Stability
    growth: float
    """Of the run's farthest distance from its start, over its first move."""

    @property
    def is_predicted(self) -> bool:
        return bool(self.spectrum.radius > _BLOW_UP ** (1 / _ROUNDS))

    @property
    def blows_up(self) -> bool:
        return not self.growth < _BLOW_UP


def _tried(game: FunctionGame, order: str, step: float, momentum: float) -> _Trial:
    dynamics = Dynamics(game, HeavyBall(step, momentum), order)
    start = game.initial_weights
    distances = simulate(dynamics, start=start, target=start, steps=_ROUNDS)["distance"].values
    return _Trial(order, step, momentum, stability(dynamics), float(distances.max() / distances[1]))


def spectrum_blocks(model: GanModel) -> Iterator[Block]:
    game = cast(FunctionGame, model.game(_SAMPLES))
    trials = [_tried(game, *setting) for setting in product(NAMED_ORDERS, _STEPS, _MOMENTA)]
    predicted = [trial for trial in trials if trial.is_predicted]
    others = [trial for trial in trials if not trial.is_predicted]
    yield Heading("Does the spectrum predict which settings blow up?")
    yield Paragraph(
        f"SquidGAN's {model.parameters:,} weights after {model.step:,} steps make a game on one batch of {_SAMPLES} "
        f"points. They are no equilibrium: the largest entry of a gradient is {trials[0].spectrum.residual:.2g}. So "
        "the spectrum gives no verdict, only the growth of perturbations. From those weights we run heavy ball on that "
        f"batch for {_ROUNDS} rounds. A run blows up if it gets a million times as far as its first move, which the "
        f"spectrum predicts where the radius is above {_BLOW_UP ** (1 / _ROUNDS):.3f}."
    )
    yield Paragraph(
        f"Of the {len(predicted)} settings that are predicted to blow up, {sum(t.blows_up for t in predicted)} do. Of "
        f"the other {len(others)}, {sum(t.blows_up for t in others)} do. The least radius of all is "
        f"{min(t.spectrum.radius for t in trials):.3f}. The spectrum holds only near the start, and does not see the "
        "kinks of the leaky ReLUs. Each cell has the radius, and what the run did."
    )
    rows = [trials[first : first + len(_MOMENTA)] for first in range(0, len(trials), len(_MOMENTA))]
    yield Table(
        ["Order", "Step", *(typeset(f"Momentum {momentum:g}") for momentum in _MOMENTA)],
        [[row[0].order, f"{row[0].step:g}", *map(_cell, row)] for row in rows],
    )
    figure = canvas.new_figure(3.2 * len(NAMED_ORDERS) + 0.6, 4.1)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    for axes, order in zip(
        figure.subplots(1, len(NAMED_ORDERS), sharex=True, sharey=True, squeeze=False)[0], NAMED_ORDERS
    ):
        axes.plot(circle.real, circle.imag, color=canvas.GREY, linewidth=0.8)
        for trial, colour in zip((t for t in trials if (t.order, t.step) == (order, _STEPS[1])), _COLOURS):
            # The last root found may lack its conjugate.
            roots = np.concatenate([trial.spectrum.roots, np.conj(trial.spectrum.roots)])
            axes.plot(roots.real, roots.imag, "o", c=colour, ms=4, label=typeset(f"momentum {trial.momentum:g}"))
        axes.set(title=order, xlabel="Re", aspect="equal")
    figure.axes[0].set_ylabel("Im")
    canvas.legend_below(figure, figure.axes[0].get_legend_handles_labels()[0])
    yield picture("spectrum.png", figure, f"The outermost roots at a step of {_STEPS[1]}, and the unit circle.")


def _cell(trial: _Trial) -> str:
    surprise = "" if trial.blows_up == trial.is_predicted else " (not predicted)"
    return f"{trial.spectrum.radius:.3f}, {'blows up' if trial.blows_up else 'stays'}{surprise}"
