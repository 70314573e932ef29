"""The commands that list and count equilibria."""

from collections import Counter
from typing import TYPE_CHECKING

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.jobs import large_job
from triadyn.cli.options import Request, read_bounds, takes_a_study
from triadyn_core.errors import InputError
from triadyn_core.json_types import JsonObject
from triadyn_numeric.storage.files import DATA_SUFFIXES, FIGURE_SUFFIXES

if TYPE_CHECKING:
    from triadyn.study import Study
    from triadyn_symbolic.listing import ListedEquilibrium


def _facts(point: "ListedEquilibrium", study: "Study") -> JsonObject:
    try:
        polynomial = td.transverse_polynomial(study.system.at(point), study.values)
    except InputError:
        polynomial = None
    judged = point.stability
    return {
        "point": point,
        "decimals": {name: float(value) for name, value in point.items() if value.is_number},
        "orbit": point.orbit,
        "exists": point.exists,
        "obstacle": point.obstacle or None,
        "verdict": judged and str(judged.verdict),
        "radius": judged and judged.radius,
        "type": point.kind,
        "polynomial": polynomial,
    }


@takes_a_study(without=("at", "near"))
def equilibria(
    request: Request,
    within: options.Within = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Every equilibrium, where it exists, and with values its verdict and type. Writes .md, .tex, .html or .txt."""
    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    chosen = request.study(ranges=False, for_many="equilibrium-map")
    found = td.equilibria(chosen.system, chosen.values, within=read_bounds(within))
    rows = [_facts(point, chosen) for point in found] if as_json else []
    output.show(found, {"equilibria": rows, "is_complete": found.is_complete, "generic": found.generic}, as_json)
    output.write(found, paths)


@takes_a_study(without=("at", "near"))
def equilibrium_map(
    request: Request,
    within: options.Within = None,
    engine: options.Engine = None,
    scheduler: options.Scheduler = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """How many equilibria each cell has, and how many are stable. Writes .png, .pdf, .svg, .csv or .nc."""
    paths = output.checked(outputs, FIGURE_SUFFIXES, DATA_SUFFIXES)
    chosen = request.study()
    output.check_grid(paths, chosen.values)
    with large_job("Counting", scheduler, paths) as running:
        del running["store"]
        result = td.equilibrium_map(chosen.system, chosen.values, within=read_bounds(within), engine=engine, **running)
    kinds = Counter(zip(*(result[name].values.ravel().tolist() for name in ("equilibria", "stable"))))
    rows = [{"equilibria": total, "stable": stable, "cells": cells} for (total, stable), cells in sorted(kinds.items())]
    lines = [f"{row['cells']:>12,}  {row['equilibria']:>10g}  {row['stable']:>6g}" for row in rows]
    unproved = int((~result["is_complete"]).sum())
    note = f"In {unproved:,} cells there may be others." if unproved else "Every count is proved."
    output.show(
        "\n".join(["       cells  equilibria  stable", *lines, note]), {"counts": rows, "unproved": unproved}, as_json
    )
    output.write(result, paths)
