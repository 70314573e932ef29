"""The commands that rest on the linearisation: derive, stability and map."""

from typing import Annotated

import typer

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.jobs import large_job
from triadyn.cli.options import Request, takes_a_study
from triadyn_core.json_types import JsonObject
from triadyn_numeric.storage.files import DATA_SUFFIXES, FIGURE_SUFFIXES, STORE_SUFFIX


@takes_a_study()
def derive(
    request: Request,
    with_values: options.WithValues = False,
    fragment: options.Fragment = False,
    outputs: options.Outputs = None,
) -> None:
    """From the losses to the characteristic polynomial. Writes .md, .tex, .html or .txt."""
    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    chosen = request.study(stored=with_values, ranges=False)
    document = td.derive(chosen.system, chosen.values)
    if not paths:
        typer.echo(document.text())
    output.write(document, paths, standalone=not fragment)


@takes_a_study()
def stability(
    request: Request,
    digits: Annotated[int | None, typer.Option(help="How many digits of the radius and the margin to give.")] = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The exact verdict at one point. Draws the roots as .png, .pdf or .svg."""
    paths = output.checked(outputs, FIGURE_SUFFIXES, output.DOCUMENT_SUFFIXES)
    chosen = request.study(ranges=False)
    result = td.stability(chosen.system, chosen.values, digits=digits)
    facts = {
        "verdict": str(result.verdict),
        **{name: result.facts()[name] if digits else getattr(result, name) for name in ("radius", "margin")},
        **{
            name: getattr(result, name)
            for name in ("abscissa", "error", "growth", "neutral_roots", "nash", "minimax", "equilibrium", "sense")
        },
        "roots": [[root.real, root.imag] for root in result.roots],
    }
    output.show(result, facts, as_json)
    output.write(result, paths)


@takes_a_study()
def radius_map(
    request: Request,
    check: Annotated[
        bool, typer.Option("--check", help="Measure sampled cells by simulation; exit 1 if any disagrees.")
    ] = False,
    worst_case: options.WorstCase = None,
    engine: options.Engine = None,
    scheduler: options.Scheduler = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The radius and the exact verdict over a grid. Writes .png, .pdf, .svg, .csv or .nc, or streams to .zarr."""
    paths = output.checked(outputs, FIGURE_SUFFIXES, DATA_SUFFIXES, [STORE_SUFFIX])
    request, sets, worst = options.worst_cases(request, worst_case)
    chosen = request.study()
    values = {name: value for name, value in chosen.values.items() if name not in worst}
    output.check_grid(paths, values)
    with large_job("Mapping", scheduler, paths) as running:
        result = td.radius_map(chosen.system, values, worst_case=sets, engine=engine, **running)
    counts = output.tally(result["verdict"], td.Verdict)
    lines = [output.tally_text(counts, "cells")]
    facts = JsonObject(cells=result["verdict"].size, **counts)
    if worst:
        facts["scanned"] = scanned = int((~result["is_proved"]).sum())
        lines.append(f"In {scanned:,} the worst case was only scanned." if scanned else "Each holds for the whole set.")
    if chosen.system.noise:
        lines.append("These verdicts are about the second moments of the linearisation.")
    agrees = True
    try:
        if check:
            with output.progress("Checking") as progress:
                measured = td.check(chosen.system, result, progress=progress)
            lines.append(str(measured))
            facts["check"] = {
                "cells": len(measured.cells),
                "max_error": measured.max_error,
                "disagreements": measured.disagreements,
            }
            agrees = measured.holds
        output.show("\n".join(lines), facts, as_json)
    finally:
        output.write(result, paths)
    if not agrees:
        raise typer.Exit(1)
