"""A model's samples over its data, its training curves, its exploitability, and who depends on whom."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from triadyn_core.arrays import Floats
from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.exploit import Exploitability
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.model import Model
from triadyn_reports.figures import canvas
from triadyn_reports.figures.sheets import Sheet

_CLASSES = (canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PINK, canvas.SKY, canvas.RED, "#332288", "#999933")
_PLAYERS = {"D": canvas.BLUE, "C": canvas.GREEN, "G": canvas.ORANGE}
_CORNERS = {"D": (0.0, 0.87), "C": (-0.55, 0.0), "G": (0.55, 0.0)}
_MOST_NAMED = 16
_SURFACE_CELLS = 200
_GENERATED = "#00A651"
_CURVES = {
    "gain": ("the responses' gain", "symlog"),
    "within_3_sigma": ("share within 3σ", "linear"),
    "total_variation": ("total variation", "linear"),
    "distance": ("sliced Wasserstein", "log"),
}


def _colours(count: int) -> np.ndarray:
    return np.array(_CLASSES[:count]) if count <= len(_CLASSES) else colormaps["turbo"](np.linspace(0, 1, count))


def _shown(data: Data, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(data.points))[:count]


def _in_plane(axes: Axes, data: Data, *clouds: Floats) -> list[Floats]:
    """More than two columns are drawn on the data's principal axes."""
    names = list(data.columns)
    flat = list(clouds)
    if len(names) > 2:
        plane = np.linalg.eigh(np.cov(data.standard.T)).eigenvectors[:, :-3:-1]
        names = ["first principal axis", "second principal axis"]
        flat = [data.standardised(c) @ plane for c in clouds]
    for name, axis in zip(names, (axes.xaxis, axes.yaxis)):
        axis.set_label_text(name, parse_math=False)
    return flat


def draw_classes(axes: Axes, model: GanModel) -> None:
    """Data is faint and samples are bright. One column is drawn against the class."""
    data = model.data
    each = max(10, 1500 // len(model.data.labels))
    shown = _shown(data, 12_000)
    samples = np.concatenate([model.sample(each, label) for label in data.labels])
    classes = data.classes[shown], np.repeat(np.arange(len(data.labels)), each)
    styles: list[JsonObject] = [
        {"s": 14, "alpha": min(0.3, 600 / len(shown)), "linewidths": 0},
        {"s": 5, "edgecolors": "black", "linewidths": 0.15},
    ]
    axes.set_ylabel("class")
    for cloud, numbers, style in zip(_in_plane(axes, data, data.points[shown], samples), classes, styles):
        up = cloud[:, 1] if cloud.shape[1] > 1 else numbers + np.random.default_rng(0).uniform(-0.3, 0.3, len(cloud))
        axes.scatter(cloud[:, 0], up, c=_colours(len(data.labels))[numbers], rasterized=True, **style)


def realness_scale() -> ScalarMappable:
    return ScalarMappable(Normalize(0, 1), "RdBu")


def draw_surface(axes: Axes, model: Model, size: float = 3) -> None:
    """Real points are black and generated ones green. With one or two columns, the classifier's surface lies behind."""
    data = model.data
    scale = realness_scale()
    real, fake = _in_plane(axes, data, data.points[_shown(data, 3000)], model.sample(min(len(data.points), 3000)))
    if len(data.columns) == 1:
        axes.set_yticks([0, 1], ["generated", "real"])
        jitter = np.random.default_rng(1).uniform(-0.3, 0.3, (len(real), 1))  # Not the samples' own seed.
        real = np.hstack([real, 1 + jitter])
        fake = np.hstack([fake, jitter])
    if len(data.columns) <= 2 and data.scale.all():
        lines = np.linspace(data.restored(data.box[0]), data.restored(data.box[1]), _SURFACE_CELLS).T
        surface = model.realness(np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, len(lines)))
        extent = (*lines[0, [0, -1]], *(lines[1, [0, -1]] if len(lines) > 1 else (-0.5, 1.5)))
        style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "norm": scale.norm, "cmap": scale.cmap}
        axes.imshow(surface.reshape(-1, _SURFACE_CELLS), extent=extent, **style)
        axes.set_autoscale_on(False)
    for cloud, colour, alpha in ((real, "black", 1), (fake, _GENERATED, 0.7)):
        axes.scatter(cloud[:, 0], cloud[:, 1], size, colour, alpha=alpha, linewidths=0, rasterized=True)


def _legend(figure: Figure, labels: tuple[str, ...], colours: np.ndarray | tuple[str, ...]) -> None:
    handles = [Line2D([], [], linestyle="", marker="o", color=colour) for colour in colours]
    columns = 6 if max(map(len, labels)) < 6 else 3
    legend = figure.legend(handles, ["."] * len(handles), loc="outside lower center", ncols=columns, frameon=False)
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label[:24], parse_math=False)


def samples_figure(sheet: Sheet, model: Model) -> Figure:
    figure = sheet.figure(6.4, 5.9)
    axes = figure.subplots()
    labels = model.data.labels
    title = repr(model).strip("<>")
    if isinstance(model, GanModel) and model.is_labelled:
        draw_classes(axes, model)
        title += "; the data is faint"
        if len(labels) <= _MOST_NAMED:
            _legend(figure, labels, _colours(len(labels)))
    else:
        draw_surface(axes, model)
        _legend(figure, ("real", "generated"), ("black", _GENERATED))
        if axes.images:
            figure.colorbar(realness_scale(), ax=axes, label="the classifier's probability of real")
    axes.set_title(title, fontsize="small")
    return figure


def curves_figure(sheet: Sheet, model: Model) -> Figure:
    history = model.history
    players = [player for player in _PLAYERS if player in model.history]
    across = "step" if isinstance(model, GanModel) else "iteration"
    names = [n for n in _CURVES if n in history]
    count = max(1, len(names) + bool(players))
    figure = sheet.figure(6.4, 0.8 + 1.8 * count)
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    marker = "." if len(history.get(across, ())) < 20 else ""
    for player in players:
        panels[0].plot(history[across], history[player], color=_PLAYERS[player], label=player, marker=marker)
    if players:
        panels[0].set_ylabel("loss on one batch")
        panels[0].legend(ncols=3, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    for axes, name in zip(panels[bool(players) :], names):
        label, scale = _CURVES[name]
        axes.plot(history[across], history[name], color="black", marker=marker)
        axes.set_yscale(scale, **({"linthresh": 0.01} if scale == "symlog" else {}))
        axes.set(ylabel=label, ylim={"linear": (0, 1.03), "symlog": (0, 2), "log": (None, None)}[scale])
    panels[-1].set_xlabel(across)
    return figure


def exploitability_figure(sheet: Sheet, result: Exploitability) -> Figure:
    figure = sheet.figure(6.4, 4.2)
    attacks = result.attacks
    axes = figure.subplots()
    names = [f"{a.attacker}\n{a.parameters:,}" if a.parameters else a.attacker.replace(" ", "\n") for a in attacks]
    below = [attack.on_classifier.value for attack in attacks]
    axes.bar(names, below, 0.6, color=canvas.SKY, label="won from the classifier")
    above, errors = zip(*((attack.on_generator.value, 2 * attack.total.error) for attack in attacks))
    axes.bar(names, above, 0.6, below, color=canvas.ORANGE, yerr=errors, capsize=4, label="won from the generator")
    axes.set(xlabel="attacker, and its parameters", ylabel="exploitability, ± 2 standard errors")
    canvas.legend_below(figure, axes.get_legend_handles_labels()[0])
    return figure


def model_figure(sheet: Sheet, model: Model, kind: str | None) -> Figure:
    return curves_figure(sheet, model) if kind == "curves" else samples_figure(sheet, model)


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
