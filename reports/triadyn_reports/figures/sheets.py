"""Where a figure is drawn: on a sheet of its own, or into axes that the user has made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from triadyn_core.errors import InputError
from triadyn_reports.figures import canvas

COLUMN = 3.4
PAGE = 7.0
_PRINT_POINTS = 8
_SHORT_LABEL = 12


@dataclass(frozen=True)
class Sheet:
    axes: Sequence[Axes] = ()
    width: float | None = None
    """In inches, for print."""

    def figure(self, width: float, height: float) -> Figure:
        if self.axes or self.width == COLUMN:
            return _Guest(self.axes)
        scale = (self.width or width) / width
        return canvas.new_figure(width * scale, height * scale)

    def panels(self, result: xr.Dataset, field: str) -> tuple[Figure, list[tuple[Axes, xr.Dataset]]]:
        """A panel over the first two axes, for each of a few values of the others."""
        across, up, *others = result[field].dims
        picks = [canvas.spread(result.sizes[name], 6 if len(others) == 1 else 3) for name in others]
        places = [dict(zip(others, place)) for place in product(*picks)]
        columns = len(picks[1]) if len(picks) == 2 else 2 if len(places) == 4 else min(3, len(places))
        rows = -(-len(places) // columns)
        figure = self.figure(6.2, 5.0) if not others else self.figure(2.7 * columns + 1.5, 2.7 * rows + 0.9)
        if isinstance(figure, _Guest) and len(places) > max(1, len(self.axes)):
            raise InputError(f"This figure has {len(places)} slices. Give as many axes, or pick one with .sel(…).")
        drawn = []
        for index, place in enumerate(places):
            axes = figure.add_subplot(rows, columns, index + 1)
            axes.set_xlabel(canvas.label(across) if index + columns >= len(places) else "")
            axes.set_ylabel(canvas.label(up) if index % columns == 0 else "")
            settings = (canvas.setting(name, f"{result[name].values[i]:.3g}") for name, i in place.items())
            if place:
                axes.set_title(",  ".join(settings), fontsize="medium")
            drawn.append((axes, result.isel(place)))
        figure.suptitle(canvas.caption(result), fontsize="medium")
        return figure, drawn

    def placed(self, figure: Figure) -> tuple[Figure, list[Axes]]:
        """The figure that holds the drawing, and its panels."""
        panels = (
            figure.hosts if isinstance(figure, _Guest) else [a for a in figure.axes if a.get_label() != "<colorbar>"]
        )
        if isinstance(figure, _Guest):
            figure.label_the_last_host()
        whole = panels[0].get_figure(root=True)
        assert isinstance(whole, Figure)
        return whole, panels

    def set_type(self, figure: Figure, has_title: bool) -> None:
        """The user's own figure keeps its own."""
        if self.width and not self.axes:
            if not has_title and figure.get_suptitle():
                figure.suptitle("")
            for text in figure.findobj(Text):
                text.set_fontsize(min(_PRINT_POINTS, max(_PRINT_POINTS - 1, float(text.get_fontsize()) - 2)))
            for axes in figure.axes:
                axes.tick_params(labelsize=_PRINT_POINTS - 1)


def legend_under(axes: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> Legend:
    """Beneath the label of the x axis, where it hides no data."""
    return axes.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -0.42, axes.figure.dpi_scale_trans),
        # A legend wider than its axes makes the layout squeeze them.
        ncols=3 if max(map(len, labels), default=0) <= _SHORT_LABEL else 2,
        handlelength=1.7,
        columnspacing=0.9,
        handletextpad=0.4,
        borderaxespad=0,
        fontsize="x-small",
        frameon=False,
    )


class _Guest(Figure):
    """Hands out the user's axes as its panels, or else one as wide as a column. Further panels are drawn on nothing."""

    def __init__(self, offered: Sequence[Axes]) -> None:
        super().__init__()
        self._offered = list(offered)
        self._shares_x = False
        self.hosts: list[Axes] = []

    def add_subplot(self, *place: Any, projection: str | None = None, **settings: Any) -> Axes:
        if not self._offered and not self.hosts:
            self._offered = [canvas.new_figure(COLUMN, 3.1).add_subplot(projection=projection)]
        if len(self.hosts) == len(self._offered):
            return super().add_subplot(projection=projection)
        host = self._offered[len(self.hosts)]
        if (host.name == "3d") != (projection == "3d"):
            made = 'with projection="3d"' if projection else "without a projection"
            raise InputError(f"This figure needs axes that were made {made}. Give it such, or choose another kind.")
        self.hosts.append(host)
        return host

    def subplots(self, *counts: int, sharex: bool = False, squeeze: bool = True, **settings: Any) -> Any:  # type: ignore[override]
        self._shares_x = sharex
        rows, columns = (*counts, 1, 1)[:2]
        panels = np.array([self.add_subplot() for _ in range(rows * columns)]).reshape(rows, columns)
        return panels if not squeeze else panels.item() if panels.size == 1 else panels.squeeze()

    def colorbar(self, mappable: Any, ax: Axes | Iterable[Axes], **settings: Any) -> Colorbar:  # type: ignore[override]
        beside = [axes for axes in (ax if isinstance(ax, Iterable) else [ax]) if axes in self.hosts]
        if not beside:
            return super().colorbar(mappable, ax=ax, **settings)
        return beside[0].figure.colorbar(mappable, ax=beside, **settings)

    def legend(self, *arguments: Any, **settings: Any) -> Any:
        handles, labels = arguments or (settings["handles"], [h.get_label() for h in settings["handles"]])
        return legend_under(self.hosts[0], handles, labels)

    def supxlabel(self, t: str, **settings: Any) -> Text:
        """It is a caveat, which must not be lost."""
        return self.hosts[0].set_title(t, loc="left", fontsize="x-small")

    def label_the_last_host(self) -> None:
        """In a stack, only the lowest panel has the label and the scale of the shared axis."""
        lowest = [*self.hosts, *self.axes][-1]
        for host in self.hosts if self._shares_x and not lowest.get_autoscalex_on() else ():
            host.set(xscale=lowest.get_xscale(), xlim=lowest.get_xlim())
        if self._shares_x or not self.hosts[-1].get_xlabel():
            self.hosts[-1].set_xlabel(lowest.get_xlabel())
