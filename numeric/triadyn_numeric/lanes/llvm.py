"""Traces a kernel into LLVM's text form, with one vector instruction for each operation."""

import platform
import struct
from collections.abc import Callable

from triadyn_numeric.lanes.base import Carry, Kernel, Memory, Value
from triadyn_numeric.lanes.elementary import ElementaryLanes

_Operator = Callable[["Register", Value], "Register"]
_FLUSH_SUBNORMALS = 0x8040


def _operator(instruction: str, gives_mask: bool = False, swapped: bool = False) -> _Operator:
    def apply(self: "Register", other: Value) -> "Register":
        first, second = (other, self) if swapped else (self, other)
        lanes = self.lanes
        kind = lanes.mask if self.is_mask else lanes.real
        name = lanes.emit(f"{instruction} {kind} {lanes.name(first)}, {lanes.name(second)}")
        return Register(lanes, name, gives_mask)

    return apply


class Register:
    __slots__ = ("is_mask", "lanes", "name")

    def __init__(self, lanes: "VectorLanes", name: str, is_mask: bool = False) -> None:
        self.lanes, self.name, self.is_mask = lanes, name, is_mask

    __add__, __radd__ = _operator("fadd"), _operator("fadd", swapped=True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", swapped=True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", swapped=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", swapped=True)
    __lt__, __le__ = _operator("fcmp olt", True), _operator("fcmp ole", True)
    __gt__, __ge__ = _operator("fcmp ogt", True), _operator("fcmp oge", True)
    __and__, __or__ = _operator("and", True), _operator("or", True)

    def __neg__(self) -> "Register":
        return self.lanes.value(f"fneg {self.lanes.real} {self.name}")

    def __invert__(self) -> "Register":
        return Register(self.lanes, self.lanes.emit(f"xor {self.lanes.mask} {self.name}, splat (i1 true)"), True)


def _literal(number: float) -> str:
    return f"double 0x{struct.pack('>d', number).hex()}"


class VectorLanes(ElementaryLanes):
    def __init__(self, width: int) -> None:
        self.width = width
        self.real, self.mask, self.whole = (f"<{width} x {kind}>" for kind in ("double", "i1", "i64"))
        self.lines: list[str] = []
        self.block = "entry"
        self.declarations: dict[str, None] = {}
        self._known: dict[str, str] = {}
        self.lane = Register(self, f"<{', '.join(_literal(lane) for lane in range(width))}>")
        self.abs, self.sqrt, self.floor = self._intrinsic("fabs"), self._intrinsic("sqrt"), self._intrinsic("floor")
        self.atan, self.power = self._intrinsic("atan"), self._intrinsic("pow")
        self.minimum = lambda a, b: self.where(self._lifted(a) < b, a, b)
        self.maximum = lambda a, b: self.where(self._lifted(a) > b, a, b)
        self.where = lambda mask, a, b: self.value(f"select {self.mask} {mask.name}, {self._typed(a, b)}")

    def name(self, value: Value) -> str:
        return value.name if isinstance(value, Register) else f"splat ({_literal(value)})"

    def emit(self, instruction: str, pure: bool = True) -> str:
        if not pure or instruction not in self._known:
            self._known[instruction] = f"%v{len(self.lines)}"
            self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return self._known[instruction]

    def value(self, instruction: str, pure: bool = True) -> Register:
        return Register(self, self.emit(instruction, pure))

    def call(self, result: str, function: str, arguments: list[tuple[str, str]]) -> str:
        self.declarations[f"declare {result} @{function}({', '.join(kind for kind, _ in arguments)})"] = None
        return f"call {result} @{function}({', '.join(map(' '.join, arguments))})"

    def _lifted(self, value: Value) -> Register:
        return Register(self, self.name(value))

    def _typed(self, *values: Value) -> str:
        return ", ".join(f"{self.real} {self.name(value)}" for value in values)

    def _intrinsic(self, name: str) -> Callable[..., Register]:
        function = f"llvm.{name}.v{self.width}f64"
        return lambda *values: self.value(self.call(self.real, function, [(self.real, self.name(v)) for v in values]))

    def full(self, number: float) -> Value:
        return self._lifted(number)

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        return self._intrinsic("fmuladd")(a, b, c)

    def product_error(self, a: Value, b: Value, product: Value) -> Value:
        return self._intrinsic("fma")(a, b, -product)

    def power_of_two(self, exponent: Value, offset: int = 0) -> Value:
        biased = self.emit(f"bitcast {self._typed(exponent + (2.0**52 + 1023 + offset))} to {self.whole}")
        return self.value(
            f"bitcast {self.whole} {self.emit(f'shl {self.whole} {biased}, splat (i64 52)')} to {self.real}"
        )

    def exponent_of(self, value: Value) -> Value:
        bits = self.emit(f"bitcast {self._typed(value)} to {self.whole}")
        biased = self.emit(f"lshr {self.whole} {bits}, splat (i64 52)")
        as_float = self.emit(f"or {self.whole} {biased}, splat (i64 {0x433 << 52})")
        return self.value(f"bitcast {self.whole} {as_float} to {self.real}") - (2.0**52 + 1023)

    def _first(self, value: Value) -> str:
        return self.emit(f"fptosi double {self.emit(f'extractelement {self._typed(value)}, i64 0')} to i64")

    def _address(self, memory: Memory, index: object) -> str:
        return self.emit(f"getelementptr double, ptr {memory}, i64 {index}")

    def _addresses(self, memory: Memory, indices: Value) -> list[str]:
        whole = self.emit(f"fptosi {self._typed(indices)} to {self.whole}")
        lanes = (self.emit(f"extractelement {self.whole} {whole}, i64 {lane}") for lane in range(self.width))
        return [self._address(memory, index) for index in lanes]

    def uniform(self, memory: Memory, index: int) -> Value:
        number = self.emit(f"load double, ptr {self._address(memory, index)}", pure=False)
        first = self.emit(f"insertelement {self.real} poison, double {number}, i64 0")
        return self.value(
            f"shufflevector {self.real} {first}, {self.real} poison, <{self.width} x i32> zeroinitializer"
        )

    def gather(self, memory: Memory, indices: Value) -> Value:
        result = "poison"
        for lane, address in enumerate(self._addresses(memory, indices)):
            number = self.emit(f"load double, ptr {address}", pure=False)
            result = self.emit(f"insertelement {self.real} {result}, double {number}, i64 {lane}")
        return Register(self, result)

    def scatter(self, memory: Memory, indices: Value, value: Value) -> None:
        for lane, address in enumerate(self._addresses(memory, indices)):
            number = self.emit(f"extractelement {self._typed(value)}, i64 {lane}")
            self.lines.append(f"store double {number}, ptr {address}")

    def load(self, memory: Memory, indices: Value) -> Value:
        return self.value(f"load {self.real}, ptr {self._address(memory, self._first(indices))}, align 8", pure=False)

    def store(self, memory: Memory, indices: Value, value: Value) -> None:
        self.lines.append(f"store {self._typed(value)}, ptr {self._address(memory, self._first(indices))}, align 8")

    def _begin(self, label: str, branch: str) -> None:
        self.lines += [branch, f"{label}:"]
        self.block = label

    def _open_loop(self, carry: Carry, spare: int) -> tuple[str, int, Carry, Callable[[Carry], None]]:
        """Start a block whose inputs come from `carry` first, and later from what is passed to the returned
        function."""
        before, head = self.block, f"loop{len(self.lines)}"
        self._begin(head, f"br label %{head}")
        first = len(self.lines)
        self.lines += [""] * (len(carry) + spare)

        def close(again: Carry) -> None:
            for line, (old, new) in enumerate(zip(carry, again), first):
                self.lines[line] = (
                    f"%v{line} = phi {self.real} [{self.name(old)}, %{before}], [{self.name(new)}, %{self.block}]"
                )

        return head, first + len(carry), [Register(self, f"%v{first + i}") for i in range(len(carry))], close

    def loop(self, body: Callable[[Carry], tuple[Carry, Value]], carry: Carry) -> Carry:
        head, _, inside, close = self._open_loop(carry, 0)
        carry, mask = body(inside)
        again = self.emit(self.call("i1", f"llvm.vector.reduce.or.v{self.width}i1", [(self.mask, mask.name)]))
        close(carry)
        self._begin(f"{head}.end", f"br i1 {again}, label %{head}, label %{head}.end")
        return carry

    def repeat(self, times: Value, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        total, before = self._first(times), self.block
        head, counter, inside, close = self._open_loop(carry, 1)
        again = self.emit(f"icmp sgt i64 %v{counter}, 0")
        known = dict(self._known)  # The body may not run, so nothing after it may reuse its results.
        self._begin(f"{head}.body", f"br i1 {again}, label %{head}.body, label %{head}.end")
        carry = body(inside)
        left = self.emit(f"sub i64 %v{counter}, 1")
        close(carry)
        self.lines[counter] = f"%v{counter} = phi i64 [{total}, %{before}], [{left}, %{self.block}]"
        self._begin(f"{head}.end", f"br label %{head}")
        self._known = known
        return inside


def trace(kernel: Kernel, memories: int) -> str:
    """The module text of `void kernel(double **memories)`."""
    lanes = VectorLanes(kernel.width)
    places = (lanes.emit(f"getelementptr ptr, ptr %memories, i64 {index}") for index in range(memories))
    kernel(lanes, [lanes.emit(f"load ptr, ptr {place}") for place in places])
    before, after = [], []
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
    return "\n".join([*lanes.declarations, header, "entry:", *before, *lanes.lines, *after, "ret void", "}"])
