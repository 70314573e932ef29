"""Which values a column takes: a few, those of some rounding, or any, with perhaps some that repeat."""

import numpy as np

from triadyn_core.arrays import Floats, Indices

_RARE = 0.01
_COMMON = 0.02
_DIGITS = range(-6, 7)
_REACH = 0.01
"""Of a value that repeats amid a continuum, in standard deviations of the column."""
_FILLED = 0.7
"""The part of its cell that a value is spread over. The rest keeps a smooth density from leaking into the next."""


class Grain:
    def __init__(self, column: Floats) -> None:
        values, counts = np.unique(column, return_counts=True)
        # A few stray values, such as 9.899999, do not count.
        self.digits = next((k for k in _DIGITS if np.mean(values.round(k) == values) > 0.9), None)
        is_listed = np.sum(counts == 1) <= _RARE * len(column)
        self.values = values if is_listed else values[counts > max(5, _COMMON * len(column))]
        self.reach = np.inf if is_listed else _REACH * column.std()

    def _nearest(self, entries: Floats) -> Indices:
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, entries)

    def snapped(self, entries: Floats) -> Floats:
        rounded = entries if self.digits is None else entries.round(self.digits) + 0.0
        if not len(self.values):
            return rounded
        nearest = self.values[self._nearest(entries)]
        return np.where(abs(entries - nearest) <= self.reach, nearest, rounded)

    def spread(self, entries: Floats, random: np.random.Generator) -> Floats:
        widths = np.full(len(entries), 0 if self.digits is None else 10.0**-self.digits)
        if np.isinf(self.reach):
            gaps = np.diff(self.values, prepend=-np.inf, append=np.inf) if len(self.values) > 1 else np.ones(2)
            widths = _FILLED * np.minimum(gaps[:-1], gaps[1:])[self._nearest(entries)]
        elif len(self.values):
            widths = np.where(entries == self.values[self._nearest(entries)], np.maximum(widths, self.reach), widths)
        return np.asarray(entries + widths * random.uniform(-0.5, 0.5, len(entries)))
