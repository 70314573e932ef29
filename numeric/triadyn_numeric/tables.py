"""Users' CSV files, as spreadsheets save them."""

import csv
import re
from pathlib import Path

from triadyn_symbolic.errors import InputError, shorten

Row = tuple[int, list[str]]
"""A row's number in the file, and its cells."""


def read_rows(path: Path) -> list[Row]:
    """Every row that is not blank. Cells are parted by semicolons, tabs, commas or spaces."""
    if not path.is_file():
        raise InputError(f"There is no file '{path}'. Check the name; in a study it is relative to the study.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        # A mark parts the cells if the last rows all have it, whereas a title or a label may hold any of them.
        filled = [re.sub(r'"[^"]*"', "", line.strip()) for line in lines[-200:] if line.strip(' \t\n;,"')]
        sample = filled[len(filled) // 2 :]
        delimiter = next((mark for mark in ";\t," if all(mark in line for line in sample)), None)
        delimiter = delimiter or next((mark for mark in ";\t," if any(mark in line for line in sample)), " ")
        reader = csv.reader((line.lstrip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read '{path}' ({shorten(error)}). Save it as CSV in UTF-8.") from None
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    _refuse_unclear_commas(path, rows)
    return [row for row in rows if row[1]]


def _refuse_unclear_commas(path: Path, rows: list[Row]) -> None:
    """A comma inside a number is a decimal comma, unless the file suggests that it may part the thousands."""
    commas = [(line, cell) for line, cells in rows for cell in cells if "," in cell and number_in(cell) is not None]
    if not commas:
        return
    points = (cell for _, cells in rows for cell in cells if "." in cell and number_in(cell) is not None)
    if any(points) or all(re.fullmatch(r"[-−+]?[1-9]\d{0,2},\d{3}", cell) for _, cell in commas):
        raise InputError(
            f"'{path}', row {commas[0][0]}: the comma in '{commas[0][1]}' could mark decimals or thousands. Save the "
            "numbers with decimal points, and no separator of thousands."
        )


def number_in(cell: str) -> float | None:
    """A comma that is still inside a cell is a decimal comma."""
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
