"""The commands whose players are networks: gan, pnm and exploit."""

from pathlib import Path
from typing import Annotated, Any

import typer

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.options import read_assignments
from triadyn_core.errors import InputError, unknown
from triadyn_core.json_types import JsonObject

Task = Annotated[
    str | None,
    typer.Option(help="Built-in data: six, moons, spiral, checkerboard, or grid, annulus or random with 9 or 16."),
]
Points = Annotated[Path | None, typer.Option(help="A CSV with numeric columns, and for three players one named label.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Folder = Annotated[Path | None, typer.Option("-o", "--output", help="The folder to write to, and to resume from.")]


def _method(name: str, default: Any, values: JsonObject) -> tuple[Any, JsonObject]:
    """The method with the values that name its hyperparameters, and the other values. A list is one for each player."""
    from triadyn_core.methods.catalogue import read_method
    from triadyn_symbolic.model.rules import converted

    method = read_method(name)
    defaults = default.hyperparameters() if isinstance(method.layers()[-1], td.Adam | td.RMSProp) else {}
    # `beta` stays a value, so that a player's own `beta_D` can override it.
    own = {key: value for key, value in values.items() if key != "beta" or isinstance(value, list)}
    used = {key for layer in method.layers() for key in layer.hyperparameters() if key in own}
    changed = converted(method, lambda key, value: own.get(key, defaults.get(key, value)))
    return changed, {key: value for key, value in values.items() if key not in used}


def _data(task: str | None, path: Path | None, labelled: bool) -> Any:
    if task is not None and path is not None:
        raise InputError("Give --task or --data, not both.")
    return (
        td.gans.read_data(path, labelled=labelled) if path else td.gans.task(task or ("six" if labelled else "grid9"))
    )


def _widths(text: str, flag: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and len(word) < 10 for word in words):
        raise InputError(f"Cannot read {flag} {text}. List the widths, as in 32,32.")
    return list(map(int, words))


def _check(folder: Path | None) -> None:
    """Before training, which itself checks only the model's files."""
    if folder:
        from triadyn_reports.gan_folder import check_results

        check_results(folder)


def _finish(model: Any, folder: Path | None, as_json: bool) -> None:
    from triadyn_numeric.gans.verdict import judged

    metrics = td.gans.write_results(model, folder) if folder else td.gans.evaluate(model) | judged(model)
    shown = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in metrics.items()}
    verdict = shown.pop("verdict")
    lines = [f"{name.replace('_', ' '):<19}{value}" for name, value in shown.items()]
    output.show("\n".join([*lines, "", verdict]), metrics, as_json)
    if folder:
        typer.echo(f"Wrote {folder}", err=True)


def gan(
    name: Annotated[str, typer.Argument(help="Three players: squid, triple, three-player. Two: vanilla, r1, mgan.")],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...", help='Hyperparameters: eta=1e-4, or "beta1=[0.5,0,-0.5]" for D, C, G.'
        ),
    ] = None,
    task: Task = None,
    data: Points = None,
    steps: Annotated[float | None, typer.Option(metavar="COUNT", help="How many rounds; 1e5 is fine.")] = None,
    seed: Seed = 0,
    order: options.Order = None,
    method: Annotated[str, typer.Option(help="Such as adam, or extragradient+adam.")] = "adam",
    hidden: Annotated[str | None, typer.Option(help="The widths of each network's hidden layers: 32,32.")] = None,
    noise: Annotated[int | None, typer.Option(help="The generator's noise dimensions.")] = None,
    batch: Annotated[int, typer.Option(help="How many points a step sees.")] = 128,
    weight: Annotated[float | None, typer.Option(help="That of R1's penalty, or of MGAN's second head.")] = None,
    generators: Annotated[int | None, typer.Option(help="How many MGAN has.")] = None,
    folder: Folder = None,
    as_json: options.Json = False,
) -> None:
    """Train a GAN by gradient play. Each has its own defaults. Run again to resume, or with more steps to go on."""
    from triadyn_numeric.gans.losses import GANS
    from triadyn_numeric.gans.training import default_method

    if name not in GANS:
        raise unknown("GAN", name, GANS)
    points = _data(task, data, GANS[name].is_labelled)
    default = default_method(name, folder, len(points.columns))
    rule, values = _method(method, default, read_assignments(assignments or []))
    _check(folder)
    with output.progress("Training") as progress:
        model = td.gans.train(
            name,
            points,
            steps=steps,  # type: ignore[arg-type]
            seed=seed,
            method=rule,
            order=order or "alternating",
            values=values,
            hidden=None if hidden is None else _widths(hidden, "--hidden"),
            noise=noise,
            batch=batch,
            weight=weight,
            generators=generators,
            folder=folder,
            progress=progress,
        )
    _finish(model, folder, as_json)


def pnm(
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Changes to the preset: uniform_weight=1.")
    ] = None,
    task: Task = None,
    data: Points = None,
    iterations: Annotated[int, typer.Option(help="The budget, unless an equilibrium comes first.")] = 80,
    seed: Seed = 0,
    preset: Annotated[str, typer.Option(help="default, paper, mended, slow-generator or side-by-side.")] = "default",
    folder: Folder = None,
    as_json: options.Json = False,
) -> None:
    """Learn mixtures of generators and classifiers by Parallel Nash Memory. Run again to resume."""
    from triadyn_numeric.gans.pnm.settings import read_settings
    from triadyn_numeric.storage.tables import number_in

    given = read_assignments(assignments or [])
    settings = {name: text if (number := number_in(str(text))) is None else number for name, text in given.items()}
    read_settings(preset, settings)  # So that none of them can be taken for another argument.
    _check(folder)
    with output.progress("Searching") as progress:
        points = _data(task, data, labelled=False)
        model = td.gans.pnm(
            points, iterations=iterations, seed=seed, preset=preset, folder=folder, progress=progress, **settings
        )
    _finish(model, folder, as_json)


def exploit(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="A folder that gan or pnm wrote.")] = None,
    samples: Annotated[Path | None, typer.Option(help="Instead: a CSV of samples from elsewhere.")] = None,
    data: Annotated[Path | None, typer.Option(help="With --samples: a CSV of the real points.")] = None,
    task: Task = None,
    widths: Annotated[str, typer.Option(help="The attacking classifiers have two layers of each width.")] = "4,16,64",
    seed: Seed = 0,
    as_json: options.Json = False,
) -> None:
    """What fresh attackers win against a saved model, or any samples. Adds exploitability.json and .png to DIR."""
    from triadyn_numeric.gans.exploit import PAPER_WIDTH
    from triadyn_reports.gan_folder import check_attack, write_exploitability

    if not (bool(folder) != bool(samples) == bool(data or task)):
        raise InputError("Give a model's folder, or else --samples fake.csv with --data real.csv or --task.")
    real = _data(task, data, labelled=False) if samples else None
    model: Any = td.gans.load(folder) if folder else td.gans.read_data(samples or "", labelled=False)
    if folder:
        check_attack(folder := folder if folder.is_dir() else folder.parent)
    with output.progress("Attacking") as progress:
        result = td.gans.exploit(model, _widths(widths, "--widths"), data=real, seed=seed, progress=progress)
    strongest = result.strongest
    papers = result.by(PAPER_WIDTH)
    headline = (
        f"Exploitability {strongest.total}, by {strongest.attacker}; {papers.total} by {papers.parameters:,} parameters"
    )
    output.show(f"{headline}\n\n{result}", result.facts(), as_json)
    if folder:
        write_exploitability(result, model, folder)
