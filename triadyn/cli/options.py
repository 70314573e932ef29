"""The arguments that commands share, and the study that they describe."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from triadyn_core.errors import InputError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical

if TYPE_CHECKING:
    from triadyn.study import Study
    from triadyn_symbolic.model.system import System

Source = Annotated[str, typer.Argument(metavar="STUDY", help="A TOML file, or a built-in game: see `triadyn list`.")]
Assignments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME=VALUE]...", help='A number, a formula, a range low:high:count, or a list: "name=[a,b,c]".'
    ),
]
Order = Annotated[
    str | None,
    typer.Option(help="simultaneous, alternating, maximizer-first, shuffled, random, or stages: '5*x > y, z | z > x'."),
]
Noise = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=LAW", help="Draw a name each round: 'k=[1,3]', e=normal, 'e=uniform(-1,1)'. Repeatable."
    ),
]
Resample = Annotated[str | None, typer.Option(help="A new sample for each round, stage or gradient.  [default: round]")]
Schedule = Annotated[
    list[str] | None, typer.Option(metavar="NAME=[A,B]", help="Give a name these values in turn. Repeatable.")
]
WorstCase = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=LOW:HIGH", help="Take the worst radius over this, or over 're,im=disc(2,1)'. Repeatable."
    ),
]
Method = Annotated[str | None, typer.Option(help="Such as heavy-ball, or extragradient+heavy-ball.")]
At = Annotated[
    str | None,
    typer.Option(
        "--at",
        "--equilibrium",
        help="The equilibrium: 'x=1, y=0', a family: 'psi=r', uniform, or a row of `equilibria`: 2.",
    ),
]
Near = Annotated[str | None, typer.Option(help="Take the equilibrium that Newton's method reaches from: 'x=0.7, y=1'.")]
Within = Annotated[
    list[str] | None, typer.Option(metavar="VARIABLE=LOW:HIGH", help="Look only within these bounds. Repeatable.")
]
Assume = Annotated[str | None, typer.Option(help="Inequalities to assume: 'eta > 0, -1 < beta < 1'.")]
Cycle = Annotated[
    int | None, typer.Option(metavar="PERIOD", help="Analyse the cycles of this period, not the equilibria.")
]
Outputs = Annotated[
    list[Path] | None, typer.Option("-o", "--output", help="A file to write; its suffix sets the format. Repeatable.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Engine = Annotated[
    str | None, typer.Option(help="numpy, numba for compiled kernels, or cuda. The default suits the size.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
WithValues = Annotated[
    bool, typer.Option("--with-values", help="Put in the study file's numbers too, not just those given here.")
]
Fragment = Annotated[bool, typer.Option("--fragment", help="Write .tex for \\input in a paper of your own.")]
Kind = Annotated[str | None, typer.Option(help="Which figure to draw, where there are several.")]


@dataclass(frozen=True)
class Request:
    """A study, and what the command line changes in it."""

    source: Source
    assignments: Assignments = None
    order: Order = None
    method: Method = None
    at: At = None
    near: Near = None
    assume: Assume = None
    cycle: Cycle = None
    noise: Noise = None
    resample: Resample = None
    schedule: Schedule = None

    def plus(self, words: list[str] | None) -> "Request":
        return replace(self, assignments=[*(self.assignments or []), *(words or [])])

    @property
    def given(self) -> JsonObject:
        return read_assignments(self.assignments or [])

    @property
    def row(self) -> int | None:
        return int(self.at) if self.at and self.at.strip().isdecimal() and len(self.at) < 9 else None

    def table(self) -> JsonObject:
        """The study's table, with the flags and the values of the command line in place of its own."""
        from triadyn.study import amended, find_table

        if self.at is not None and self.near is not None:
            raise InputError("Give --at or --near, not both.")
        points = {} if self.row is not None else {"equilibrium": self.at, "near": self.near}
        changes: JsonObject = {
            key: text if text == "uniform" else read_assignments(split_list(text))
            for key, text in points.items()
            if text is not None
        }
        changes |= {"equilibrium": None} if self.row is not None else {}
        flags = {"order": self.order, "method": self.method, "assume": self.assume, "cycle": self.cycle}
        flags |= {"resample": self.resample}
        changes |= {
            key: read_sets(words) for key, words in (("noise", self.noise), ("schedule", self.schedule)) if words
        }
        changes |= {key: value for key, value in flags.items() if value is not None}
        return amended(find_table(self.source), changes, self.given)

    def study(self, stored: bool = True, ranges: bool = True, for_many: str = "map or sweep") -> "Study":
        """`stored` keeps the file's values, and `ranges` keeps those of them that are ranges."""
        from triadyn.study import study_from

        study = study_from(self.table())
        given = self.given
        overridden = {symbol.name for name in given for symbol in study.system.groups.get(name, ())}
        kept = {
            name: value
            for name, value in study.values.items()
            if name in given or (stored and name not in overridden and (ranges or not is_range(value)))
        }
        if not ranges and (many := [name for name, value in kept.items() if is_range(value)]):
            raise InputError(f"{many[0]} has many values, but this command takes one. For many, use {for_many}.")
        return replace(study, values=kept, system=self._placed(study.system, kept))

    def _placed(self, system: "System", values: JsonObject) -> "System":
        """At the row that `--at` names, of the table that has the single values put in."""
        if self.row is None:
            return system
        from triadyn_symbolic.analysis.stability import coordinate_text
        from triadyn_symbolic.listing import equilibria

        known = values.keys() & {*system.parameters, *system.groups}
        listed = equilibria(system, {name: values[name] for name in known if not is_range(values[name])})
        if not 1 <= self.row <= len(listed):
            raise InputError(f"There is no row {self.row} among the equilibria:\n{listed}")
        point = listed[self.row - 1]
        typer.echo(
            f"Row {self.row}: {', '.join(f'{name}={coordinate_text(x)}' for name, x in point.items())}", err=True
        )
        return system.at(point)


Command = Callable[..., None]


def takes_a_study(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command the fields of `Request` as its first arguments and options, and passes it the request."""

    def decorate(command: Command) -> Command:
        source, *shared = (p for p in inspect.signature(Request).parameters.values() if p.name not in without)
        _, *own = inspect.signature(command).parameters.values()

        @wraps(command)
        def run(**given: Any) -> None:
            command(Request(**{p.name: given.pop(p.name) for p in (source, *shared)}), **given)

        parameters = sorted([source, *shared, *own], key=lambda p: p.default is not p.empty)
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def read_bounds(words: list[str] | None) -> JsonObject:
    return read_assignments([part for word in words or () for part in split_list(word)])


def _nested(text: str) -> object:
    return list(map(_nested, split_list(text[1:-1]))) if text.startswith("[") and text.endswith("]") else text


def read_sets(words: list[str] | None) -> JsonObject:
    """As `read_assignments`, but several names may share a value."""
    found: JsonObject = {}
    for word in words or ():
        names, _, value = (part.strip() for part in word.partition("="))
        if not names or not value:
            raise InputError(f"Cannot read '{shorten(word)}'. Write name=value with no spaces, as in k=[1,3].")
        if (key := ", ".join(map(canonical, names.split(",")))) in found:
            raise InputError(f"{names} is given twice. Keep one.")
        found[key] = _nested(value)
    return found


def worst_cases(request: Request, words: list[str] | None) -> tuple[Request, JsonObject, list[str]]:
    """The request with their names made parameters, the sets, and those names. A count after a range is ignored."""
    sets = {key: without_count(value) for key, value in read_sets(words).items()}
    names = [name for key in sets for name in key.split(", ")]
    return request.plus([f"{name}={name}" for name in names]), sets, names


def without_count(value: object) -> object:
    return ":".join(value.split(":")[:2]) if isinstance(value, str) else value


def is_range(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and ":" in value)


def split_list(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts = [""]
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def read_assignments(words: list[str]) -> JsonObject:
    values: JsonObject = {}
    for word in words:
        name, _, value = (part.strip() for part in word.partition("="))
        if not name or not value:
            raise InputError(f"Cannot read '{shorten(word)}'. Write name=value with no spaces, as in eta=0.02.")
        if canonical(name) in values:
            raise InputError(f"{name} is given twice. Keep one.")
        values[canonical(name)] = _nested(value)
    return values
