"""The command that writes a model's whole analysis."""

import os
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from triadyn.cli import output
from triadyn.cli.options import Request, is_range, takes_a_study


@takes_a_study()
def report(
    request: Request,
    folder: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")] = Path("report"),
) -> None:
    """The whole analysis, as HTML and LaTeX: equilibria, derivation, conditions, bifurcations, region and check."""
    from triadyn_reports.whole_report import WholeReport, check_report_folder, write_report

    check_report_folder(folder)
    chosen = request.study()
    chosen.system.bind({name: value for name, value in chosen.values.items() if not is_range(value)})
    whole = WholeReport(chosen.system, chosen.values)
    with output.progress("Analysing") as progress:
        document = whole.document(progress)
    write_report(document, _script(request, folder), folder)
    typer.echo(f"Wrote {folder / 'report.html'}\nWrote {folder / 'report.tex'}", err=True)
    if not whole.holds:
        raise typer.Exit(1)


def _script(request: Request, folder: Path) -> str:
    """The same command, from where it was first run."""
    words = [request.source, *(request.assignments or ())]
    for option in fields(request)[2:]:
        given = getattr(request, option.name)
        values = given if isinstance(given, list) else [] if given is None else [given]
        words += [f"--{option.name}={value}" for value in values]
    back = shlex.quote(os.path.relpath(Path.cwd(), folder.resolve()))
    again = shlex.join(["triadyn", "report", *words, f"--output={os.path.relpath(folder)}"])
    return f'#!/bin/sh\ncd "$(dirname "$0")"/{back} && {again}\n'
