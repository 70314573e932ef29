"""A GAN's samples over its data, its training curves, and who depends on whom."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from triadyn_numeric.gans.data import Data, standardised
from triadyn_numeric.gans.model import Model

from triadyn_reports.figures import canvas

_CLASSES = (canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PINK, canvas.SKY, canvas.RED, "#332288", "#999933")
_PLAYERS = {"D": canvas.BLUE, "C": canvas.GREEN, "G": canvas.ORANGE}
_CORNERS = {"D": (0.0, 0.87), "C": (-0.55, 0.0), "G": (0.55, 0.0)}
_MOST_NAMED = 16


def _colours(count: int) -> Any:
    return np.array(_CLASSES[:count]) if count <= len(_CLASSES) else colormaps["turbo"](np.linspace(0, 1, count))


def draw_samples(axes: Axes, model: Model, data: Data | None) -> None:
    """Data is faint and samples are bright. One column is drawn against the class; more than two, on principal axes."""
    colours, (points, labels) = _colours(len(model.labels)), model.sample(1500)
    clouds = [(points, np.array([model.labels.index(label) for label in labels]))]
    if data is not None:
        shown = np.random.default_rng(0).permutation(len(data.points))[:12_000]
        clouds.insert(0, (data.points[shown], data.classes[shown]))
    names = list(model.columns)
    if len(names) > 2:
        scaled = [standardised(cloud, model.centre, model.scale) for cloud, _ in clouds]
        plane = np.linalg.eigh(np.cov(scaled[0].T)).eigenvectors[:, :-3:-1]
        clouds, names = (
            [(cloud @ plane, classes) for cloud, (_, classes) in zip(scaled, clouds)],
            ["first principal axis", "second principal axis"],
        )
    for cloud, classes in clouds:
        is_data = data is not None and cloud is clouds[0][0]
        up = cloud[:, 1] if len(names) > 1 else classes + np.random.default_rng(0).uniform(-0.3, 0.3, len(cloud))
        style: dict[str, Any] = (
            {"s": 14, "alpha": min(0.3, 600 / len(cloud))} if is_data else {"s": 5, "edgecolors": "black"}
        )
        axes.scatter(cloud[:, 0], up, c=colours[classes], linewidths=0 if is_data else 0.15, rasterized=True, **style)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1] if len(names) > 1 else "class", parse_math=False)


def samples_figure(model: Model, data: Data | None) -> Figure:
    figure = canvas.new_figure(5.6, 5.9)
    axes = figure.subplots()
    draw_samples(axes, model, data)
    faint = "; the data is faint" if data is not None else ""
    axes.set_title(f"{model.settings['gan']}: samples after {model.step:,} steps{faint}", fontsize=10)
    if len(model.labels) <= _MOST_NAMED:
        handles = [Line2D([], [], linestyle="", marker="o", color=colour) for colour in _colours(len(model.labels))]
        columns = 6 if max(map(len, model.labels)) < 6 else 3
        legend = figure.legend(handles, ["."] * len(handles), loc="outside lower center", ncols=columns, frameon=False)
        for text, label in zip(legend.get_texts(), model.labels):
            text.set(text=label[:24], parse_math=False)
    return figure


def curves_figure(model: Model) -> Figure:
    figure, history = canvas.new_figure(6.4, 6.4), model.history
    losses, within, distance = figure.subplots(3, sharex=True)
    marker = "." if len(history["step"]) < 20 else ""
    for player, colour in _PLAYERS.items():
        losses.plot(history["step"], history[player], color=colour, label=player, marker=marker)
    losses.set_ylabel("loss on one batch")
    losses.legend(ncols=3, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    within.plot(history["step"], history["within_3_sigma"], color="black", marker=marker)
    within.set(ylabel="share within 3σ", ylim=(0, 1.03))
    distance.plot(history["step"], history["distance"], color="black", marker=marker)
    distance.set(xlabel="step", ylabel="sliced Wasserstein distance", yscale="log" if history["step"] else "linear")
    return figure


def dependency_figure(dependencies: Mapping[str, set[tuple[str, str]]]) -> Figure:
    """An arrow from j to i for each pair (i, j)."""
    figure = canvas.new_figure(3 * len(dependencies), 2.9)
    for axes, (name, pairs) in zip(figure.subplots(1, len(dependencies)), dependencies.items()):
        for player, (x, y) in _CORNERS.items():
            axes.scatter(x, y, 1100, _PLAYERS[player])
            axes.text(x, y, player, color="white", fontsize=15, fontweight="bold", ha="center", va="center")
        for player, source in sorted(pairs):
            arrow = {
                "arrowstyle": "-|>",
                "shrinkA": 19,
                "shrinkB": 19,
                "connectionstyle": "arc3,rad=0.15",
                "color": "black",
            }
            axes.annotate("", _CORNERS[player], _CORNERS[source], arrowprops=arrow)
        axes.set(title=name, xlim=(-0.85, 0.85), ylim=(-0.25, 1.1), aspect="equal")
        axes.set_axis_off()
    return figure
