"""Checks a map against rates measured by running the updates. The derived matrix plays no part."""

import random
from collections import Counter
from dataclasses import dataclass

import numpy as np
import sympy as sp
import xarray as xr

from triadyn_core.arrays import Indices
from triadyn_core.errors import FamilyError, InputError, UndefinedError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_numeric.linearisations.contract import Measurement
from triadyn_numeric.maps.fields import FIELDS
from triadyn_numeric.storage.datasets import exact_values, in_pieces, kind_of, settings_of, tally, unclashed, values_of
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.ranges import read_worst_case
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.reader import read

TOLERANCE = 1e-6
_SOLVED_AFRESH = 6
"""So many cells of each verdict test the map's choice of equilibrium. The others test the point that it stored."""


@dataclass(frozen=True)
class CheckedCell:
    values: dict[str, sp.Expr]
    verdict: Verdict
    radius: float
    margin: float
    measured_radius: float
    measured_margin: float
    noise: float
    has_its_point: bool = True
    """Whether the coordinates in the map, if it has them, are those of the equilibrium that the runs started near."""

    @property
    def error(self) -> float:
        """Relative to the radius where that is above 1."""
        if self.verdict is Verdict.UNDEFINED and np.isnan(self.measured_radius):
            return 0.0
        error = abs(self.radius - self.measured_radius) / max(1, self.measured_radius)
        return error if error >= 0 else np.inf

    @property
    def agrees(self) -> bool:
        if self.verdict is Verdict.UNDEFINED or not self.has_its_point:
            return self.has_its_point and self.error == 0
        if self.verdict in (Verdict.MARGINAL, Verdict.INCONCLUSIVE):
            return self.error <= TOLERANCE and abs(self.measured_margin) <= TOLERANCE
        has_its_sign = self.margin > 0 if self.verdict is Verdict.STABLE else self.margin < 0
        is_close = abs(self.margin - self.measured_margin) <= max(0.01 * abs(self.margin), self.noise)
        return self.error <= TOLERANCE and has_its_sign and is_close

    def __str__(self) -> str:
        place = ", ".join(f"{name}={value}" for name, value in self.values.items())
        if not self.has_its_point:
            return f"{place}: the map's coordinates are not those of the equilibrium"
        return f"{place}: {self.verdict} with margin {self.margin:.6g}, but measured {self.measured_margin:.6g}"


@dataclass(frozen=True, repr=False)
class Check:
    """A map beside simulation, in the sampled `cells`. It has `holds`, `max_error` and `disagreements`.

    >>> system = td.Recurrence("x[t+1] = a*x[t]")
    >>> td.check(system, td.radius_map(system, {"a": [0.5, 2]})).disagreements
    ()
    """

    result_kind = "check"
    cells: tuple[CheckedCell, ...]

    @property
    def max_error(self) -> float:
        return max(cell.error for cell in self.cells)

    @property
    def disagreements(self) -> tuple[CheckedCell, ...]:
        return tuple(cell for cell in self.cells if not cell.agrees)

    @property
    def holds(self) -> bool:
        return not self.disagreements

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        wrong = self.disagreements
        finding = f"disagrees in {len(wrong)} of" if wrong else "agrees in all"
        undefined = sum(cell.verdict is Verdict.UNDEFINED for cell in self.cells)
        lines = [
            f"Simulation {finding} {len(self.cells)} sampled cells; the worst error in the radius is "
            f"{self.max_error:.1e}."
        ]
        if undefined == len(self.cells):
            lines = [
                f"Every cell is undefined, so none was simulated. A fresh look {finding} {undefined} sampled cells."
            ]
        elif undefined:
            lines[0] += f" Of those cells, {undefined} are undefined, and were only searched for an equilibrium."
        return "\n".join([*lines, *(f"  {cell}" for cell in wrong[:10])])


def check(
    system: System, result: xr.Dataset, *, samples: int = 100, seed: int = 0, progress: Progress | None = None
) -> Check:
    """Measures the rate in some cells of a radius map by running the updates. The derived matrix plays no part.

    In each cell the full nonlinear updates run from random starts near the equilibrium, in high precision, and the
    rate comes from a linear fit to the iterates. An undefined cell is searched afresh for an equilibrium. With
    noise, there is a fit for every sample, and the second moments come from those.

    Args:
        system: The one that the map was made from.
        result: The map, or a slice of it.
        samples: How many cells. They are shared evenly among the verdicts.
        seed: The same seed gives the same result.
        progress: Called with the work done and the work in all.

    Returns:
        What each cell claims and what was measured there. It is true if they all agree.

    >>> system = td.Recurrence("x[t+1] = a*cos(x[t])")
    >>> td.check(system, td.radius_map(system, {"a": [0.5, 1, 2]}), samples=2).holds
    True
    """
    if kind_of(result) != "map":
        raise InputError("check needs the result of radius_map.")
    samples = whole(samples, "samples", 1)
    seed = whole(seed, "seed")
    verdicts = result["verdict"]
    grid = Grid.of(values_of(result))
    worst = [str(s) for shape in read_worst_case(settings_of(result).get("worst_case")) for s in shape.symbols]
    samples = linearisation_of(system, grid.fixed, [*grid.axes, *worst]).affordable_measurements(samples)
    chosen = _sample(verdicts, samples, np.random.default_rng(seed))
    places = [dict(zip(map(str, verdicts.dims), map(int, np.unravel_index(cell, verdicts.shape)))) for cell in chosen]
    cells = []
    seen = Counter[int]()
    for place, values in zip(places, exact_values(result, places)):
        values |= {name: read(result[f"worst_{name}"].variable.isel(place).values.item()) for name in worst}
        verdict, radius, margin = (
            result[name].variable.isel(place).values.item() for name in ("verdict", "radius", "margin")
        )
        names = [name for variable in system.variables if (name := unclashed(variable, FIELDS)) in result]
        stored = [result[name].variable.isel(place).values.item() for name in names]
        seen[verdict] += 1
        measured = _measured(system, values, seed, stored if seen[verdict] > _SOLVED_AFRESH else [])
        is_compared = len(stored) == len(measured.point) and verdict != Verdict.UNDEFINED
        has_its_point = not is_compared or np.allclose(stored, measured.point, rtol=TOLERANCE, atol=1e-11)
        cells.append(CheckedCell(values, Verdict(verdict), radius, margin, *measured[:3], has_its_point))
        if progress:
            progress(len(cells), len(places))
    return Check(tuple(cells))


def _measured(system: System, values: Values, seed: int, stored: list[float]) -> Measurement:
    try:
        return linearisation_of(system, values).measured(random.Random(seed), stored)
    except (UndefinedError, FamilyError):
        return Measurement(np.nan, np.nan)


def _sample(verdicts: xr.DataArray, samples: int, generator: np.random.Generator) -> list[int]:
    """Cell numbers, found in two passes so that a map in a store need not fit in memory."""
    counts: dict[Verdict, int] = tally(verdicts, Verdict)
    ranks: dict[Verdict, Indices] = {}
    for verdict in sorted(counts, key=counts.__getitem__):
        share = min(counts[verdict], (samples - sum(map(len, ranks.values()))) // (len(counts) - len(ranks)))
        ranks[verdict] = generator.choice(counts[verdict], share, replace=False)
    chosen = list[int]()
    first = 0
    for piece in in_pieces(verdicts):
        for verdict, wanted in ranks.items():
            cells = np.flatnonzero(piece == verdict)
            chosen += (first + cells[wanted[(wanted >= 0) & (wanted < len(cells))]]).tolist()
            wanted -= len(cells)
        first += len(piece)
    return sorted(chosen)
