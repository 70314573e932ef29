"""The paper's figures at its own step sizes and lengths, and the maps that it lacks."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from PIL import Image

from triadyn_numeric.analyses.radius_map import radius_map
from triadyn_numeric.analyses.simulate import simulate
from triadyn_numeric.support.grid import span
from triadyn_reports.audits.equations import PLAYERS
from triadyn_reports.audits.experiments import CONVERGING, ETA, GENERAL, STEPS, SYMMETRIC, Experiments, triad
from triadyn_reports.audits.finding import typeset
from triadyn_reports.documents.blocks import Picture
from triadyn_reports.figures import canvas
from triadyn_reports.figures.maps import MarginScale, add_scale, draw_region
from triadyn_reports.figures.paths import draw_path, variables
from triadyn_reports.figures.plot import plot
from triadyn_reports.figures.sweeps import draw_cube
from triadyn_reports.figures.trails import time_scale
from triadyn_symbolic.model.order import NAMED_ORDERS

_MARKS = (
    "A circle marks the start and a red dot the last point drawn. "
    "A run that grows without bound is drawn until it leaves the frame."
)


def picture(name: str, figure: Figure, caption: str) -> Picture:
    """With a palette, which keeps the file small enough to commit."""
    buffer = io.BytesIO()
    Image.open(io.BytesIO(canvas.png(figure, dpi=100))).convert("RGB").quantize(256, Image.Quantize.MEDIANCUT, 2).save(
        buffer, "png", optimize=True
    )
    return Picture(name, buffer.getvalue(), caption)


def _ending(path: xr.Dataset) -> str:
    """A run that has not settled is converging if it covers much less ground in each quarter than in the last."""
    if path.attrs["outcome"] != "moving":
        return str(path.attrs["outcome"])
    points = np.array([path[name].values for name in variables(path)])
    extents = np.array([np.ptp(part, axis=1).max() for part in np.array_split(points, 4, axis=1)])
    return "converging" if (extents[1:] < 0.9 * extents[:-1]).all() else "moving"


def _paths(rows: Sequence[Sequence[tuple[str, xr.Dataset]]]) -> Figure:
    figure = canvas.new_figure(2.7 * len(rows[0]) + 0.8, 3.0 * len(rows))
    panels = figure.subplots(len(rows), len(rows[0]), subplot_kw={"projection": "3d"})
    for axes, (title, path) in zip(panels.flat, (panel for row in rows for panel in row)):
        last = draw_path(axes, path)
        ending = (
            _ending(path)
            if last >= 0.99 * int(path["step"][-1]) and path.attrs["outcome"] != "diverged"
            else f"leaves by step {last:,}"
        )
        axes.set_title(typeset(f"{title}\n{ending}"), fontsize=9, pad=0)
    figure.colorbar(
        ScalarMappable(time_scale(1), "viridis"), ax=panels, label="share of the steps drawn", shrink=0.5, aspect=30
    )
    return figure


def paper_figures(runs: Experiments) -> Iterator[Picture]:
    rows = [
        [
            (
                f"{order}, β = {beta}",
                simulate(runs.dual[order], {"eta": ETA, "beta": beta}, start=GENERAL, steps=25_000),
            )
            for beta in (-1, -0.99, -0.5, 0, 0.5)
        ]
        for order in NAMED_ORDERS[:2]
    ]
    yield picture(
        "figure3.png",
        _paths(rows),
        f"Figure 3. The dual bilinear game: η = {ETA}, 25,000 steps from {GENERAL}. {_MARKS}",
    )
    rows = [
        [
            (
                f"{order}, β = {beta}",
                simulate(runs.trilinear[order], {"eta": ETA, "beta": beta}, start=SYMMETRIC, steps=STEPS),
            )
            for beta in (-0.9, -0.5, -0.1, 0.5)
        ]
        for order in NAMED_ORDERS
    ]
    yield picture(
        "figure4.png",
        _paths(rows),
        f"Figure 4. The trilinear game: η = {ETA}, {STEPS:,} steps from {SYMMETRIC}. A stalled run rests on an "
        "unstable point.",
    )
    yield picture(
        "figure5.png",
        plot(runs.approach),
        f"Figure 5. Maximizer-first play approaches the origin: 500,000 steps from {SYMMETRIC}.",
    )

    figure = canvas.new_figure(12, 4.1)
    panels = figure.subplots(1, 3, subplot_kw={"projection": "3d"})
    for axes, order in zip(panels, NAMED_ORDERS):
        bubbles = draw_cube(axes, runs.grid(order, GENERAL), 1)
        axes.set_title(f"{order}: {runs.nearer(order, GENERAL, 1):,} triads within 1", fontsize=10)
    figure.colorbar(bubbles, ax=panels, label="final distance from the origin", shrink=0.75)
    yield picture(
        "figure6.png",
        figure,
        f"Figure 6. All 8,000 triads: η = {ETA}, {STEPS:,} steps from {GENERAL}. Larger bubbles end nearer; runs that "
        "end beyond 1 are not drawn.",
    )
    rows = [
        [
            (
                f"{order}, β = {momenta}",
                simulate(runs.trilinear[order], {"eta": ETA, **triad(momenta)}, start=GENERAL, steps=500_000, every=5),
            )
            for momenta in (CONVERGING, (-0.8, 0.6, 0), (-0.5, -0.5, 0.5), (0.2, -0.9, -0.9))
        ]
        for order in NAMED_ORDERS
    ]
    yield picture("figure8.png", _paths(rows), f"Figure 8. Unequal momenta: η = {ETA}, 500,000 steps from {GENERAL}.")


def stability_region(runs: Experiments) -> Picture:
    momenta = span(-1, 1, 201)
    values = {"eta": ETA, "beta_theta": momenta, "beta_phi": momenta, "beta_psi": [-0.9, -0.5, -0.2, 0, 0.2, 0.5]}
    return picture(
        "region.png",
        plot(radius_map(runs.dual["alternating"], values)),
        "Where the corrected Eq. 12 has all its roots, bar the neutral one, inside the unit circle.",
    )


def attracting_parts(runs: Experiments) -> Picture:
    values = {"eta": ETA, "r": span(-120, 120, 240), "beta": span("-0.995", "0.995", 200)}
    maps = [
        [radius_map(runs.trilinear[order].at({player: "r"}), values) for player in PLAYERS] for order in NAMED_ORDERS
    ]
    scale = MarginScale(xr.concat([found["margin"] for row in maps for found in row], "panel").values)
    figure = canvas.new_figure(10, 8)
    panels = figure.subplots(3, 3, sharex=True, sharey=True)
    for order, row, found in zip(NAMED_ORDERS, panels, maps):
        for player, axes, result in zip(PLAYERS, row, found):
            draw_region(axes, result, scale)
            axes.set_title(f"{order}, {canvas.label(player)} axis", fontsize=10)
            axes.set(xlabel="position $r$ on the axis", ylabel=canvas.label("beta"))
            axes.label_outer()
    add_scale(figure, list(panels.flat), scale)
    return picture(
        "axes.png",
        figure,
        f"Which parts of each axis attract (blue) and repel (orange), for equal momentum β and η = {ETA}.",
    )
