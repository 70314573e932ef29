"""Matrices and vectors from arrays, .npy files and CSV files."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from triadyn_symbolic.errors import InputError, LimitError, shorten

from triadyn_numeric.lanes.base import Floats

MOST_ROWS = 10_000


def read_array(given: Any, name: str, dimensions: int) -> Floats:
    """A finite real matrix or vector. One row or one column serves as a vector."""
    try:
        array = np.asarray(_from_file(Path(given)) if isinstance(given, str | Path) else given)
        if np.iscomplexobj(array):
            raise ValueError("it is complex")
        if max(array.shape, default=0) > MOST_ROWS:
            raise LimitError(
                f"{name} has shape {array.shape}; the limit is {MOST_ROWS:,} each way. Use a smaller game."
            )
        array = np.array(array, dtype=float)
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, csv.Error) as error:
        raise InputError(
            f"Cannot read {name} as real numbers ({shorten(error)}). Give an array, a .npy or a UTF-8 .csv file."
        ) from None
    if dimensions == 1 and array.size == max(array.shape, default=1):
        array = array.reshape(-1)
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{name} must be a {'vector' if dimensions == 1 else 'matrix'}, but has shape {array.shape}.")
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(
            f"{name} is not finite at {', '.join(f'{w} {i + 1}' for w, i in zip(('row', 'column'), bad[0]))}. Correct "
            "it."
        )
    return array


def _from_file(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"There is no file '{path}'. Check the name; in a study it is relative to the study.")
    if path.suffix.lower() == ".npy":
        return np.load(path, mmap_mode="r", allow_pickle=False)
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    last = next((line for line in reversed(lines) if line.strip(' \t;,"')), "")
    delimiter = next((mark for mark in ";\t," if mark in last.strip()), " ")
    rows: list[list[float]] = []
    for line, cells in enumerate(
        csv.reader((line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True), 1
    ):
        while cells and not cells[-1].strip():
            cells.pop()
        numbers = [_number(cell) for cell in cells]
        if not cells or (not rows and all(number is None for number in numbers)):
            continue  # A blank row, a title or column names.
        if None in numbers:
            column = numbers.index(None)
            raise InputError(
                f"'{path}', row {line}, column {column + 1}: '{shorten(cells[column], 30)}' is not a number. Leave "
                "only the matrix in the file."
            )
        if rows and len(cells) != len(rows[0]):
            raise InputError(
                f"'{path}', row {line} has {len(cells)} numbers, and the rows above have {len(rows[0])}. Make them "
                "equal."
            )
        if not rows and len(cells) > 2 and cells == list(map(str, range(len(cells)))):
            raise InputError(
                f"'{path}', row {line} could be column numbers or data. Delete it, or write its first entry as 0.0."
            )
        rows.append([number for number in numbers if number is not None])
    if not rows:
        raise InputError(f"'{path}' holds no numbers. Check the file.")
    return rows


def _number(cell: str) -> float | None:
    """A comma that is still inside a cell is a decimal comma."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
