"""The update matrix and the polynomial's coefficients as NumPy functions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.polynomial import characteristic_polynomial, update_matrix
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.names import canonical_keys

from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.lanes.base import Floats


class ArrayFunction:
    """Call it with an array or a number for each of `parameters`, as keywords or in a dictionary.

    They broadcast against each other, and the result has their shape followed by `shape`.
    """

    def __init__(self, system: System, entries: list[sp.Expr], shape: tuple[int, ...]) -> None:
        self._system, self.shape = system, shape
        self._symbols = sorted({symbol for entry in entries for symbol in entry.free_symbols}, key=str)
        self._run = record(self._symbols, entries).bind(ArrayLanes(1))
        self.parameters = tuple(symbol.name for symbol in self._symbols)

    def __call__(self, values: Mapping[str, Any] | None = None, /, **keywords: Any) -> Floats:
        given = canonical_keys({**(values or {}), **keywords}, "values")
        arrays = {name: np.asarray(value, dtype=float) for name, value in given.items()}
        binding = self._system.bind({}, free=arrays, needed=self._symbols)
        entries = self._run([arrays[binding.get(symbol, symbol).name] for symbol in self._symbols])
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
        return np.stack([np.broadcast_to(entry, shape) for entry in entries], axis=-1).reshape(*shape, *self.shape)


def matrix_function(system: System) -> ArrayFunction:
    """`update_matrix` in float64; the last two axes of the result are the matrix."""
    matrix = update_matrix(system)
    return ArrayFunction(system, list(matrix), matrix.shape)


def coefficient_function(system: System, *, reduced: bool = False) -> ArrayFunction:
    """`characteristic_polynomial` in float64; the last axis of the result has the highest power first."""
    coefficients = characteristic_polynomial(system, reduced=reduced).all_coeffs()
    return ArrayFunction(system, coefficients, (len(coefficients),))
