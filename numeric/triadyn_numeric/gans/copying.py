"""A test for samples that are copies of the data."""

import numpy as np
from scipy.spatial import KDTree

from triadyn_core.arrays import Floats
from triadyn_numeric.gans.estimates import Estimate, mean_difference

_MOST_TESTED = 4000
_NEAR = 1 / 3
_FEWEST_COPIED = 0.1
_STANDARD_ERRORS = 4


def copied_share(rows: Floats, samples: Floats) -> Estimate:
    """The share of samples that hug one row of the data, beyond the share of the rows themselves that hug another.

    To hug a row is to be three times as near to it as any other row is. So a dense cluster counts for no more than a
    sparse one, and values that the data itself repeats are no copies.
    """
    distinct, places, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    if len(distinct) < 3:
        return Estimate(0, 0)
    tree = KDTree(distinct)
    distances, nearest = tree.query(samples[:_MOST_TESTED])
    samples_hug = distances < _NEAR * tree.query(distinct[nearest], [2])[0][:, 0]
    own = np.random.default_rng(0).permutation(places.ravel())[:_MOST_TESTED]
    distances, nearest = (part[:, 0] for part in tree.query(distinct[own], [2]))
    further, others = tree.query(distinct[nearest], [2, 3])
    spacing = np.where(others[:, 0] == own, further[:, 1], further[:, 0])  # As if this row were not there.
    rows_hug = (counts[own] > 1) | (distances < _NEAR * spacing)
    room = max(1 - rows_hug.mean(), _FEWEST_COPIED)
    value, error = mean_difference(samples_hug, rows_hug)
    return Estimate(max(0.0, float(value / room)), float(error / room))


def is_copy(share: Estimate) -> bool:
    return share.value > max(_FEWEST_COPIED, _STANDARD_ERRORS * share.error)
