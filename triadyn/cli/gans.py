"""The command that trains a GAN."""

from pathlib import Path
from typing import Annotated, Any

import typer
from triadyn_symbolic.errors import InputError

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.options import read_assignments


def _method(name: str, values: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The method with the values that name its hyperparameters, and the other values. A list is one for each player."""
    from triadyn_numeric.gans.training import DEFAULT_METHOD
    from triadyn_symbolic.methods.catalogue import read_method
    from triadyn_symbolic.model.rules import converted

    method = read_method(name)
    defaults = DEFAULT_METHOD.hyperparameters() if isinstance(method.layers()[-1], td.Adam | td.RMSProp) else {}
    # `beta` stays a value, so that a player's own `beta_D` can override it.
    own = {key: value for key, value in values.items() if key != "beta" or isinstance(value, list)}
    used = {key for layer in method.layers() for key in layer.hyperparameters() if key in own}
    changed = converted(method, lambda key, value: own.get(key, defaults.get(key, value)))
    return changed, {key: value for key, value in values.items() if key not in used}


def gan(
    name: Annotated[str, typer.Argument(help="squid, triple or three-player.")],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...", help="Hyperparameters: eta=1e-4, or beta1=[0.5,0,-0.5] for D, C and G."
        ),
    ] = None,
    task: Annotated[str | None, typer.Option(help="Built-in data.  [default: six]")] = None,
    data: Annotated[Path | None, typer.Option(help="A CSV with numeric columns and one named label.")] = None,
    steps: Annotated[float, typer.Option(metavar="COUNT", help="How many rounds.")] = 20_000,
    seed: int = 0,
    order: options.Order = None,
    method: Annotated[str, typer.Option(help="Adam defaults to eta=2e-4 and beta1=0.5 here.")] = "adam",
    hidden: Annotated[str, typer.Option(help="The widths of each network's hidden layers.")] = "32,32",
    noise: Annotated[int, typer.Option(help="The generator's noise dimensions.")] = 4,
    batch: int = 128,
    folder: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder to write to, and to resume from.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train a three-player GAN. Run the same command again to resume, or with more steps to go on."""
    if task is not None and data is not None:
        raise InputError("Give --task or --data, not both.")
    widths = [word.strip() for word in hidden.split(",")]
    if not all(word.isdecimal() for word in widths):
        raise InputError(f"Cannot read --hidden {hidden}. List the widths, as in 32,32.")
    points = td.gans.read_data(data) if data else td.gans.task(task or "six")
    rule, values = _method(method, read_assignments(assignments or []))
    with output.progress("Training") as progress:
        model = td.gans.train(
            name,
            points,
            steps=steps,  # type: ignore[arg-type]
            seed=seed,
            method=rule,
            order=order or "alternating",
            values=values,
            hidden=list(map(int, widths)),
            noise=noise,
            batch=batch,
            folder=folder,
            progress=progress,
        )
    metrics = td.gans.write_results(model, points, folder) if folder else td.gans.evaluate(model, points)
    output.show(
        "\n".join(f"{key.replace('_', ' '):<17}{value:.4g}" for key, value in metrics.items()), metrics, as_json
    )
    if folder:
        typer.echo(f"Wrote {folder}", err=True)
