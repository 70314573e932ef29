"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from triadyn.cli import analyse, closed_form, equilibria, gans, nonlinear, overview, report, runs
from triadyn_core.errors import DivergenceError, InputError

app = typer.Typer(
    help="Training dynamics of multi-player games: derive them, decide them exactly, draw them and simulate them.",
    epilog="Try: triadyn map dual-bilinear eta=0.02 beta_theta=-1:1:201 beta_phi=-1:1:201 beta_psi=0 -o region.png",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "derive": analyse.derive,
    "stability": analyse.stability,
    "map": analyse.radius_map,
    "equilibria": equilibria.equilibria,
    "equilibrium-map": equilibria.equilibrium_map,
    "simulate": runs.simulate,
    "sweep": runs.sweep,
    "conditions": closed_form.conditions,
    "stable-set": closed_form.stable_set,
    "tune": closed_form.tune,
    "best-rate": closed_form.best_rate,
    "compare": closed_form.compare,
    "verify": closed_form.verify,
    "stationary-covariance": closed_form.stationary_covariance,
    "normal-form": nonlinear.normal_form,
    "continuous-limit": nonlinear.continuous_limit,
    "report": report.report,
    "gan": gans.gan,
    "pnm": gans.pnm,
    "exploit": gans.exploit,
    "paper": overview.paper,
    "list": overview.catalogue,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        typer.echo(f"triadyn {version('triadyn')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Typer takes the program's own options from here."""


def program() -> None:
    """Loading SymPy and xarray makes many objects and little garbage, so the collector mostly wastes time."""
    gc.set_threshold(500_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Exit status: 0 done, 1 a check or claim failed, 2 bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows a pipe gets a code page, which has no Greek.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="triadyn")
    except (InputError, OSError, DivergenceError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1 if isinstance(error, DivergenceError) else 2)
    except MemoryError:
        typer.echo("Error: This needs more memory than there is. Use fewer points or steps.", err=True)
        sys.exit(2)
