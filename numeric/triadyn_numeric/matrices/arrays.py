"""Matrices and vectors from arrays, .npy files and CSV files."""

from pathlib import Path

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_numeric.matrices.rank import EPSILON
from triadyn_numeric.storage.files import names_a_file
from triadyn_numeric.storage.tables import read_table
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.typed.reader import read_number

MOST_ROWS = 10_000


def read_vector(given: object, name: str, size: int) -> Floats:
    """One number stands for all the entries."""
    if not isinstance(given, list | tuple) and not getattr(given, "ndim", 0) and not names_a_file(given):
        return np.full(size, approximate(read_number(given, f"The {name}")))
    if len(vector := read_with_precision(given, f"the {name}", 1)[0]) != size:
        raise InputError(f"The {name} has {len(vector)} entries, but needs {size}.")
    return vector


def read_with_precision(given: object, name: str, dimensions: int) -> tuple[Floats, float]:
    """A finite real matrix or vector, and the relative precision that its entries came in.

    One row or one column serves as a vector.
    """
    try:
        array = np.asarray(from_file(given, name) if isinstance(given, str | Path) else given)
        if np.iscomplexobj(array):
            raise ValueError("it is complex")
        if max(array.shape, default=0) > MOST_ROWS:
            raise LimitError(
                f"{name} has shape {array.shape}; the limit is {MOST_ROWS:,} each way. Use a smaller game."
            )
        precision = _precision(array.dtype)
        array = np.array(array, dtype=float)
    except InputError:
        raise
    except (ValueError, TypeError, EOFError) as error:
        raise _unreadable(name, error) from None
    if dimensions == 1 and array.size == max(array.shape, default=1):
        array = array.reshape(-1)
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{name} must be a {'vector' if dimensions == 1 else 'matrix'}, but has shape {array.shape}.")
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(
            f"{name} is not finite at {', '.join(f'{w} {i + 1}' for w, i in zip(('row', 'column'), bad[0]))}. Correct "
            "it."
        )
    return array, precision


def _precision(dtype: np.dtype) -> float:
    """JAX's short floats, such as bfloat16, are no floats to NumPy, so their spacing is found by trying."""
    if "float" not in dtype.name:
        return EPSILON
    steps = 0.5 ** np.arange(53)
    return float(steps[(1 + steps).astype(dtype).astype(float) == 1 + steps].min())


def from_file(given: object, name: str) -> np.ndarray:
    path = Path(str(given))
    if path.suffix.lower() != ".npy" or not path.is_file():
        return read_table(path).numbers
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (ValueError, EOFError) as error:
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot read {name} as real numbers ({shorten(error)}). Give an array, a .npy or a UTF-8 .csv file."
    )
