"""The commands that answer with formulas and optima: conditions, stable-set, tune, best-rate, compare, verify."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import triadyn as td
from triadyn.cli import options, output
from triadyn.cli.options import Request, is_range, takes_a_study
from triadyn_core.errors import InputError
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical
from triadyn_numeric.storage.files import FIGURE_SUFFIXES

if TYPE_CHECKING:
    from triadyn_numeric.analyses.tune import Tuning
    from triadyn_symbolic.closed_form.region import Region


def _region(region: "Region") -> JsonObject:
    from triadyn_symbolic.typed.notation import latex

    rows = zip(region.inequalities, region.boundaries) if region.summary == "conditional" else ()
    return {
        "summary": region.summary,
        "inequalities": [
            {"text": relation, "latex": latex(relation), "boundary": boundary} for relation, boundary in rows
        ],
        "equations": [{"text": equation, "latex": latex(equation)} for equation in region.equations],
    }


@takes_a_study()
def conditions(
    request: Request,
    step: Annotated[str | None, typer.Option(help="The parameter that is small in the small-step rule.")] = None,
    rate: Annotated[str | None, typer.Option(help="Where the radius is below this number or name, and not 1.")] = None,
    with_values: options.WithValues = False,
    fragment: options.Fragment = False,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Exact inequalities for stability. beta=beta makes the momenta equal. Writes .md, .tex, .html or .txt."""
    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    chosen = request.study(stored=with_values, ranges=False)
    found = td.conditions(chosen.system, chosen.values, step=step, rate=rate)
    limit = found.small_steps
    small = limit and _region(limit) | {"step": limit.step, "scaled": limit.scaled, "margin": limit.margin}
    facts = {"assumption": found.assumption, "was_cut_short": found.was_cut_short, "small_steps": small}
    output.show(td.report(found), _region(found) | facts, as_json)
    output.write(found, paths, standalone=not fragment)


@takes_a_study()
def stable_set(
    request: Request,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The parameter to solve for.")],
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The exact stable intervals of one parameter. Writes .md, .tex, .html or .txt."""
    from triadyn_reports.documents.results import intervals, stable_set_document

    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    name = canonical(name)
    chosen = request.plus([f"{name}={name}"]).study(ranges=False)
    found = td.stable_set(chosen.system, name, chosen.values)
    pieces = [
        {
            "low": p.inf,
            "high": p.sup,
            "decimals": [None if end.free_symbols else float(end) for end in (p.inf, p.sup)],
            "closed": [not p.left_open, not p.right_open],
        }
        if p.is_Interval
        else {"low": p.inf, "high": p.sup, "decimals": [float(p.inf)] * 2, "closed": [True, True]}
        for p in intervals(found)
    ]
    document = stable_set_document(found, name)
    output.show(document, {"parameter": name, "intervals": pieces}, as_json)
    output.write(document, paths)


def _search(values: JsonObject, worst: list[str]) -> JsonObject:
    """Ranges are bounds to tune within."""
    values = {name: value for name, value in values.items() if name not in worst}
    return {
        "values": {name: value for name, value in values.items() if not is_range(value)},
        "over": {name: options.without_count(value) for name, value in values.items() if is_range(value)},
    }


def _tuning(best: "Tuning") -> JsonObject:
    names = ("radius", "margin", "steps_per_digit", "values", "worst_case", "is_proved_stable")
    return {"verdict": str(best.verdict)} | {name: getattr(best, name) for name in names}


@takes_a_study()
def tune(
    request: Request,
    worst_case: options.WorstCase = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The least radius over every NAME=LOW:HIGH. Writes a document, or a figure of the roots there."""
    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES, FIGURE_SUFFIXES)
    request, sets, worst = options.worst_cases(request, worst_case)
    chosen = request.study()
    with output.progress("Tuning") as progress:
        best = td.tune(chosen.system, **_search(chosen.values, worst), worst_case=sets, progress=progress)
    output.show(best, _tuning(best), as_json)
    output.write(best, paths)


@takes_a_study()
def best_rate(
    request: Request,
    over: Annotated[list[str], typer.Option(metavar="NAME", help="A parameter to tune. Give one or two.")],
    worst_case: options.WorstCase = None,
    with_values: options.WithValues = False,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The least radius and its parameters, as formulas. The ends of the worst case may be names. Writes a document."""
    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    names = [canonical(name) for word in over for name in options.split_list(word)]
    request, sets, worst = options.worst_cases(request, worst_case)
    chosen = request.plus([f"{name}={name}" for name in names]).study(stored=with_values, ranges=False)
    values = {name: value for name, value in chosen.values.items() if name not in (*names, *worst)}
    found = td.best_rate(chosen.system, values, over=names, worst_case=sets)
    output.show(found, vars(found), as_json)
    output.write(found, paths)


@takes_a_study(without=("order", "method", "cycle"))
def compare(
    request: Request,
    order: Annotated[
        list[str] | None, typer.Option(help="An order to include. Repeatable.  [default: the named ones]")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="A method to include, or `all`. Repeatable.  [default: six common ones]")
    ] = None,
    worst_case: options.WorstCase = None,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Methods and orders for one game, each tuned. Writes a document or a figure."""
    import sympy as sp

    from triadyn_core.methods.catalogue import all_methods
    from triadyn_numeric.analyses.compare import DEFAULT_METHODS

    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES, FIGURE_SUFFIXES)
    request, sets, worst = options.worst_cases(request, worst_case)
    study = replace(request, assume=None).study()
    if not isinstance(system := study.system, td.Dynamics):
        raise InputError("This needs a game: [players.NAME] tables, or a built-in one.")
    # The file's step sizes and momenta belong to its own method; only what it says of the game carries over.
    own = {
        *map(str, system.game.parameters),
        *system.variables,
        *map(str, sp.Tuple(*system.drivers.constants).free_symbols),
    }
    values = {name: value for name, value in study.values.items() if name in own or name in request.given}
    assume = request.assume or [p for p in sp.And.make_args(system.assumption) if set(map(str, p.free_symbols)) <= own]
    methods = [name for names in method or () for name in names.split(",")]
    methods = all_methods(bool(system.simplices)) if method == ["all"] else methods
    with output.progress("Tuning") as progress:
        result = td.compare(
            system.game,
            **_search(values, worst),
            **{key: value for key, value in system.description().items() if key in ("noise", "resample", "schedule")},
            worst_case=sets,
            methods=methods or DEFAULT_METHODS,
            orders=order,
            equilibrium=system.equilibrium,
            near=system.guess,
            assume=assume,
            progress=progress,
        )
    rows = [
        {"method": e.method, "order": e.order} | (_tuning(e.best) if e.best else {"note": e.note})
        for e in result.entries
    ]
    output.show(result, {"entries": rows}, as_json)
    output.write(result, paths)


@takes_a_study()
def verify(
    request: Request,
    polynomial: Annotated[str | None, typer.Option(help="A claimed characteristic polynomial, in lambda or z.")] = None,
    matrix: Annotated[str | None, typer.Option(help="A claimed update matrix: '[[1, eta], [-eta, 1]]'.")] = None,
    condition: Annotated[str | None, typer.Option(help="A claimed stability condition: '0 < eta < 2'.")] = None,
    rate: Annotated[str | None, typer.Option(help="A claimed bound on the radius: '1 - eta*mu'.")] = None,
    with_values: options.WithValues = False,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Check a claimed formula. Exits with 1 unless it is confirmed. Writes .md, .tex, .html or .txt."""
    from dataclasses import asdict

    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    chosen = request.study(stored=with_values, ranges=False)
    result = td.verify(
        chosen.system, chosen.values, polynomial=polynomial, matrix=matrix, condition=condition, rate=rate
    )
    output.show(result, asdict(result), as_json)
    output.write(result, paths)
    if not result.holds:
        raise typer.Exit(1)


@takes_a_study()
def stationary_covariance(
    request: Request,
    with_values: options.WithValues = False,
    outputs: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """The noise floor: the covariance that the variables settle at. Writes .md, .tex, .html or .txt."""
    from triadyn_reports.documents.noise import covariance_document

    paths = output.checked(outputs, output.DOCUMENT_SUFFIXES)
    chosen = request.study(stored=with_values, ranges=False)
    found = td.stationary_covariance(chosen.system, chosen.values)
    document = covariance_document(found, chosen.system.variables)
    output.show(document, {"variables": chosen.system.variables, "covariance": found.tolist()}, as_json)
    output.write(document, paths)
