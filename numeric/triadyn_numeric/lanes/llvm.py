"""Traces a kernel into LLVM's text form, with one vector instruction for each operation."""

import platform
import re
import struct
from collections.abc import Callable
from operator import eq

from triadyn_numeric.lanes.base import Bitwise, Buffer, Carry, Kernel, Shelf, Value
from triadyn_numeric.lanes.traced import Register, TracedLanes

_NAME = re.compile(r"%v\d+")
_FLUSH_SUBNORMALS = 0x8040
_INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv", "&": "and", "|": "or"}
_INSTRUCTIONS |= {"<": "fcmp olt", "<=": "fcmp ole", ">": "fcmp ogt", ">=": "fcmp oge"}


def _double(number: float) -> str:
    return f"double 0x{struct.pack('>d', number).hex()}"


class VectorLanes(TracedLanes):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__()
        self.real, self.mask, self.whole = (f"<{width} x {kind}>" for kind in ("double", "i1", "i64"))
        self.block = "entry"
        self.shelves: list[str] = []
        self.loops: tuple[int, ...] = ()
        """For each open loop, the outermost first, the spare line in front of it."""
        self.homes: dict[str, tuple[int, ...]] = {}
        """The loops in which each value is computed."""
        self.declarations: dict[str, None] = {}
        self.lane = Register(self, f"<{', '.join(_double(lane) for lane in range(width))}>")
        self.where = lambda mask, a, b: self.value(f"select {self.mask} {mask.name}, {self._typed(a, b)}")

    def literal(self, number: float) -> str:
        return f"splat ({_double(number)})"

    def operate(self, sign: str, operands: list[str], gives_mask: bool) -> str:
        if len(operands) == 1:
            return self.emit(
                f"xor {self.mask} {operands[0]}, splat (i1 true)" if gives_mask else f"fneg {self.real} {operands[0]}"
            )
        return self.emit(f"{_INSTRUCTIONS[sign]} {self.mask if sign in '&|' else self.real} {', '.join(operands)}")

    def _new_name(self, home: tuple[int, ...]) -> str:
        self.homes[name := f"%v{len(self.homes)}"] = home
        return name

    def emit(self, instruction: str, pure: bool = True) -> str:
        """A pure one goes in front of every loop that does not change its operands."""
        if pure and instruction in self.known:
            return self.known[instruction]
        homes = [self.homes[name] for name in _NAME.findall(instruction)] if pure else [self.loops]
        depth = max((sum(map(eq, home, self.loops)) for home in homes), default=0)
        self.known[instruction] = name = self._new_name(self.loops[:depth])
        if depth == len(self.loops):
            self.lines.append(f"{name} = {instruction}")
        else:
            self.lines[self.loops[depth]] += f"{name} = {instruction}\n"
        return name

    def value(self, instruction: str, pure: bool = True) -> Register:
        return Register(self, self.emit(instruction, pure))

    def call(self, result: str, function: str, arguments: list[tuple[str, str]]) -> str:
        self.declarations[f"declare {result} @{function}({', '.join(kind for kind, _ in arguments)})"] = None
        return f"call {result} @{function}({', '.join(map(' '.join, arguments))})"

    def _typed(self, *values: Value) -> str:
        return ", ".join(f"{self.real} {self.name(value)}" for value in values)

    def function(self, name: str) -> Callable[..., Register]:
        function = f"llvm.{name}.v{self.width}f64"
        return lambda *values: self.value(self.call(self.real, function, [(self.real, self.name(v)) for v in values]))

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        return self.function("fmuladd")(a, b, c)

    def _bits(self, value: Value) -> str:
        return f"{self.whole} {self.emit(f'bitcast {self._typed(value)} to {self.whole}')}"

    def bitwise(self, operation: Bitwise, a: Value, b: Value | int) -> Value:
        second = f"splat (i64 {b - (b >> 63 << 64)})" if isinstance(b, int) else self._bits(b).removeprefix(self.whole)
        return self.value(f"bitcast {self.whole} {self.emit(f'{operation} {self._bits(a)}, {second}')} to {self.real}")

    def moved_to_exponent(self, value: Value) -> Value:
        return self.value(
            f"bitcast {self.whole} {self.emit(f'shl {self._bits(value)}, splat (i64 52)')} to {self.real}"
        )

    def biased_exponent(self, value: Value) -> Value:
        # By way of 2⁵² + n, since only AVX-512 converts 64-bit integers to floats.
        biased = self.emit(f"lshr {self._bits(value)}, splat (i64 52)")
        as_float = self.emit(f"or {self.whole} {biased}, splat (i64 {0x433 << 52})")
        return self.value(f"bitcast {self.whole} {as_float} to {self.real}") - 2.0**52

    def _first(self, value: Value) -> str:
        if not isinstance(value, Register):
            return str(int(value))
        return self.emit(f"fptosi double {self.emit(f'extractelement {self._typed(value)}, i64 0')} to i64")

    def _address(self, buffer: Buffer, index: object) -> str:
        return self.emit(f"getelementptr double, ptr {buffer}, i64 {index}")

    def _addresses(self, buffer: Buffer, indices: Value) -> list[str]:
        """Only AVX-512 converts a whole vector to 64-bit integers."""
        short = f"<{self.width} x i32>"
        whole = self.emit(f"fptosi {self._typed(indices)} to {short}")
        lanes = (self.emit(f"extractelement {short} {whole}, i64 {lane}") for lane in range(self.width))
        return [self._address(buffer, self.emit(f"zext i32 {index} to i64")) for index in lanes]

    def broadcast(self, buffer: Buffer, indices: Value) -> Value:
        return self.uniform(buffer, self._first(indices))

    def uniform(self, buffer: Buffer, index: int | str) -> Value:
        number = self.emit(f"load double, ptr {self._address(buffer, index)}", pure=isinstance(index, int))
        first = self.emit(f"insertelement {self.real} poison, double {number}, i64 0")
        return self.value(
            f"shufflevector {self.real} {first}, {self.real} poison, <{self.width} x i32> zeroinitializer"
        )

    def gather(self, buffer: Buffer, indices: Value) -> Value:
        result = "poison"
        for lane, address in enumerate(self._addresses(buffer, indices)):
            number = self.emit(f"load double, ptr {address}", pure=False)
            result = self.emit(f"insertelement {self.real} {result}, double {number}, i64 {lane}")
        return Register(self, result)

    def scatter(self, buffer: Buffer, indices: Value, value: Value) -> None:
        for lane, address in enumerate(self._addresses(buffer, indices)):
            number = self.emit(f"extractelement {self._typed(value)}, i64 {lane}")
            self.lines.append(f"store double {number}, ptr {address}")

    def load(self, buffer: Buffer, indices: Value) -> Value:
        return self.value(f"load {self.real}, ptr {self._address(buffer, self._first(indices))}, align 8", pure=False)

    def store(self, buffer: Buffer, indices: Value, value: Value) -> None:
        self.lines.append(f"store {self._typed(value)}, ptr {self._address(buffer, self._first(indices))}, align 8")

    def shelf(self, values: Carry) -> Shelf:
        name = f"%shelf{len(self.shelves)}"
        self.shelves.append(f"{name} = alloca {self.real}, i64 {len(values)}")
        for further, value in enumerate(values):
            self.put(name, 0.0, further, value)
        return name

    def _on_shelf(self, shelf: Shelf, place: Value, further: int) -> str:
        first = self.emit(f"getelementptr {self.real}, ptr {shelf}, i64 {self._first(place)}")
        return self.emit(f"getelementptr {self.real}, ptr {first}, i64 {further}")

    def take(self, shelf: Shelf, place: Value, further: int = 0) -> Value:
        return self.value(f"load {self.real}, ptr {self._on_shelf(shelf, place, further)}", pure=False)

    def put(self, shelf: Shelf, place: Value, further: int, value: Value) -> None:
        self.lines.append(f"store {self._typed(value)}, ptr {self._on_shelf(shelf, place, further)}")

    def _begin(self, label: str, branch: str) -> None:
        self.lines += [branch, f"{label}:"]
        self.block = label

    def _open_loop(self, carry: Carry) -> tuple[str, Carry, Callable[[Carry], None]]:
        """Start a block whose inputs come from `carry` first, and later from what is passed to the returned
        function."""
        before = self.block
        head = f"loop{len(self.lines)}"
        self.loops += (len(self.lines),)
        self.lines.append("")
        self._begin(head, f"br label %{head}")
        line = len(self.lines)
        self.lines.append("")
        inside = [Register(self, self._new_name(self.loops)) for _ in carry]

        def close(again: Carry) -> None:
            self.loops = self.loops[:-1]
            self.lines[line] = "\n".join(
                f"{own.name} = phi {self.real} [{self.name(old)}, %{before}], [{self.name(new)}, %{self.block}]"
                for own, old, new in zip(inside, carry, again)
            )

        return head, inside, close

    def loop(self, body: Callable[[Carry], tuple[Carry, Value]], carry: Carry) -> Carry:
        head, inside, close = self._open_loop(carry)
        carry, mask = body(inside)
        again = self.emit(self.call("i1", f"llvm.vector.reduce.or.v{self.width}i1", [(self.mask, mask.name)]))
        close(carry)
        self._begin(f"{head}.end", f"br i1 {again}, label %{head}, label %{head}.end")
        return carry

    def repeat(self, times: Value, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        total = self._first(times)
        before = self.block
        head, inside, close = self._open_loop(carry)
        counter = self._new_name(self.loops)
        line = len(self.lines)
        self.lines.append("")
        again = self.emit(f"icmp sgt i64 {counter}, 0")
        known = dict(self.known)  # The body may not run, so nothing after it may reuse its results.
        self._begin(f"{head}.body", f"br i1 {again}, label %{head}.body, label %{head}.end")
        carry = body(inside)
        left = self.emit(f"sub i64 {counter}, 1")
        close(carry)
        self.lines[line] = f"{counter} = phi i64 [{total}, %{before}], [{left}, %{self.block}]"
        self._begin(f"{head}.end", f"br label %{head}")
        self.known = known
        return inside


def trace(kernel: Kernel, buffers: int) -> str:
    """The module text of `void kernel(double **memories)`."""
    lanes = VectorLanes(kernel.width)
    places = (lanes.emit(f"getelementptr ptr, ptr %memories, i64 {index}") for index in range(buffers))
    kernel(lanes, [lanes.emit(f"load ptr, ptr {place}") for place in places])
    before = []
    after = []
    if platform.machine().lower() in ("x86_64", "amd64"):
        # Subnormal numbers are slow on x86, so the kernel flushes them to zero and then restores the mode.
        before = [
            "%saved = alloca i32",
            "%flushing = alloca i32",
            lanes.call("void", "llvm.x86.sse.stmxcsr", [("ptr", "%saved")]),
            "%old = load i32, ptr %saved",
            f"%new = or i32 %old, {_FLUSH_SUBNORMALS}",
            "store i32 %new, ptr %flushing",
            lanes.call("void", "llvm.x86.sse.ldmxcsr", [("ptr", "%flushing")]),
        ]
        after = [lanes.call("void", "llvm.x86.sse.ldmxcsr", [("ptr", "%saved")])]
    header = 'define void @kernel(ptr %memories) nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" {'
    return "\n".join(
        [*lanes.declarations, header, "entry:", *lanes.shelves, *before, *lanes.lines, *after, "ret void", "}"]
    )
