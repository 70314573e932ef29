"""One entry point for every figure."""

from importlib import import_module

from matplotlib.figure import Figure

from triadyn_core.display import Shown, Tabular
from triadyn_core.errors import InputError, unknown
from triadyn_numeric.storage.datasets import kind_of
from triadyn_reports.figures import sweeps

_FIGURES = {
    "stability": "points.roots_figure",
    "tuning": "points.tuning_figure",
    "comparison": "points.comparison_figure",
    "check": "points.check_figure",
    "map": "maps.map_figure",
    "equilibria": "counts.counts_figure",
    "path": "paths.path_figure",
    "sweep": "sweeps.sweep_figure",
    "model": "gans.model_figure",
    "exploitability": "gans.exploitability_figure",
}
"""For each `result_kind`, what draws it. Each loads on first use, since those of GANs need JAX."""
_KINDS = {"path": ("path", "distance", "attractor"), "sweep": tuple(sweeps.KINDS), "model": ("samples", "curves")}


def plot(result: object, kind: str | None = None) -> Figure:
    """Draws a result, without pyplot and without a window.

    Args:
        result: A verdict, a map, a check, a path, a sweep, a tuning, a comparison, a trained model or an attack.
        kind: For a path, "path", "distance" or "attractor". For a sweep, "bifurcation", "slices", "basins", "periods",
            "cube", "lyapunov" or "rate". For a model, "samples" or "curves". The default suits the result.

    Returns:
        A matplotlib figure.

    >>> td.plot(td.stability(td.Recurrence("x[t+1] = x[t]/2"))).savefig("roots.pdf")
    """
    result_kind = getattr(type(result), "result_kind", None)
    if result_kind is None and isinstance(result, Shown | Tabular):
        raise InputError("This has no figure. Write it with report, or plot a stability or a map of the same system.")
    result_kind = result_kind or kind_of(result)
    check_kind(result_kind, kind)
    module, name = _FIGURES[result_kind].split(".")
    draw = getattr(import_module(f"triadyn_reports.figures.{module}"), name)
    figure: Figure = draw(result, kind) if result_kind in _KINDS else draw(result)
    return figure


def check_kind(result_kind: str, kind: str | None) -> None:
    if result_kind not in _FIGURES:
        raise unknown("kind of result", result_kind, _FIGURES)
    if kind is not None and kind not in _KINDS.get(result_kind, ()):
        raise unknown(f"kind of figure for a {result_kind}:", kind, _KINDS.get(result_kind, ()))
