"""The commands that need no study: list and paper."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import triadyn as td
from triadyn.cli import options, output


def _summary(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def catalogue(as_json: options.Json = False) -> None:
    """The built-in games and methods, with their parameters."""
    from dataclasses import fields

    from triadyn.games import GAMES
    from triadyn_core.methods.base import PerPlayer
    from triadyn_core.methods.catalogue import METHODS

    def default(value: object) -> str:
        return f"{value.name}_<player>" if isinstance(value, PerPlayer) else "eta" if value is None else str(value)

    games = {
        name: {
            key: str(parameter.default).replace("None", "none")
            for key, parameter in inspect.signature(game).parameters.items()
            if parameter.default is not parameter.empty
        }
        for name, game in GAMES.items()
    }
    methods = {
        name: {field.name: default(field.default) for field in fields(method) if field.name != "base"}  # type: ignore[arg-type]
        for name, method in METHODS.items()
    }
    lines = []
    for title, listing, sources in (("Games", games, GAMES), ("Methods", methods, METHODS)):
        lines.append(title)
        for name, parameters in listing.items():
            settings = " ".join(key if key == value else f"{key}={value}" for key, value in parameters.items())
            lines += [f"  {name:<32}{settings}".rstrip(), f"      {_summary(sources[name])}"]
        lines.append("")
    lines.append(
        "A correction wraps any method: --method extragradient+heavy-ball. Where a default is a name, set that name."
    )
    output.show("\n".join(lines), {"games": games, "methods": methods}, as_json)


def paper(
    folder: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")] = Path("paper"),
    gans: Annotated[
        bool, typer.Option("--gans", help="Add the GANs and the second paper, as gans.md and pnm.md. Takes minutes.")
    ] = False,
) -> None:
    """Reproduce and check the papers. Writes README.md, index.html and the figures, but over no file of yours."""
    from triadyn_reports.audits.folder import GANS, PNM, SMOOTH_GAMES, AuditFiles

    audits: dict[AuditFiles, Callable[..., Any]] = {SMOOTH_GAMES: td.audit}
    if gans:
        audits |= {GANS: td.gans.audit, PNM: td.gans.pnm_audit}
    for files in audits:
        files.check(folder)
    for files, audit in audits.items():
        with output.progress("Reproducing") as progress:
            document = audit(progress=progress)
        files.write(document, folder)
        typer.echo(f"Wrote {folder / files.markdown}\nWrote {folder / files.html}", err=True)
