"""What a kernel may ask of an engine."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

import numpy as np
import sympy as sp

from triadyn_symbolic.expressions.constants import approximate

Value = Any
"""One float64 for each lane, with Python's arithmetic and comparisons. Masks combine with &, | and ~."""
Buffer = Any
"""One of the float64 arrays that the kernel was called with. Indices are floats too."""
Shelf = Any
Carry = list[Value]
Bitwise = Literal["add", "mul", "xor", "and", "or", "lshr"]


class Lanes:
    """Besides the methods below, an engine has `abs`, `sqrt`, `floor`, `sign`, `power`, `minimum`, `maximum`,
    and the elementary functions. `minimum` and `maximum` may drop a NaN."""

    width: Value
    lane: Value
    """0, 1, 2, … across the lanes."""
    abs: Callable[[Value], Value]
    sqrt: Callable[[Value], Value]
    floor: Callable[[Value], Value]
    exp: Callable[[Value], Value]
    log: Callable[[Value], Value]
    cos: Callable[[Value], Value]
    minimum: Callable[[Value, Value], Value]
    maximum: Callable[[Value, Value], Value]
    where: Callable[[Value, Value, Value], Value]

    def constant(self, number: sp.Expr) -> Value:
        return self.full(approximate(number))

    def full(self, number: float) -> Value:
        raise NotImplementedError

    def frac(self, x: Value) -> Value:
        return x - self.floor(x)

    def cases(self, test: Value, then: Value, otherwise: Value) -> Value:
        return self.where(test > 0, then, self.where(test <= 0, otherwise, np.nan))

    def bitwise(self, operation: Bitwise, a: Value, b: Value | int) -> Value:
        """On the 64 bits of each float, as whole numbers that wrap round. A Python integer stands for its own bits."""
        raise NotImplementedError

    def draw(self, stream: Value, number: Value) -> Value:
        """That entry of a stream of uniform numbers between 0 and 1, by SplitMix64 (Steele, Lea and Flood, 2014)."""
        bits = self.bitwise("add", self.bitwise("mul", number + 2.0**52, 0x9E3779B97F4A7C15), stream)
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = self.bitwise("mul", self.bitwise("xor", bits, self.bitwise("lshr", bits, shift)), multiplier)
        bits = self.bitwise("xor", bits, self.bitwise("lshr", bits, 31))
        return self.bitwise("or", self.bitwise("lshr", bits, 12), 0x3FF << 52) - (1 - 2.0**-53)

    def draw_normal(self, stream: Value, number: Value) -> Value:
        """By Box and Muller's formula. The first uniform number is the stream of the second."""
        first = self.draw(stream, number)
        return self.sqrt(-2 * self.log(first)) * self.cos(2 * np.pi * self.draw(first, number))

    def exponent(self, value: Value) -> tuple[Value, Value]:
        """n and 2ⁿ, for the largest such power that a positive number reaches."""
        biased = self.bitwise("or", self.bitwise("lshr", value, 52), 0x433 << 52)
        return biased - (2.0**52 + 1023), self.bitwise("and", value, 0x7FF << 52)

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        """a·b + c, with one rounding or two."""
        return a * b + c

    def product_error(self, a: Value, b: Value, product: Value) -> Value:
        """Exactly a·b − product, where `product` is the rounded a·b."""
        raise NotImplementedError

    def uniform(self, buffer: Buffer, index: int) -> Value:
        """One entry, in every lane, of a buffer that the kernel does not write."""
        raise NotImplementedError

    def gather(self, buffer: Buffer, indices: Value) -> Value:
        """Here and in `scatter`, the indices are below 2³¹."""
        raise NotImplementedError

    def scatter(self, buffer: Buffer, indices: Value, value: Value) -> None:
        raise NotImplementedError

    def load(self, buffer: Buffer, indices: Value) -> Value:
        """`gather`, for consecutive indices."""
        return self.gather(buffer, indices)

    def broadcast(self, buffer: Buffer, indices: Value) -> Value:
        """`gather`, for indices that are the same throughout a kernel's own width."""
        return self.gather(buffer, indices)

    def store(self, buffer: Buffer, indices: Value, value: Value) -> None:
        """`scatter`, for consecutive indices."""
        self.scatter(buffer, indices, value)

    def shelf(self, values: Carry) -> Shelf:
        """A place for so many values, which a loop can reach by number. It starts with these."""
        raise NotImplementedError

    def take(self, shelf: Shelf, place: Value, further: int = 0) -> Value:
        """`place` is the same in every lane."""
        raise NotImplementedError

    def put(self, shelf: Shelf, place: Value, further: int, value: Value) -> None:
        raise NotImplementedError

    def loop(self, body: Callable[[Carry], tuple[Carry, Value]], carry: Carry) -> Carry:
        """Run `body` at least once, and again while its mask holds. A lane may be made to go on while others do."""
        raise NotImplementedError

    def repeat(self, times: Value, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        """Run `body` a number of times that is the same in every lane, and may be zero."""
        raise NotImplementedError


class Kernel(Protocol):
    """A hashable description of a computation; equal kernels share their machine code."""

    @property
    def width(self) -> int:
        """How many lanes suit a CPU."""

    def __hash__(self) -> int: ...

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None: ...
