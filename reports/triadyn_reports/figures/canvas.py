"""What all figures share: colours, labels, panels and saving."""

import io
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from triadyn_core.errors import InputError
from triadyn_numeric.storage.datasets import settings_of, study_of
from triadyn_numeric.storage.files import replacing
from triadyn_symbolic.model.order import RANDOM_ORDERS
from triadyn_symbolic.typed.notation import latex, latex_name
from triadyn_symbolic.typed.reader import read

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
RED = "#D55E00"
GREY = "#777777"
PALE = "#E4E4E4"
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
MOST_AXES = 4
SAVED_DPI = 200
_MOST_CELLS_ACROSS = 1500


class NotebookFigure(Figure):
    """Shows itself in Jupyter even though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return png(self)


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained", dpi=150)


def png(figure: Figure, dpi: int = 110) -> bytes:
    buffer = io.BytesIO()
    _render(figure, buffer, dpi)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        _render(figure, temporary, SAVED_DPI)


def _render(figure: Figure, target: Path | io.BytesIO, dpi: int) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A user's label may be in any script.
        figure.savefig(target, format=None if isinstance(target, Path) else "png", dpi=dpi)


def label(name: Hashable) -> str:
    name = str(name)
    if name in ("re", "im"):
        return name.title()
    return (
        f"${latex_name(name.removeprefix('start_'))}$ at the start"
        if name.startswith("start_")
        else f"${latex_name(name)}$"
    )


def number(value: object) -> str:
    """In mathtext, as a decimal where that is short."""
    exact = read(value)
    if exact.is_Rational and (read(f"{float(exact):.6g}") == exact or exact.q > 100):
        mantissa, _, exponent = f"{float(exact):.6g}".partition("e")
        return mantissa if not exponent else rf"{mantissa}\times10^{{{int(exponent)}}}".removeprefix(r"1\times")
    return f"{exact.p}/{exact.q}" if exact.is_Rational else latex(exact)


def setting(name: Hashable, value: object) -> str:
    return f"{label(name)} = ${number(value)}$"


def caption(result: xr.Dataset) -> str:
    """The order of play and the parameters that stay fixed."""
    study = study_of(result)
    fixed = {name: value for name, value in study["values"].items() if isinstance(value, str) and ":" not in value}
    fixed |= {name: coordinate.item() for name, coordinate in result.coords.items() if coordinate.ndim == 0}
    pieces = [_order(study["order"])] if len(study.get("players", ())) > 1 and not is_complex_plane(result) else []
    pieces += [setting(name, value) for name, value in fixed.items()]
    for names, shape in settings_of(result).get("worst_case", {}).items():
        where = shape if "(" in shape else f"[{shape.replace(':', ', ')}]"
        scanned = np.count_nonzero(result["is_proved"].values == 0) if "is_proved" in result else 0
        note = f" (scanned in {scanned:,} cells)" if scanned else ""
        pieces.append(f"worst {', '.join(map(label, names.split(', ')))} in {where}{note}")
    if result.attrs["kind"] == "map" and (
        "noise" in study or re.search(r"\b(shuffled|random)\b", study.get("order", ""))
    ):
        pieces.append("in mean square")
    return "\n".join(";  ".join(pieces[first : first + 5]) for first in range(0, len(pieces), 5))


def _order(text: str) -> str:
    if text in RANDOM_ORDERS:
        return f"{text} order"
    if not re.search("[>|*]", text):
        return "simultaneous play"
    return "order " + re.sub(
        r"[A-Za-z]\w*", lambda name: name[0] if name[0] in RANDOM_ORDERS else label(name[0]), text
    ).replace(">", "→").replace("*", "×")


def is_complex_plane(result: xr.Dataset) -> bool:
    return bool(study_of(result).get("game", {}).get("name") == "complex-eigenvalue")


def check_drawable(shape: Sequence[int]) -> None:
    count = sum(length > 1 for length in shape)
    if not 1 <= count <= MOST_AXES:
        remedy = "Fix some of them." if count else "Give a parameter a range, such as -1:1:201."
        raise InputError(f"A figure shows from 1 to {MOST_AXES} axes, and this has {count}. {remedy}")


def drawable(result: xr.Dataset, field: str) -> xr.Dataset:
    """With sorted axes, none of them of length 1, and no more cells than there are pixels."""
    result = result.squeeze([name for name in result[field].dims if result.sizes[name] == 1])
    dimensions = result[field].dims
    check_drawable(result[field].shape)
    most = _MOST_CELLS_ACROSS if len(dimensions) > 1 else 20 * _MOST_CELLS_ACROSS
    orders = {name: np.argsort(result[name].values, kind="stable") for name in dimensions}
    return result.isel({name: order[spread(len(order), most)] for name, order in orders.items()})


def spread(length: int, count: int) -> list[int]:
    return sorted(set(np.linspace(0, length - 1, min(length, count)).round().astype(int).tolist()))


def is_geometric(values: np.ndarray) -> bool:
    return bool(
        len(values) > 2 and values[0] > 0 and values[-1] > 20 * values[0] and np.ptp(np.diff(np.log(values))) < 1e-6
    )


def edges(values: np.ndarray) -> np.ndarray:
    """Cell borders, half way between the values."""
    scaled = np.log(values) if is_geometric(values) else values
    middles = (scaled[1:] + scaled[:-1]) / 2
    borders = np.concatenate([[2 * scaled[0] - middles[0]], middles, [2 * scaled[-1] - middles[-1]]])
    return np.exp(borders) if is_geometric(values) else borders


def paint(axes: Axes, field: xr.DataArray, values: np.ndarray, **style: Any) -> ScalarMappable:
    """Colour the cells of a field with two dimensions; the first runs across."""
    x, y = (field[name].values for name in field.dims)
    axes.set(xscale="log" if is_geometric(x) else "linear", yscale="log" if is_geometric(y) else "linear")
    for axis, values_on_it in ((axes.xaxis, x), (axes.yaxis, y)):
        if not is_geometric(values_on_it):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes.pcolormesh(edges(x), edges(y), np.swapaxes(values, 0, 1), rasterized=True, **style)


def legend_below(figure: Figure, handles: Sequence[Artist], columns: int = 5) -> None:
    if handles:
        figure.legend(
            handles=handles,
            loc="outside lower center",
            ncols=min(columns, len(handles)),
            frameon=False,
            fontsize="small",
        )


def runs_of(mask: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and the end (exclusive) of each stretch where `mask` holds."""
    changes = np.flatnonzero(np.diff(np.concatenate([[False], mask, [False]]))).tolist()
    return zip(changes[::2], changes[1::2])
