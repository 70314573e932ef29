"""Traces a kernel into CUDA C, with one thread for each lane. A thread leaves a loop as soon as its own mask fails."""

import struct
from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

from triadyn_numeric.lanes.base import Bitwise, Buffer, Carry, Kernel, Shelf, Value
from triadyn_numeric.lanes.traced import Register, TracedLanes

_BITWISE = {"add": "+", "mul": "*", "xor": "^", "and": "&", "or": "|", "lshr": ">>"}


class Source(NamedTuple):
    """Of `kernel(long long lanes, double *m0, double *m1, …)`, and which of those memories it reads and writes."""

    text: str
    read: frozenset[int]
    written: frozenset[int]


class ThreadLanes(TracedLanes):
    def __init__(self) -> None:
        super().__init__()
        self.declarations: list[str] = []
        self.read = set[int]()
        self.written = set[int]()
        self.lane = Register(self, "((double) lane)")
        self.width = Register(self, "((double) lanes)")
        self.where = lambda mask, a, b: self._value(f"{mask.name} ? {self.name(a)} : {self.name(b)}")

    def _variable(self, expression: str, kind: str = "double") -> str:
        """All are declared at the top, since a value from inside a loop may be used after it."""
        name = f"v{len(self.declarations)}"
        self.declarations.append(f"{kind} {name};")
        self.lines.append(f"{name} = {expression};")
        return name

    def _value(self, expression: str, kind: str = "double") -> Register:
        if expression not in self.known:
            self.known[expression] = self._variable(expression, kind)
        return Register(self, self.known[expression])

    def literal(self, number: float) -> str:
        bits = struct.pack(">d", number).hex()
        return f"({float(number)!r})" if isfinite(number) else f"__longlong_as_double((long long) 0x{bits}ULL)"

    def operate(self, sign: str, operands: list[str], gives_mask: bool) -> str:
        *first, last = operands
        return self._value(" ".join([*first, sign, last]), "int" if gives_mask else "double").name

    def function(self, name: str) -> Callable[..., Register]:
        return lambda *values: self._value(f"{name}({', '.join(map(self.name, values))})")

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        return self.function("fma")(a, b, c)

    def _bits(self, value: Value) -> str:
        return f"(unsigned long long) __double_as_longlong({self.name(value)})"

    def bitwise(self, operation: Bitwise, a: Value, b: Value | int) -> Value:
        second = f"{b}ULL" if isinstance(b, int) else self._bits(b)
        return self._value(f"__longlong_as_double((long long) ({self._bits(a)} {_BITWISE[operation]} {second}))")

    def moved_to_exponent(self, value: Value) -> Value:
        return self._value(f"__longlong_as_double((long long) ({self._bits(value)} << 52))")

    def biased_exponent(self, value: Value) -> Value:
        return self._value(f"(double) (int) ({self._bits(value)} >> 52)")

    def uniform(self, buffer: Buffer, index: int) -> Value:
        return self.gather(buffer, index)

    def gather(self, buffer: Buffer, indices: Value) -> Value:
        self.read.add(buffer)
        return Register(self, self._variable(f"m{buffer}[(long long) {self.name(indices)}]"))

    def scatter(self, buffer: Buffer, indices: Value, value: Value) -> None:
        self.written.add(buffer)
        self.lines.append(f"m{buffer}[(long long) {self.name(indices)}] = {self.name(value)};")

    def shelf(self, values: Carry) -> Shelf:
        name = f"v{len(self.declarations)}"
        self.declarations.append(f"double {name}[{len(values)}];")
        for further, value in enumerate(values):
            self.put(name, 0.0, further, value)
        return name

    def take(self, shelf: Shelf, place: Value, further: int = 0) -> Value:
        return Register(self, self._variable(f"{shelf}[(int) {self.name(place)} + {further}]"))

    def put(self, shelf: Shelf, place: Value, further: int, value: Value) -> None:
        self.lines.append(f"{shelf}[(int) {self.name(place)} + {further}] = {self.name(value)};")

    def _copies(self, values: Carry) -> Carry:
        return [Register(self, self._variable(self.name(value))) for value in values]

    def _carry_over(self, inside: Carry, values: Carry) -> Carry:
        """Through copies, since the values may be those of `inside` in another order."""
        copies = self._copies(values)
        self.lines += [f"{old.name} = {new.name};" for old, new in zip(inside, copies)]
        return copies

    def loop(self, body: Callable[[Carry], tuple[Carry, Value]], carry: Carry) -> Carry:
        inside = self._copies(carry)
        self.lines.append("do {")
        carry, again = body(inside)
        carry = self._carry_over(inside, carry)
        self.lines.append(f"}} while ({again.name});")
        return carry

    def repeat(self, times: Value, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        inside = self._copies(carry)
        left = self._variable(f"(long long) {self.name(times)}", "long long")
        known = dict(self.known)  # The body may not run, so nothing after it may reuse its results.
        self.lines.append(f"for (; {left} > 0; {left}--) {{")
        self._carry_over(inside, body(inside))
        self.lines.append("}")
        self.known = known
        return inside


def trace(kernel: Kernel, buffers: int) -> Source:
    lanes = ThreadLanes()
    kernel(lanes, range(buffers))
    opening = [
        f'extern "C" __global__ void kernel(long long lanes, {", ".join(f"double *m{i}" for i in range(buffers))}) {{',
        "long long lane = (long long) blockIdx.x * blockDim.x + threadIdx.x;",
        "if (lane >= lanes) return;",
    ]
    text = "\n".join([*opening, *lanes.declarations, *lanes.lines, "}"])
    return Source(text, frozenset(lanes.read), frozenset(lanes.written))
