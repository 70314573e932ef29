"""Figures of results at single points: the roots, and a check's sampled cells."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.analyses.check import Check
from triadyn_numeric.analyses.compare import Comparison
from triadyn_numeric.analyses.tune import Tuning
from triadyn_reports.figures import canvas
from triadyn_reports.figures.maps import MarginScale, map_figure
from triadyn_reports.figures.sheets import Sheet
from triadyn_symbolic.analysis.stability import Stability

_COLOURS = {Verdict.STABLE: canvas.BLUE, Verdict.UNSTABLE: canvas.RED}


def roots_figure(sheet: Sheet, result: Stability) -> Figure:
    """The roots in the plane, and their moduli magnified until the gap from the circle shows."""
    if result.abscissa is not None:
        return _eigenvalues_figure(sheet, result)
    figure = sheet.figure(8.4, 4.6)
    whole, near = figure.subplots(1, 2)
    roots = np.array(result.roots, dtype=complex)
    margin = float(result.margin)
    turn = np.linspace(0, 2 * np.pi, 720)
    whole.fill(np.cos(turn), np.sin(turn), facecolor=canvas.SKY + "22", edgecolor="black", linewidth=1)
    colour = _COLOURS.get(result.verdict, canvas.GREEN)
    whole.plot(roots.real, roots.imag, "x", color=colour, markersize=8, markeredgewidth=1.8)
    handles = [Line2D([], [], linestyle="", marker="x", color=colour, markeredgewidth=1.8, label="root")]
    if result.neutral_roots:
        handles += whole.plot(1, 0, "o", color=canvas.GREY, fillstyle="none", markersize=11, label="neutral root")
    whole.set(aspect="equal", xlabel=r"Re $\lambda$", ylabel=r"Im $\lambda$")

    # The largest modulus comes from the exact margin; the others are rounded to float64.
    is_largest = np.abs(roots) >= np.abs(roots).max(initial=0) * (1 - 1e-15)
    margins = np.where(is_largest & (not result.sense), margin, 1 - np.abs(roots))
    scale = MarginScale(margins)
    near.axhspan(-1.1, 0, color=canvas.SKY + "22", linewidth=0)
    near.axhline(0, color="black", linewidth=1)
    near.plot(np.angle(roots), scale(margins), "x", color=colour, markersize=8, markeredgewidth=1.8)
    near.set_yticks(*scale.ticks(), fontsize="small")
    near.set_xticks([-np.pi, 0, np.pi], [r"$-\pi$", "$0$", r"$\pi$"])
    near.set(xlim=(-3.5, 3.5), ylim=(-1.1, 1.1), xlabel=r"arg $\lambda$", ylabel=r"$|\lambda|$, magnified near 1")
    radius = "1" if margin == 0 else f"1 {'−' if margin > 0 else '+'} {abs(margin):.4g}"
    radius += f"\nroots of {result.sense.partition(';')[0]}" if result.sense else ""
    figure.suptitle(f"{result.verdict}: radius {radius}\n{_settings(result)}", fontsize="medium")
    canvas.legend_below(figure, handles)
    return figure


def _settings(result: Stability) -> str:
    return ";  ".join(canvas.setting(name, value) for name, value in list(result.values.items())[:8])


def _eigenvalues_figure(sheet: Sheet, result: Stability) -> Figure:
    """A flow's, beside the imaginary axis."""
    figure = sheet.figure(5.4, 4.6)
    axes = figure.subplots()
    roots = np.array(result.roots, dtype=complex)
    reach = 1.15 * np.abs(roots).max(initial=0) or 1
    axes.axvspan(-reach, 0, facecolor=canvas.SKY + "22")
    axes.axvline(0, color="black", linewidth=1)
    axes.plot(
        roots.real, roots.imag, "x", color=_COLOURS.get(result.verdict, canvas.GREEN), markersize=8, markeredgewidth=1.8
    )
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel=r"Re $\lambda$", ylabel=r"Im $\lambda$")
    figure.suptitle(
        f"{result.verdict}: largest real part {result.abscissa:.4g}\n{_settings(result)}", fontsize="medium"
    )
    return figure


def tuning_figure(sheet: Sheet, result: Tuning, kind: str | None) -> Figure:
    if kind != "landscape":
        return roots_figure(sheet, result.stability)
    figure = map_figure(sheet, result.landscape())
    first, *others = result.values.values()
    height = others[0] if others else result.radius if result.stability.abscissa is None else result.stability.abscissa
    sheet.placed(figure)[1][0].plot(first, height, "*", c="white", mec="black", ms=13, clip_on=False, zorder=5)
    return figure


def check_figure(sheet: Sheet, result: Check) -> Figure:
    figure = sheet.figure(5.6, 5.4)
    axes = figure.subplots()
    derived, measured = np.array([(cell.margin, cell.measured_margin) for cell in result.cells]).T
    agrees = np.array([cell.agrees for cell in result.cells])
    scale = MarginScale(derived)
    measured[agrees & (derived == 0)] = 0  # The sign of rounding noise would be magnified too.
    axes.plot([-1, 1], [-1, 1], color=canvas.GREY, linewidth=0.8)
    for chosen, marker, colour, name in ((agrees, "o", canvas.BLUE, "agrees"), (~agrees, "x", canvas.RED, "disagrees")):
        axes.plot(
            scale(derived[chosen]),
            scale(measured[chosen]),
            marker,
            color=colour,
            fillstyle="none",
            label=f"{name} ({chosen.sum()})",
        )
    axes.set_xticks(*scale.ticks(), fontsize="small", rotation=60)
    axes.set_yticks(*scale.ticks(), fontsize="small")
    axes.set(
        xlabel="radius in the map", ylabel="radius measured by simulation", title=f"worst error {result.max_error:.1e}"
    )
    axes.legend(frameon=False)
    return figure


def comparison_figure(sheet: Sheet, result: Comparison) -> Figure:
    """A dot for each method and order. Those that never converge stand in a band on the right."""
    steps = {(e.method, e.order): max(e.best.steps_per_digit, 0.1) for e in result.entries if e.best}
    if not steps:
        raise InputError("None of these methods could be analysed, so there is nothing to draw.")
    methods, orders = (list(dict.fromkeys(key[part] for key in steps)) for part in (0, 1))
    finite = [value for value in steps.values() if np.isfinite(value)] or [1]
    low = min(finite) / 2
    high = max(max(finite) * 2, min(finite) * 10)
    never = high * (high / low) ** 0.07
    figure = sheet.figure(7.2, 1.5 + 0.38 * len(methods))
    axes = figure.subplots()
    styles = cycle(zip((canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PINK, canvas.SKY), "os^Dv"))
    for index, (order, (colour, marker)) in enumerate(zip(sorted(orders), styles)):
        rows = [row for row, method in enumerate(methods) if (method, order) in steps]
        places = np.array(rows) + 0.5 * ((index + 0.5) / len(orders) - 0.5)
        axes.plot([min(steps[methods[row], order], never) for row in rows], places, marker, color=colour, label=order)
    axes.axvspan(high, never**2 / high, color=canvas.PALE, linewidth=0, zorder=0)
    axes.text(
        never, 1.01, "never", transform=axes.get_xaxis_transform(), horizontalalignment="center", fontsize="small"
    )
    axes.set_yticks(range(len(methods)), methods)
    axes.set_yticks(np.arange(len(methods) - 1) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", which="minor", color=canvas.PALE)
    axes.set(
        xscale="log",
        xlim=(low, never**2 / high),
        ylim=(len(methods) - 0.5, -0.5),
        xlabel="steps to gain a digit, at the best parameters",
    )
    canvas.legend_below(figure, axes.get_legend_handles_labels()[0])
    return figure
