"""The paper's own question, under noise and against a shuffled order."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from triadyn_core.vocabulary import Verdict
from triadyn_numeric.analyses.radius_map import radius_map
from triadyn_numeric.analyses.sweep import sweep
from triadyn_numeric.support.grid import span
from triadyn_reports.audits.experiments import GENERAL, TRIADS, Experiments
from triadyn_reports.audits.finding import Finding, Judgement, findings_table, typeset
from triadyn_reports.documents.blocks import Block, Heading, Paragraph, Table
from triadyn_symbolic.model import games
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.order import NAMED_ORDERS

_ORDERS = (*NAMED_ORDERS, "shuffled")
_SPREADS = (0, 0.25, 0.5, 1)
_ETA = 0.05
_STEPS = 16_000
"""With this step they cover the same η²·steps as Figure 6."""
_NEAR = 0.5
_NOISE = {"k": ["1 + s", "1 - s"]}
_MOMENTA = span("-0.99", "0.99", 199)


def _noisy(game: Game, order: str) -> Dynamics:
    return Dynamics(game, order=order, noise=_NOISE)


def chance(_: Experiments) -> Iterator[Block]:
    maps = {
        order: radius_map(_noisy(games.dual_bilinear("k", "k"), order), {"eta": _ETA, "s": _SPREADS, "beta": _MOMENTA})
        for order in _ORDERS
    }
    near = {order: _near_the_origin(order) for order in _ORDERS}
    header = ["Order", *(f"s = {spread}" for spread in _SPREADS)]
    yield Heading("Under noise, and against a shuffled order")
    yield Paragraph(
        f"The paper's games have no noise. Here each round multiplies the payoff by 1 + s or 1 − s, at random, and "
        f"η = {_ETA}. In the dual bilinear game, these equal momenta are stable in mean square, on a grid of 0.01. "
        "Each verdict is exact."
    )
    yield Table(
        header, [[order, *(_stable_momenta(found.sel(s=s)) for s in _SPREADS)] for order, found in maps.items()]
    )
    yield Paragraph(
        f"In the trilinear game, so many of Figure 6's 8,000 triads end nearer than {_NEAR} after {_STEPS:,} steps "
        f"from {GENERAL}. Each count is the median over three sequences of samples, with its range."
    )
    yield Table(header, [[order, *map(_count, counts)] for order, counts in near.items()])
    yield findings_table("Question", _findings(maps, near))


def _near_the_origin(order: str) -> np.ndarray:
    """A row for each spread, and a column for each repeat."""
    system = _noisy(games.trilinear("k"), order)
    runs = sweep(system, {"eta": _ETA, "s": _SPREADS, **TRIADS}, start=GENERAL, steps=_STEPS, repeats=3)
    return (runs["distance"] < _NEAR).sum(list(TRIADS)).values


def _count(counts: np.ndarray) -> str:
    return f"{int(np.median(counts)):,}" + (f" ({counts.min():,} to {counts.max():,})" if np.ptp(counts) else "")


def _stable_momenta(row: xr.Dataset) -> str:
    places = np.flatnonzero(row["verdict"].values == Verdict.STABLE)
    runs = np.split(row["beta"].values[places], np.flatnonzero(np.diff(places) > 1) + 1)
    return typeset(", ".join(f"{run[0]:.2f} to {run[-1]:.2f}" for run in runs if len(run)) or "none")


def _findings(maps: dict[str, xr.Dataset], near: dict[str, np.ndarray]) -> Iterator[Finding]:
    def kept(order: str) -> list[float]:
        return [s for s in _SPREADS if (maps[order]["verdict"].sel(s=s) == Verdict.STABLE).any()]

    def spreads(listed: list[float]) -> str:
        return f"for s = {', '.join(map(str, listed))}" if listed else "for no s"

    best = near["maximizer-first"].min(axis=1)
    for subject, rivals in (("the other fixed orders", NAMED_ORDERS[:2]), ("a shuffled order", ["shuffled"])):
        ahead = [s for s, own, *others in zip(_SPREADS, best, *(near[r] for r in rivals)) if own > np.max(others)]
        yield Finding(
            f"Maximizer-first play stays ahead of {subject}",
            Judgement.of_runs(s in ahead for s in _SPREADS),
            f"Its worst count is above their best {spreads(ahead)}.",
        )
    for subject, order in (("under noise", "maximizer-first"), ("under a shuffled order", "shuffled")):
        yield Finding(
            f"Negative momentum stays stable {subject}",
            Judgement.of_runs(s in kept(order) for s in _SPREADS),
            f"Some momentum is stable in mean square {spreads(kept(order))}.",
        )
