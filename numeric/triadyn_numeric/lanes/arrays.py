"""The NumPy engine: each lane is one entry of an array."""

from collections.abc import Callable

import numpy as np

from triadyn_numeric.lanes.base import Bitwise, Buffer, Carry, Lanes, Shelf, Value

_BITWISE = {
    "add": np.add,
    "mul": np.multiply,
    "xor": np.bitwise_xor,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "lshr": np.right_shift,
}


class ArrayLanes(Lanes):
    def __init__(self, width: int) -> None:
        self.width = width
        self.lane = np.arange(width, dtype=float)

    def __getattr__(self, name: str) -> object:
        if name in ("add", "subtract", "multiply", "divide"):
            raise AttributeError(name)  # The operators are quicker on single numbers.
        return getattr(np, name)

    def full(self, number: float) -> Value:
        return np.float64(number)

    def product_error(self, a: Value, b: Value, product: Value) -> Value:
        (a_high, a_low) = _halves(a)
        (b_high, b_low) = _halves(b)
        return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low

    def bitwise(self, operation: Bitwise, a: Value, b: Value | int) -> Value:
        first, second = (np.uint64(x) if isinstance(x, int) else np.asarray(x, float).view(np.uint64) for x in (a, b))
        return _BITWISE[operation](first, second).view(np.float64)

    def uniform(self, buffer: Buffer, index: int) -> Value:
        return buffer[index]

    def gather(self, buffer: Buffer, indices: Value) -> Value:
        return buffer[indices.astype(np.intp)]

    def scatter(self, buffer: Buffer, indices: Value, value: Value) -> None:
        buffer[indices.astype(np.intp)] = value

    def shelf(self, values: Carry) -> Shelf:
        return list(values)

    def take(self, shelf: Shelf, place: Value, further: int = 0) -> Value:
        return shelf[int(place) + further]

    def put(self, shelf: Shelf, place: Value, further: int, value: Value) -> None:
        shelf[int(place) + further] = value

    def loop(self, body: Callable[[Carry], tuple[Carry, Value]], carry: Carry) -> Carry:
        while True:
            carry, again = body(carry)
            if not np.any(again):
                return carry

    def repeat(self, times: Value, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        for _ in range(int(times)):
            carry = body(carry)
        return carry


def _halves(value: Value) -> tuple[Value, Value]:
    """Dekker's split into two parts whose products are exact."""
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high
