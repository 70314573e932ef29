"""The stable set of one parameter in a game on arrays, from a scan whose changes of verdict are then refined."""

from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np
import scipy.optimize
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError
from triadyn_core.names import canonical
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.fields import Fields
from triadyn_numeric.support.grid import Grid, Listed
from triadyn_symbolic.closed_form.stable_set import set_where
from triadyn_symbolic.fixed_points.problem import restated
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

_SECONDS = 10
_FEWEST = 100
_MOST = 2000
_DECADES = (-12, 8)
_LONGEST_WALK = 14
Judge = Callable[[float], tuple[Verdict, float]]


def scanned_stable_set(system: System, name: str, values: Values) -> sp.Set:
    name = canonical(name)
    values = {key: value for key, value in values.items() if canonical(key) != name}
    linearisation = linearisation_of(system, values, [name])
    runner = Runner(Engine.choose(None, linearisation.polynomials_per_cell > 20, True), None)

    def fields_at(points: Floats) -> Fields:
        grid = Grid({name: Listed(points)}, {})
        return linearisation.over(grid, runner)(grid, None)

    @cache
    def judged(value: float) -> tuple[Verdict, float]:
        fields = fields_at(np.array([value]))
        return Verdict(fields["verdict"][0]), float(fields["margin"][0])

    count = min(_MOST, _SECONDS / max(linearisation.seconds_per_cell, 1e-9))
    if count >= _FEWEST:
        sizes = np.concatenate([np.logspace(*_DECADES, int(count * 0.4)), np.linspace(0, 2, int(count * 0.1))[1:]])
        points = np.unique(np.concatenate([-sizes, [0], sizes]))
        verdicts = fields_at(points)["verdict"]
    else:
        points = _walked(judged)
        verdicts = np.array([judged(point)[0] for point in points.tolist()])
    stretches = [list(run) for is_stable, run in groupby(range(len(points)), lambda i: verdicts[i] == 0) if is_stable]
    for unsure in points[verdicts == Verdict.INCONCLUSIVE][-1:].tolist() if not stretches else ():
        if sense := stability(system, {**values, name: unsure}).sense:
            raise InputError(
                f"No value can be called stable, since this is about {sense}. A radius_map shows the radius."
            )
    accuracy = 1e-12 if count >= _FEWEST else 1e-8
    found = sp.Union(*(_interval(points, verdicts, run[0], run[-1], judged, accuracy) for run in stretches))
    symbol = sp.Symbol(name)
    assumed = sp.And.make_args(restated(system.assumption, linearisation.binding))
    return found & set_where(sp.And(*(part for part in assumed if part.free_symbols == {symbol})), symbol)


def _walked(judged: Judge) -> Floats:
    """From 1, by factors of 4, to the last value at which perturbations do not grow and the first at which they do."""

    def grows(value: float) -> bool:
        verdict, margin = judged(value)
        return verdict is not Verdict.STABLE and not margin > -1e-9

    points = [1.0]
    while len(points) < _LONGEST_WALK and grows(points[-1]) == grows(1.0):
        points.append(points[-1] * (0.25 if grows(1.0) else 4))
    return np.sort(points)


def _interval(points: Floats, verdicts: np.ndarray, first: int, last: int, judged: Judge, accuracy: float) -> sp.Set:
    def margin(value: float) -> float:
        verdict, own = judged(value)
        return own if verdict is Verdict.STABLE else -abs(own) - 1e-300 if np.isfinite(own) else -1

    def end(inner: int, outer: int) -> tuple[sp.Expr, bool]:
        """With whether it is open. At the end of the scan, it is the last value that was tried."""
        if not 0 <= outer < len(points):
            return sp.Float(points[inner]), False
        # A step so small that its effect is lost in rounding gives no verdict.
        smaller = (points * points[inner] >= 0) & (np.abs(points) < abs(points[inner]))
        if smaller[outer] and 0 in points and (verdicts[smaller] == Verdict.INCONCLUSIVE).all():
            return sp.S.Zero, True
        ends = sorted(points[[inner, outer]])
        found = scipy.optimize.brentq(margin, *ends, xtol=accuracy * np.abs(ends).max(), maxiter=200)
        return sp.Float(f"{found:.{round(-np.log10(accuracy)) - 1}g}"), True

    (low, is_low_open), (high, is_high_open) = end(first, first - 1), end(last, last + 1)
    return sp.Interval(low, high, is_low_open, is_high_open)
