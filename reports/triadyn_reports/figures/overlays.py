"""Several maps in one figure, told apart in grey too."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import sympy as sp
import xarray as xr
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from triadyn_core.errors import InputError
from triadyn_numeric.storage.datasets import kind_of
from triadyn_reports.figures import canvas
from triadyn_reports.figures.maps import drawable_map, signed_margins
from triadyn_reports.figures.sheets import Sheet
from triadyn_symbolic.typed.notation import latex

_COLOURS = (canvas.BLUE, canvas.RED, canvas.GREEN, canvas.PINK, canvas.ORANGE, canvas.SKY, "black")


def overlay_figure(sheet: Sheet, results: Mapping[object, xr.Dataset]) -> Figure:
    """Over two axes, each map's stable region. Over one, its radius."""
    if not results or any(kind_of(result) != "map" for result in results.values()):
        raise InputError("An overlay needs a dictionary from labels to the results of radius_map.")
    maps = {label: drawable_map(result) for label, result in results.items()}
    first = next(iter(maps.values()))
    names = first["margin"].dims
    if len(names) > 2 or any(set(one["margin"].dims) != set(names) for one in maps.values()):
        raise InputError("The maps of an overlay need the same one or two axes. Pick slices with .sel(…).")
    figure = sheet.figure(5.6, 4.8)
    axes = figure.subplots()
    handles = []
    labels = []
    for (label, one), colour, dashes in zip(maps.items(), cycle(_COLOURS), cycle(canvas.DASHES)):
        places = [one[name].values for name in names]
        levels = signed_margins(one.transpose(*names)).T
        if len(names) == 1:
            axes.plot(*places, one.get("abscissa", one["radius"]).values, color=colour, linestyle=dashes)
        elif (levels > 0).any():
            axes.contourf(*places, levels, [0, np.inf], colors=[to_rgba(colour, 0.15)])
            if (levels < 0).any():
                axes.contour(*places, levels, [0], colors=colour, linestyles=[dashes], linewidths=1.4)
        handles.append(Line2D([], [], color=colour, linestyle=dashes, linewidth=1.4))
        words = f"${latex(label)}$" if isinstance(label, sp.Basic) else str(label)
        labels.append(words if len(names) == 1 or (levels > 0).any() else f"{words} (nowhere stable)")
    for letter, name in zip("xy", names):
        values = np.concatenate([one[name].values for one in maps.values()])
        axes.set(**{f"{letter}scale": "log" if canvas.is_geometric(first[name].values) else "linear"})
        axes.set(**{f"{letter}label": canvas.label(name), f"{letter}lim": (values.min(), values.max())})
    if len(names) == 1:
        axes.axhline(0 if "abscissa" in first else 1, color=canvas.GREY, linewidth=0.8)
        axes.set_ylabel("largest real part" if "abscissa" in first else "spectral radius")
    elif canvas.is_complex_plane(first):
        axes.set_aspect("equal")
    legend = figure.legend(
        handles, ["." * len(words) for words in labels], loc="outside lower center", ncols=3, frameon=False
    )
    for text, words, label in zip(legend.get_texts(), labels, maps):
        text.set(text=words, parse_math=isinstance(label, sp.Basic))
    return figure
