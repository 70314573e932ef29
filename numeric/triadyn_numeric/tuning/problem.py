"""What is to be tuned: the bounds and the worst-case ranges."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

import numpy as np
import sympy as sp

from triadyn_core.errors import InputError, LimitError
from triadyn_core.names import canonical_keys
from triadyn_numeric.tuning.search import Box
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.ranges import Ellipse, Interval, ends_of, share_names
from triadyn_symbolic.typed.reader import read_number

Bounds = Mapping[str, Sequence[object] | str]
_MOST_TUNED = 16
_MOST_RANGES = 6
Ranges = dict[str, tuple[sp.Expr, sp.Expr]]


def read_problem(
    values: Values | None, over: Bounds, shapes: list[Interval], taken: Collection[str]
) -> tuple[Ranges, Ranges, dict[str, object]]:
    """An ellipse becomes fixed formulas in two new names, which have the ranges."""
    tuned = _read_bounds(over)
    ranges = _read_bounds({str(s.symbols[0]): s.constants for s in shapes if not isinstance(s, Ellipse)})
    fixed = canonical_keys(values or {}, "values")
    shares = share_names([*taken, *fixed])
    for shape in (shape for shape in shapes if isinstance(shape, Ellipse)):
        if twice := {*map(str, shape.symbols)} & {*fixed, *tuned}:
            raise InputError(
                f"{min(twice)} is given twice. It can be tuned, worst-case or fixed, but only one of those."
            )
        own = [next(shares), next(shares)]
        fixed |= {symbol.name: value for symbol, value in shape.swept_by(iter(own)).items()}
        ranges |= dict.fromkeys(map(str, own), (sp.S.Zero, sp.S.One))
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
        low, high = found[name] = tuple(read_number(end, f"A bound of {name}") for end in ends_of(name, given))
        if not -inf < approximate(low) <= approximate(high) < inf:
            raise InputError(
                f"The bounds of {name} run from {low} to {high}. Put the lower one first, and keep both finite."
            )
    return found


def box(ranges: Ranges) -> Box:
    return np.array([list(map(approximate, ends)) for ends in ranges.values()]).reshape(-1, 2)
