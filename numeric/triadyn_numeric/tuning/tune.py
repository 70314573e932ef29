"""The parameters that converge fastest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import count
from math import inf, log, log1p
from typing import Any

import numpy as np
import sympy as sp
from triadyn_symbolic.algebra.constants import approximate
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.stability import Stability, Verdict, stability
from triadyn_symbolic.closed_form.stable_set import stable_set
from triadyn_symbolic.display import Tabular
from triadyn_symbolic.errors import InputError, LimitError, shorten
from triadyn_symbolic.model.system import System, Values
from triadyn_symbolic.typed.names import canonical_keys
from triadyn_symbolic.typed.reader import read, read_number

from triadyn_numeric.grid import Grid, Listed
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.maps.radius_map import margins_of
from triadyn_numeric.runs.setup import evaluate
from triadyn_numeric.tuning.search import LOCAL_BELOW, Box, Excess, expected_points, minimax
from triadyn_numeric.workers import Progress

Bounds = Mapping[str, Sequence[Any] | str]
_MOST_TUNED, _MOST_RANGES = 16, 6
_SIGNS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "!=": np.not_equal}
HOPELESS = 1e100
FULL_EFFORT = 4096


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """The best point that the search found. `stability` is the exact result there, in the worst case found."""

    values: dict[str, float]
    worst_case: dict[str, float]
    stability: Stability
    is_proved_stable: bool
    """Whether stability is proved over the whole of the worst-case ranges. With two or more they are only scanned."""

    at_bounds: tuple[str, ...] = ()
    """The parameters that ended on one of their bounds, and might do better beyond it."""

    @property
    def radius(self) -> float:
        return float(self.stability.radius)

    @property
    def margin(self) -> float:
        return float(self.stability.margin)

    @property
    def verdict(self) -> Verdict:
        return self.stability.verdict

    @property
    def steps_per_digit(self) -> float:
        """How many steps shrink the error tenfold, in the long run."""
        return inf if self.margin <= 0 else 0.0 if self.margin >= 1 else log(0.1) / log1p(-self.margin)

    def table(self) -> list[tuple[str, str]]:
        def settings(values: dict[str, float]) -> str:
            return " ".join(f"{name}={value}" for name, value in values.items())

        rows = [
            ("", ""),
            ("best", settings(self.values)),
            ("radius", f"{self.radius:.12g}"),
            ("verdict", str(self.verdict)),
        ]
        if self.verdict is Verdict.STABLE:
            rows.append(("steps per digit", f"{self.steps_per_digit:.4g}"))
        if self.at_bounds:
            rows.append(("at a bound", " ".join(self.at_bounds)))
        if self.worst_case:
            proof = "stable throughout, proved" if self.is_proved_stable else "from a scan"
            rows.append(("worst case", f"{settings(self.worst_case)} ({proof})"))
        return rows


def tune(
    system: System,
    values: Values | None = None,
    *,
    over: Bounds,
    worst_case: Bounds | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """The parameters in `over`, each within its `(low, high)`, that give the least radius.

    With `worst_case`, the radius is the largest over those ranges. The search is global but heuristic; the radius and
    the verdict reported for its result are exact. For a matrix game they are in floating point, and a search that needs
    large full spectra is only local.
    """
    tuned, ranges, fixed = read_problem(values, over, worst_case)
    (excess, effort), cases = excess_of(system, fixed, [*tuned, *ranges]), None
    is_assumed = _assumed(system, fixed, [*tuned, *ranges], len(tuned))

    tried, expected = count(1), expected_points(effort)

    def permitted(points: Floats) -> Floats:
        if progress is None or effort >= LOCAL_BELOW:
            return np.where(is_assumed(points), excess(points), HOPELESS)
        values = []
        for point in points.T:  # Each takes seconds.
            values.append(excess(point[:, None])[0])
            progress(min(next(tried), expected), expected)
        return np.where(is_assumed(points), values, HOPELESS)

    for _ in range(4):
        best, cases = minimax(permitted, box(tuned), box(ranges), effort, seed, cases)
        if not is_assumed(best[:, None]).all():
            raise InputError("No point within the bounds meets the assumptions. Change one or the other.")
        found, worst = dict(zip(tuned, best.tolist())), dict(zip(ranges, cases[:, -1].tolist()))
        result = stability(system, fixed | found | worst)
        is_proved, missed = _proof(system, fixed | found, ranges) if result.verdict is Verdict.STABLE else (False, None)
        if missed is None:
            break
        worst = {name: approximate(missed) for name in ranges}
        result, cases = (
            stability(system, fixed | found | dict.fromkeys(ranges, missed)),
            np.append(cases, [[*worst.values()]], axis=1),
        )
    ends = zip(found.items(), box(tuned))
    at_bounds = tuple(name for (name, value), bounds in ends if np.isclose(value, bounds, rtol=1e-5, atol=0).any())
    return Tuning(found, worst, result, is_proved, at_bounds)


Ranges = dict[str, tuple[sp.Expr, sp.Expr]]


def read_problem(
    values: Values | None, over: Bounds, worst_case: Bounds | None
) -> tuple[Ranges, Ranges, dict[str, Any]]:
    tuned, ranges, fixed = _read_bounds(over), _read_bounds(worst_case or {}), canonical_keys(values or {}, "values")
    if not tuned and not ranges:
        raise InputError("There is nothing to tune. Give a parameter its bounds, such as eta from 0.01 to 1.")
    if len(tuned) > _MOST_TUNED or len(ranges) > _MOST_RANGES:
        raise LimitError(f"tune takes {_MOST_TUNED} parameters and {_MOST_RANGES} worst-case ranges at most. Fix some.")
    if twice := (tuned.keys() & ranges.keys()) | (fixed.keys() & {*tuned, *ranges}):
        raise InputError(f"{min(twice)} is given twice. It can be tuned, worst-case or fixed, but only one of those.")
    return tuned, ranges, fixed


def _read_bounds(bounds: Bounds) -> Ranges:
    found = {}
    for name, given in canonical_keys(bounds, "bounds").items():
        ends = given.split(":") if isinstance(given, str) else given
        if not isinstance(ends, list | tuple | np.ndarray) or len(ends) != 2:
            raise InputError(
                f"The bounds of {name} must be two numbers, (low, high) or low:high, not {shorten(given)}."
            )
        low, high = found[name] = tuple(read_number(end, f"A bound of {name}") for end in ends)
        if not -inf < approximate(low) <= approximate(high) < inf:
            raise InputError(
                f"The bounds of {name} run from {low} to {high}. Put the lower one first, and keep both finite."
            )
    return found


def box(ranges: Ranges) -> Box:
    return np.array([list(map(approximate, ends)) for ends in ranges.values()]).reshape(-1, 2)


def _assumed(system: Any, fixed: Values, names: list[str], tuned: int) -> Callable[[Floats], Any]:
    """Whether each column meets those of the assumptions that are about the first `tuned` names."""
    symbols, binding = list(map(sp.Symbol, names[:tuned])), system.bind(fixed, free=names)
    parts = (part for part in sp.And.make_args(getattr(system, "scalar", system).assumption) if part.is_Relational)
    gaps = [(part.rel_op, (part.lhs - part.rhs).xreplace(binding)) for part in parts]
    gaps = [
        (sign, gap) for sign, gap in gaps if sign in _SIGNS and gap.free_symbols and gap.free_symbols <= set(symbols)
    ]
    tape = record(symbols, [gap for _, gap in gaps])

    def is_assumed(points: Floats) -> Any:
        values = evaluate(tape, list(points[:tuned]), points.shape[1])
        return np.all([_SIGNS[sign](row, 0) for (sign, _), row in zip(gaps, values)], axis=0)

    return is_assumed


def open_grid(names: list[str], fixed: Values) -> Grid:
    """Axes whose values a search supplies later."""
    return Grid(dict.fromkeys(names, Listed([0.0])), dict(fixed))


@singledispatch
def excess_of(system: Any, fixed: Values, names: list[str]) -> tuple[Excess, int]:
    """Radius − 1 as a function of `names`, and how many points a search can afford to begin with."""
    return excess_by(Plan.of(system, open_grid(names, fixed))), FULL_EFFORT


def excess_by(plan: Plan) -> Excess:
    def margins(points: Floats, precise: bool) -> Floats:
        return margins_of(plan.job_at(points, precise), Engine.NUMBA, np.arange(points.shape[1]))

    def excess(points: Floats) -> Floats:
        found = margins(points, precise=False)
        if (unsure := np.isnan(found)).any():
            found[unsure] = margins(points[:, unsure], precise=True)
        return np.where(np.isfinite(found), -found, HOPELESS)

    return excess


def _proof(system: System, values: Values, ranges: Ranges) -> tuple[bool, sp.Expr | None]:
    """Whether the whole range is proved stable, and if it is proved not to be, a value in it that is not."""
    varying = {name: ends for name, ends in ranges.items() if ends[0] != ends[1]}
    if not varying or len(ranges) > 1:
        return not varying, None
    ((name, (low, high)),) = varying.items()
    try:
        rest = sp.Interval(low, high) - stable_set(system, name, values)
        for piece in rest.args if isinstance(rest, sp.Union) else [rest] if rest else []:
            for value in (read(approximate((piece.inf + piece.sup) / 2)), piece.inf):
                if stability(system, {**values, name: value}).verdict is not Verdict.STABLE:
                    return False, value
    except InputError:
        return False, None
    return not rest, None
