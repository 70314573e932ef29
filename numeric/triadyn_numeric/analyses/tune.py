"""The parameters that converge fastest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from math import inf, log, log1p
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_core.display import Tabular
from triadyn_core.errors import InputError, LimitError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_numeric.maps.throughout import Throughout
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.grid import Grid, span
from triadyn_numeric.support.workers import Progress
from triadyn_numeric.tuning.assumptions import Assumptions
from triadyn_numeric.tuning.problem import Bounds, Ranges, box, read_problem
from triadyn_numeric.tuning.search import HOPELESS, LOCAL_BELOW, Box, expected_points, minimax, worst_case_of
from triadyn_symbolic.analysis.stability import Stability
from triadyn_symbolic.closed_form.stable_set import stable_set
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.ranges import WorstCase, read_worst_case, share_names
from triadyn_symbolic.model.system import System, check_system
from triadyn_symbolic.typed.reader import read

if TYPE_CHECKING:
    import xarray as xr

_FORBIDDEN = 2 * HOPELESS


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """The best point that a search found. It has `radius`, `margin`, `verdict` and `steps_per_digit`.

    Attributes:
        values: Those of the tuned parameters.
        worst_case: The worst values found for the others.
        stability: The exact result there.
        is_proved_stable: Whether stability is proved for every worst case. Otherwise they were only scanned.
        at_bounds: The parameters that ended on one of their bounds, and might do better beyond it.

    >>> td.tune(td.Recurrence("x[t+1] = x[t] - eta*x[t]"), over={"eta": (0, 0.5)}).at_bounds
    ('eta',)
    """

    result_kind = "tuning"
    values: dict[str, float]
    worst_case: dict[str, float]
    stability: Stability
    is_proved_stable: bool

    at_bounds: tuple[str, ...] = ()
    _landscape: Callable[[Values], "xr.Dataset"] | None = field(default=None, compare=False)

    def landscape(self) -> "xr.Dataset":
        """A radius map within the bounds of the first two tuned parameters, with any others at their best."""
        if self._landscape is None:
            raise InputError("Nothing was tuned, so there is no landscape.")
        return self._landscape(self.values)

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
        if self.stability.sense:
            rows.append(("about", self.stability.sense))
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
    worst_case: WorstCase | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """The parameters that give the least radius, or the least worst-case radius.

    The search is global but heuristic; the radius and the verdict of its result are exact. For a matrix game they are
    in floating point, and a search that needs large full spectra is only local.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: Those of the parameters that stay fixed.
        over: `(low, high)` for each parameter to tune.
        worst_case: `(low, high)` for each parameter to guard against, as far as it meets the assumptions; or a
            `disc` or an `ellipse` for two.
        seed: The same seed gives the same result.
        progress: Called with the work done and the work in all.

    Returns:
        The best values found, and the verdict there.

    >>> td.tune(td.Recurrence("x[t+1] = x[t] - eta*k*x[t]"), over={"eta": (0, 1)}, worst_case={"k": (1, 3)}).values
    {'eta': 0.5}
    """
    check_system(system)
    shapes = read_worst_case(worst_case)
    tuned, ranges, fixed = read_problem(values, over, shapes, [*system.parameters, *system.variables])
    (objective, effort) = linearisation_of(system, fixed, [*tuned, *ranges]).search(box(tuned | ranges))
    cases = None
    assumptions = Assumptions(system, fixed, [*tuned, *ranges], box(ranges))
    tried = count(1)
    expected = expected_points(effort)

    def reported(points: Floats) -> Floats:
        if progress is None or effort >= LOCAL_BELOW:
            return objective(points)
        values = []
        for point in points.T:  # Each takes seconds.
            values.append(objective(point[:, None])[0])
            progress(min(next(tried), expected), expected)
        return np.array(values)

    def permitted(points: Floats) -> Floats:
        if assumptions.condition is sp.true:
            return reported(points)
        points, values = assumptions.projected(points), np.full(points.shape[1], _FORBIDDEN)
        if (is_allowed := assumptions.hold(points)).any():
            values[is_allowed] = reported(points[:, is_allowed])
        return values

    def visible(points: Floats) -> Floats:
        values = permitted(points)
        return np.where(values < HOPELESS, values, -inf)

    def stability_of(point: Floats) -> tuple[dict[str, float], dict[str, float], Stability]:
        admitted = _admitted(assumptions, point, box(tuned | ranges)).tolist()
        found = dict(zip(tuned, admitted))
        worst = dict(zip(ranges, admitted[len(tuned) :]))
        return found, worst, stability(system, fixed | found | worst)

    for attempt in range(4):
        best, cases, is_measured = minimax(permitted, box(tuned), box(ranges), effort, whole(seed, "seed"), cases)
        if attempt and not is_measured:
            break  # Floats cannot see the case that the proof found, so the last point stands, with its exact verdict.
        point = np.append(best, cases[:, -1])
        candidates = [stability_of(point)]  # Where the dynamics are undefined, this says why.
        if not is_measured:
            raise LimitError(
                "The search could not measure the radius within these bounds, so it has no optimum to report. "
                "Rescale very large or small numbers, or keep the bounds away from where the dynamics are undefined."
            )
        if ranges and permitted(point[:, None])[0] >= HOPELESS:  # A case that floats cannot see may hide a worse one.
            candidates.append(stability_of(np.append(best, worst_case_of(visible, best, box(ranges), effort)[0])))
        found, worst, result = min(candidates, key=lambda candidate: candidate[2].margin)
        is_stable = result.verdict is Verdict.STABLE
        is_proved, missed = _proof(system, fixed | found, ranges, assumptions) if is_stable else (False, None)
        if missed is None:
            break
        worst = {name: approximate(missed) for name in ranges}
        result = stability(system, fixed | found | dict.fromkeys(ranges, missed))
        cases = np.append(cases, [[*worst.values()]], axis=1)
    ends = zip(found.items(), box(tuned))
    at_bounds = tuple(name for (name, value), bounds in ends if np.isclose(value, bounds, rtol=1e-5, atol=0).any())
    binding = system.bind(fixed | found | worst)
    worst = {symbol.name: approximate(binding[symbol]) for shape in shapes for symbol in shape.symbols}
    return Tuning(found, worst, result, is_proved, at_bounds, partial(_landscape, system, fixed, tuned, worst_case))


def _landscape(
    system: System, fixed: Values, tuned: Ranges, worst_case: WorstCase | None, best: Values
) -> "xr.Dataset":
    from triadyn_numeric.analyses.radius_map import radius_map  # A search need not wait for xarray to load.

    count = 121 if system.has_formulas and not worst_case else 41
    axes = {name: span(low, high, count) for name, (low, high) in list(tuned.items())[:2]}
    return radius_map(system, {**fixed, **best, **axes}, worst_case=worst_case)


def _admitted(assumptions: Assumptions, point: Floats, bounds: Box) -> Floats:
    admitted = assumptions.exactly_within(assumptions.projected(point[:, None])[:, 0], bounds)
    if admitted is not None:
        return admitted
    if assumptions.condition.has(sp.Eq):
        raise InputError("A search cannot follow an equation in the assumptions. Give it as a value, as in b='2*a'.")
    raise InputError(
        "No point within the bounds meets the assumptions, as far as the search saw. Change one or the other, or "
        "narrow the bounds to where the assumptions hold."
    )


def _proof(system: System, values: Values, ranges: Ranges, assumptions: Assumptions) -> tuple[bool, sp.Expr | None]:
    """Whether the allowed part of the range is proved stable, and a value in it that is proved not to be."""
    varying = {name: ends for name, ends in ranges.items() if ends[0] != ends[1]}
    if not varying:
        return True, None
    if len(ranges) > 1:
        shares = dict(zip(ranges, share_names([*system.parameters, *system.variables, *values, *ranges])))
        swept = {name: low + (high - low) * shares[name] for name, (low, high) in ranges.items()}
        throughout = Throughout(system, system.bind({**values, **swept}), [], list(shares.values()))
        return bool(throughout.proved(Grid({}, {}), np.zeros(1, np.int64))[0][0]), None
    ((name, (low, high)),) = varying.items()
    try:
        rest = (sp.Interval(low, high) & assumptions.allowed(name, values)) - stable_set(system, name, values)
        for piece in rest.args if isinstance(rest, sp.Union) else [rest] if rest else []:
            for value in (read(approximate((piece.inf + piece.sup) / 2)), piece.inf):
                if (
                    piece.contains(value) is sp.true
                    and stability(system, {**values, name: value}).verdict is not Verdict.STABLE
                ):
                    return False, value
    except InputError:
        return False, None
    return not rest, None
