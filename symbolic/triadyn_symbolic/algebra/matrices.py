"""Determinants and row reduction over a ring of polynomials."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from math import prod
from operator import or_

import flint
import sympy as sp

from triadyn_symbolic.algebra.ring import Polynomial, Ratio, Ring, bounded_product, check_size, probes
from triadyn_symbolic.expressions.constants import ball, precision

SparseRow = dict[int, Polynomial]
_MOST_MINORS = 2**11


def determinant(rows: Sequence[Sequence[Polynomial]]) -> Polynomial:
    """Expansion by shared minors multiplies only small by large, so it wins until their number tells."""
    if 2 ** len(rows) <= _MOST_MINORS:
        return _by_minors(rows, [0] * len(rows))
    patterns = [[1 << column for column, entry in enumerate(row) if not entry.is_zero()] for row in rows]
    finished = [(1 << len(rows)) - 1 & ~reduce(or_, chain(*patterns[done + 1 :]), 0) for done in range(len(rows))]
    minors = {0}
    total = 0
    for pattern, needed in zip(patterns, finished):
        minors = {key | bit for key in minors for bit in pattern if not key & bit and not needed & ~(key | bit)}
        if (total := total + len(minors)) > _MOST_MINORS:
            return _by_bareiss(rows)
    return _by_minors(rows, finished)


def determinant_of(matrix: Sequence[Sequence[sp.Expr]]) -> sp.Expr:
    ring = Ring(entry for row in matrix for entry in row)
    ratios = [[ring.ratio(entry) for entry in row] for row in matrix]
    scales = [common_denominator(row) for row in ratios]
    whole = determinant(
        [[ratio.numerator * (scale / ratio.denominator) for ratio in row] for row, scale in zip(ratios, scales)]
    )
    return ring.quotient(Ratio.of(whole, prod(scales)), factor=True)


def _by_minors(rows: Sequence[Sequence[Polynomial]], finished: Sequence[int]) -> Polynomial:
    """For each row, `finished` has a bit for columns that no later row has, which a minor must then hold."""
    zero = rows[0][0] * 0
    minors = {0: zero + 1}
    for row, needed in zip(rows, finished):
        larger: dict[int, Polynomial] = {}
        for columns, minor in minors.items():
            for column, entry in enumerate(row):
                if not (columns >> column & 1 or needed & ~(columns | 1 << column) or entry.is_zero()):
                    term = bounded_product(-entry if (columns >> column).bit_count() % 2 else entry, minor)
                    key = columns | 1 << column
                    larger[key] = larger[key] + term if key in larger else term
        minors = larger
        check_size(sum(map(len, minors.values())) // 8)
    return next(iter(minors.values()), zero)


def _by_bareiss(rows: Sequence[Sequence[Polynomial]]) -> Polynomial:
    matrix = [list(row) for row in rows]
    previous = rows[0][0] * 0 + 1
    while len(matrix) > 1:
        place = min(range(len(matrix)), key=lambda i: len(matrix[i][0]) or float("inf"))
        pivot, *top = matrix.pop(place)
        if pivot.is_zero():
            return pivot
        matrix = [
            [
                (bounded_product(pivot, entry) - bounded_product(first, above)) / previous
                for entry, above in zip(row, top)
            ]
            for first, *row in matrix
        ]
        if place % 2:
            matrix[0] = [-entry for entry in matrix[0]]
        previous = pivot
    return matrix[0][0]


def characteristic_coefficients(matrix: Sequence[Sequence[Polynomial]]) -> list[Polynomial]:
    """Those of det(λ − matrix), highest power first. Berkowitz's method multiplies mostly small by large."""
    zero = matrix[0][0] * 0
    if all(entry.is_constant() for row in matrix for entry in row):
        numbers = flint.fmpq_mat([[entry.leading_coefficient() for entry in row] for row in matrix])
        return [zero + coefficient for coefficient in numbers.charpoly().coeffs()[::-1]]
    found = [zero + 1]
    for size, last in enumerate(matrix):
        rows = [
            [(j, entry) for j, entry in enumerate(row[:size]) if not entry.is_zero()] for row in (*matrix[:size], last)
        ]
        column = [row[size] for row in matrix[:size]]
        toeplitz = [zero + 1, -last[size]]
        for _ in range(size):
            *column, corner = (sum((bounded_product(entry, column[j]) for j, entry in row), zero) for row in rows)
            toeplitz.append(-corner)
        found = [
            sum((bounded_product(toeplitz[k - j], c) for j, c in enumerate(found[: k + 1])), zero)
            for k in range(size + 2)
        ]
    return found


def common_denominator(ratios: Iterable[Ratio]) -> Polynomial:
    return reduce(lambda a, b: a * (b / a.gcd(b)), (ratio.denominator for ratio in ratios))


def without_denominators(row: dict[int, Ratio]) -> SparseRow:
    common = common_denominator(row.values())
    return {
        column: ratio.numerator * (common / ratio.denominator)
        for column, ratio in row.items()
        if not ratio.numerator.is_zero()
    }


def condensed(rows: list[SparseRow], free: int, size: int) -> list[list[Polynomial]]:
    """A smaller matrix, down to `size`, with the same determinant up to a constant and a power of generator `free`."""

    def is_unit(entry: Polynomial) -> bool:
        return len(entry) == 1 and entry.total_degree() == entry.degrees()[free]

    while len(rows) > size:
        heights: dict[int, int] = {}
        for row in rows:
            for column in row:
                heights[column] = heights.get(column, 0) + 1
        fill = [
            ((len(row) - 1) * (heights[column] - 1), place, -column)
            for place, row in enumerate(rows)
            for column, entry in row.items()
            if is_unit(entry)
        ]
        if not fill:
            break
        _, place, negated = min(fill)
        top = rows.pop(place)
        pivot = top.pop(-negated)
        for index, row in enumerate(rows):
            if (scale := row.pop(-negated, None)) is not None:
                row = {column: entry * pivot for column, entry in row.items()}
                for column, entry in top.items():
                    row[column] = row.get(column, 0) - bounded_product(scale, entry)
                rows[index] = {column: entry for column, entry in row.items() if not entry.is_zero()}
    columns = sorted({column for row in rows for column in row})
    zero = next(iter(rows[0].values())) * 0
    return [[row.get(column, zero) for column in columns] for row in rows]


def row_reduce(matrix: Sequence[Sequence[sp.Expr]]) -> tuple[list[list[sp.Expr]], list[int]]:
    """The nonzero rows of the reduced echelon form and their pivot columns, for generic values of the symbols."""
    ring = Ring(entry for row in matrix for entry in row)
    rows = [[ring.ratio(entry) for entry in row] for row in matrix]
    pivots: list[int] = []
    for column in range(len(rows[0]) if rows else 0):
        done = len(pivots)
        usable = [i for i in range(done, len(rows)) if not ring.vanishes(rows[i][column].numerator)]
        if usable:
            top = rows.pop(min(usable, key=lambda i: len(rows[i][column].numerator)))
            top = [entry / top[column] for entry in top]
            rows = [[entry - row[column] * numerator for entry, numerator in zip(row, top)] for row in rows]
            rows.insert(done, top)
            pivots.append(column)
    return [[ring.quotient(entry) for entry in row] for row in rows[: len(pivots)]], pivots


def is_surely_regular(matrix: Sequence[Sequence[sp.Expr]]) -> bool:
    """Whether one numerical trial proves that the determinant is not identically zero."""
    point = next(probes({symbol for row in matrix for entry in row for symbol in entry.free_symbols}))
    with precision(256):
        return bool(abs(flint.arb_mat([[ball(entry, point) for entry in row] for row in matrix]).det()) > 0)


def null_space(matrix: Sequence[Sequence[sp.Expr]]) -> list[list[sp.Expr]]:
    """A basis of the generic null space."""
    if len(matrix) == len(matrix[0]) and is_surely_regular(matrix):
        return []
    rows, pivots = row_reduce(matrix)
    bound = dict(zip(pivots, rows))
    columns = range(len(matrix[0]))
    return [
        [-bound[i][free] if i in bound else sp.Integer(i == free) for i in columns]
        for free in columns
        if free not in bound
    ]
