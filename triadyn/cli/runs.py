"""The commands that run the updates: simulate and sweep."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.jobs import large_job
from triadyn.cli.options import Request, read_assignments, split_list, takes_a_study
from triadyn_core.errors import InputError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_numeric.storage.files import DATA_SUFFIXES, FIGURE_SUFFIXES, STORE_SUFFIX

if TYPE_CHECKING:
    from triadyn.study import Study

Start = Annotated[
    str | None, typer.Option(help="The starting point: '1, 0.8, 0.6' or 'x=1, y=-2:2:101'. VARIABLE=VALUE works too.")
]
Steps = Annotated[float | None, typer.Option(metavar="COUNT", help="How many rounds; 1e5 is fine.  [default: 10000]")]
Target = Annotated[
    str | None,
    typer.Option(
        help="The point that distances are measured from.  [default: the study's equilibrium, or else the origin]"
    ),
]
Seed = Annotated[int, typer.Option(help="With noise, it sets the random numbers.")]
Repeats = Annotated[int | None, typer.Option(help="With noise, how many independent runs to make.")]
_STEPS = 10_000
_TAIL = 100
_MOST_PERIODS = 6


def _point(text: str | None) -> JsonObject | list[str] | str | None:
    if text is None:
        return None
    parts = split_list(text.strip().removeprefix("[").removesuffix("]") if text.strip().startswith("[") else text)
    return read_assignments(parts) if "=" in text else parts if len(parts) > 1 else parts[0]


def _run(study: "Study", start: str | None, steps: float | None, target: str | None) -> JsonObject:
    """The arguments that both commands pass on. A value for a variable sets its start."""
    from triadyn_numeric.runs.setup import by_variable

    variables = study.system.positions
    named = {name: value for name, value in study.values.items() if name in variables}
    point = _point(start) or study.start
    if point is None and not named:
        raise InputError(f"There is no starting point. Give --start with a value each for {', '.join(variables)}.")
    if named:
        given = point if isinstance(point, dict) else {} if point is None else by_variable(study.system, point, "start")
        point = given | named
    return {
        "values": {name: value for name, value in study.values.items() if name not in named},
        "start": point,
        "steps": next(count for count in (steps, study.steps, _STEPS) if count is not None),
        "target": _point(target),
    }


@takes_a_study(without=("at", "near", "assume", "cycle"))
def simulate(
    request: Request,
    start: Start = None,
    steps: Steps = None,
    time: Annotated[float | None, typer.Option(help="How long a flow runs.  [default: 1 for each step]")] = None,
    target: Target = None,
    seed: Seed = 0,
    repeats: Repeats = None,
    every: Annotated[int, typer.Option(help="Keep every so many steps.")] = 1,
    digits: Annotated[int | None, typer.Option(help="Run with this many digits, not in float64.")] = None,
    kind: options.Kind = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """One run and its path. Writes .png, .pdf, .svg (kinds: path, distance, attractor), .csv or .nc."""
    import numpy as np

    from triadyn_numeric.storage.datasets import end_point
    from triadyn_numeric.support.arguments import whole

    paths = output.checked(outputs, FIGURE_SUFFIXES, DATA_SUFFIXES)
    chosen = request.study(ranges=False)
    if kind:
        from triadyn_reports.figures.plot import check_kind

        check_kind("path", kind)
    run = _run(chosen, start, steps, target)
    points = whole(run["steps"], "steps") // whole(every, "every", least=1) + 2
    widest = max(getattr(getattr(chosen.system, "game", None), "sizes", {"": 1}).values())
    output.check_size(paths, points * widest * (repeats or 1), digits)
    with output.progress("Simulating") as progress:
        path = td.simulate(
            chosen.system, **run, seed=seed, repeats=repeats, time=time, every=every, digits=digits, progress=progress
        )
    step = int(path["step"][-1])
    distance = float(np.sqrt((path["distance"].values[-1] ** 2).mean()) if repeats else path["distance"][-1])
    facts = JsonObject(outcome=path.attrs["outcome"], steps=step, distance=distance, end=end_point(path))
    place = ", ".join(f"{name}={shorten(v, 80) if isinstance(v, list) else v}" for name, v in facts["end"].items())
    place = f"{repeats:,} runs; root mean square" if repeats else f"{place};"
    summary = f"{path.attrs['outcome']} at step {step:,}: {place} distance {distance:.6g}"
    if "almost_sure_rate" in path:
        facts["almost_sure_rate"] = rate = float(np.median(path["almost_sure_rate"]))
        summary += f"\nThe almost-sure rate is about {rate:.4g} a round."
    output.show(summary, facts, as_json)
    output.write(path, paths, kind)


@takes_a_study(without=("at", "near", "assume", "cycle"))
def sweep(
    request: Request,
    start: Start = None,
    steps: Steps = None,
    target: Target = None,
    seed: Seed = 0,
    repeats: Repeats = None,
    lyapunov: Annotated[bool, typer.Option("--lyapunov", help="Add the largest Lyapunov exponent.")] = False,
    spectrum: Annotated[
        bool, typer.Option("--spectrum", help="Add all of them, and the Kaplan–Yorke dimension.")
    ] = False,
    branches: Annotated[
        bool, typer.Option("--branches", help="Add the equilibria, for a bifurcation diagram.")
    ] = False,
    tail: Annotated[
        int | None, typer.Option(help=f"Last points to keep.  [default: {_TAIL} if only drawing one axis]")
    ] = None,
    engine: options.Engine = None,
    scheduler: options.Scheduler = None,
    kind: options.Kind = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Many runs over parameters and starts.

    Writes .csv, .nc or a figure (kinds: bifurcation, slices, basins, periods, cube, lyapunov, rate), or streams to
    .zarr.
    """
    import numpy as np

    from triadyn_numeric.runs.periods import LONGEST_PERIOD
    from triadyn_numeric.runs.setup import RunGrid
    from triadyn_numeric.storage.datasets import in_pieces

    paths = output.checked(outputs, FIGURE_SUFFIXES, DATA_SUFFIXES, [STORE_SUFFIX])
    chosen = request.study()
    run = _run(chosen, start, steps, target)
    if output.wants_figure(paths):
        from triadyn_reports.figures.canvas import check_drawable
        from triadyn_reports.figures.plot import check_kind
        from triadyn_reports.figures.sweeps import sweep_kind

        grid = RunGrid.of(chosen.system, run["values"], run["start"], None).grid
        check_drawable(grid.shape)
        check_kind("sweep", kind)
        kind = sweep_kind(
            kind or ("rate" if chosen.system.noise else None),
            [name for name, axis in grid.axes.items() if len(axis) > 1],
        )
        if (
            tail is None
            and kind == "bifurcation"
            and all(path.suffix.lower() not in (".csv", STORE_SUFFIX) for path in paths)
        ):
            tail = _TAIL
    if any(path.suffix.lower() == ".nc" for path in paths):
        runs = RunGrid.of(chosen.system, run["values"], run["start"], None).grid.size
        output.check_size(
            paths,
            runs * (repeats or 1) * max(1, min(tail or 0, run["steps"]), spectrum * len(chosen.system.step_map.state)),
        )
    with large_job("Sweeping", scheduler, paths) as running:
        wanted: Literal["all"] | bool = "all" if spectrum else lyapunov or kind == "lyapunov"
        result = td.sweep(
            chosen.system,
            **run,
            seed=seed,
            repeats=repeats,
            lyapunov=wanted,
            tail=tail or 0,
            branches=branches,
            engine=engine,
            **running,
        )
    counts = output.tally(result["outcome"], td.Outcome)
    nearest = float(np.fmin.reduce([np.fmin.reduce(piece) for piece in in_pieces(result["distance"])]))
    summary = f"{output.tally_text(counts, 'runs')}; the nearest ends at distance {nearest:.6g}"
    pieces = in_pieces(result["period"]) if "period" in result else ()
    tallies = sum(
        (np.bincount(piece, minlength=LONGEST_PERIOD + 1) for piece in pieces), np.zeros(LONGEST_PERIOD + 1, int)
    )
    periods = {period: count for period, count in enumerate(tallies.tolist()) if period > 1 and count}
    commonest = sorted(sorted(periods, key=lambda period: -periods[period])[:_MOST_PERIODS])
    cycles = ", ".join(f"{periods[period]:,} of period {period}" for period in commonest)
    summary += f"\nOn cycles: {cycles}{', …' * (len(periods) > _MOST_PERIODS)}" if periods else ""
    output.show(summary, {"runs": result["outcome"].size, **counts, "nearest": nearest, "periods": periods}, as_json)
    output.write(result, paths, kind)
