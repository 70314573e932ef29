"""The radius kernel: from a cell's number to its certified margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan

from triadyn_numeric.lanes.base import Buffer, Carry, Lanes, Value
from triadyn_numeric.lanes.engine import VECTOR
from triadyn_numeric.maps.arithmetic import Bounded, BoundedArithmetic, Double, Single
from triadyn_numeric.maps.coefficients import Coefficients, FactorForm
from triadyn_numeric.maps.enclosure import RootFinder
from triadyn_numeric.maps.low_degrees import HIGHEST_DEGREE
from triadyn_numeric.maps.perron import PerronFinder
from triadyn_numeric.maps.solver import CellRoot, CellSolver
from triadyn_symbolic.algebra.guards import Needs
from triadyn_symbolic.algebra.stability_region import MomentDisc, StabilityRegion
from triadyn_symbolic.algebra.tape import Tape

UNDEFINED_MARGIN = inf
ASTRAY_MARGIN = -inf
"""Stands for a cell in which Newton's steps did not shrink steadily. NaN stands for one that is undecided."""
_LITTLE_WORK = 80
"""Beyond so many operations, a wide kernel gains little and is slow to compile."""
_LINES, _LENGTH, _STRIDE, _SKIP, _OFFSET, _IS_WARM, _CELLS, _STARTS, _AXES = range(9)
"""The entries of `layout`. After them come each axis's stride and length."""


@dataclass(frozen=True)
class RadiusKernel:
    """Holds only the form of the polynomials. Their numbers arrive in a table, so new values need no compiling.

    The polynomials' variables are the axes, and then the first outputs of `tape`. Tables beyond those of the axes
    give the first of those outputs with all their digits.

    Each lane walks along lines of cells, to and fro, so that the last roots are a good guess. Only the
    first axis changes along a line, and what does not depend on it is worked out once.
    """

    axes: tuple[int, ...]
    """The axis that each table runs along."""
    factors: tuple[FactorForm, ...]
    tape: Tape
    """From the axes and the solver's unknowns to the polynomials' functions, the guards, the generic guards and the
    further outputs."""
    guards: tuple[Needs, ...]
    generic: int
    outputs: int
    solver: CellSolver | None
    region: StabilityRegion
    precise: bool = False
    estimates: bool = False
    """Whether a margin that cannot be certified is still given, as a search needs."""

    @property
    def width(self) -> int:
        """Finding roots fills the registers. Without that, several vectors at once hide each other's latency."""
        is_light = not self.precise and all(factor.degree <= HIGHEST_DEGREE for factor in self.factors)
        work = len(self.tape.operations) + sum(factor.rows.terms for factor in self.factors)
        work += len(self.solver.tape.operations) if self.solver else 0
        return VECTOR * (1 if not is_light or work > 4 * _LITTLE_WORK else 2 if work > _LITTLE_WORK else 4)

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None:
        layout, cells, places, results, starts, *tables = buffers
        numbers = (Double if self.precise else Single)(lanes)
        constants, *axis_tables = (tables[i : i + numbers.parts] for i in range(0, len(tables), numbers.parts))
        axes = len(set(self.axes))
        is_perron = isinstance(self.region, MomentDisc)
        parts = 1 if is_perron else RootFinder.carried(numbers, self.factors)
        unknowns = self.solver.size if self.solver else 0
        first_of_tape = len(self.solver.tape.constants) if self.solver else 0
        first_term = first_of_tape + len(self.tape.constants)
        leading = [lanes.uniform(constants[0], index) for index in range(first_term)]

        def entry(table: Sequence[Buffer], index: Value) -> Value:
            return numbers.join([lanes.gather(part, index) for part in table])

        def solved(values: Carry, place: Value, ends: Carry) -> tuple[CellRoot, Carry]:
            if not self.solver:
                return CellRoot([], lanes.full(0) > 1, []), []
            start = self._start(lanes, layout, starts, place, ends[:unknowns], ends[unknowns:])
            root = self.solver.solve(lanes, list(map(numbers.lead, values)), leading[:first_of_tape], start)
            return root, [*root.end, *ends[:unknowns]]

        def judge(values: Carry, place: Value, root: CellRoot, guesses: Carry) -> Carry:
            bounded = BoundedArithmetic(lanes, leading[first_of_tape:])
            found = self.tape.bind(bounded)(
                [*(bounded.rounded(numbers.lead(v)) for v in values[:axes]), *root.unknowns]
            )
            first_output = len(found) - self.outputs
            first_guard = first_output - self.generic - len(self.guards)
            coefficients = Coefficients(numbers, constants, first_term, values, found[len(values) - axes : first_guard])
            factors = list(map(coefficients.of, self.factors))
            is_accurate = coefficients.are_in_range(self.factors)
            finder = (
                PerronFinder(lanes, numbers, factors, self.region.rounds)
                if is_perron
                else RootFinder(lanes, numbers, factors, self.region)
            )
            margin, roots = finder.margin(guesses[:parts], guesses[parts:], self.estimates)
            margin = self._guarded(lanes, lanes.where(is_accurate, margin, nan), found[first_guard:first_output], root)
            for row, value in enumerate([margin, *_known(lanes, found[first_output:])]):
                lanes.scatter(results, place + row * lanes.uniform(layout, _CELLS), value)
            return [*roots, *guesses[:parts]]

        def walk(carry: Carry) -> tuple[Carry, Value]:
            position, direction, *history = carry
            place = lanes.load(places, position)
            indices = _indices(lanes, layout, lanes.load(cells, position) + lanes.uniform(layout, _OFFSET), axes)
            still = [entry(table, indices[axis]) for axis, table in zip(self.axes, axis_tables)]
            root = None
            if self.solver and 0 not in self.solver.parameters:
                root, history[2 * parts :] = solved(still, place, history[2 * parts :])

            def visit(carry: Carry) -> Carry:
                place, index, *history = carry
                values = [
                    old if axis else entry(table, index) for axis, table, old in zip(self.axes, axis_tables, still)
                ]
                here, ends = (root, history[2 * parts :]) if root else solved(values, place, history[2 * parts :])
                guesses = judge(values, place, here, history[: 2 * parts])
                return [
                    lanes.muladd(direction, lanes.uniform(layout, _STRIDE), place),
                    lanes.muladd(direction, lanes.uniform(layout, _SKIP), index),
                    *guesses,
                    *ends,
                ]

            first = indices[0] if indices else lanes.full(0)
            _, _, *history = lanes.repeat(lanes.uniform(layout, _LENGTH), visit, [place, first, *history])
            position = position + lanes.width
            return [position, -direction, *history], position < lanes.uniform(layout, _LINES)

        lanes.loop(walk, [lanes.lane, lanes.full(1), *[lanes.full(nan)] * 2 * (parts + unknowns)])

    def _start(self, lanes: Lanes, layout: Buffer, starts: Buffer, place: Value, now: Carry, before: Carry) -> Carry:
        """The given start; or, if it may be warm, the neighbour's root moved on as it moved last."""
        assert self.solver
        if self.solver.is_steady:
            return [lanes.uniform(starts, row) for row in range(self.solver.size)]
        columns = lanes.uniform(layout, _STARTS)
        is_warm = lanes.uniform(layout, _IS_WARM) > 0
        found = []
        for row, (latest, earlier) in enumerate(zip(now, before)):
            given = lanes.gather(starts, lanes.where(columns < 2, 0.0, place) + row * columns)
            moved = lanes.where(lanes.abs(latest - earlier) < 0.1 * lanes.abs(latest), 2 * latest - earlier, latest)
            found.append(lanes.where(is_warm & (lanes.abs(moved) < inf), moved, given))
        return found

    def _guarded(self, lanes: Lanes, margin: Value, guards: list[Bounded], root: CellRoot) -> Value:
        """The margin where all guards surely hold. Where one of the equilibrium's own surely fails, it is undefined."""
        is_defined = lanes.full(0) < 1
        is_undefined = lanes.full(0) > 1
        for guard, needs in zip(guards, self.guards):
            size = lanes.abs(guard.value) if needs in ("nonzero", "zero") else guard.value
            is_defined = is_defined & (size > (inf if needs == "zero" else guard.error))
            is_undefined = is_undefined | ((size > guard.error) if needs == "zero" else (size < -guard.error))
        margin = lanes.where(is_undefined, UNDEFINED_MARGIN, lanes.where(is_defined, margin, nan))
        if self.solver:
            lost = lanes.where(root.is_astray, ASTRAY_MARGIN, nan) if self.solver.is_steady else nan
            margin = lanes.where(lanes.abs(root.unknowns[0].value) < inf, margin, lost)
        for guard in guards[len(self.guards) :]:
            margin = lanes.where(lanes.abs(guard.value) > guard.error, margin, nan)
        return margin


def _indices(lanes: Lanes, layout: Buffer, cell: Value, axes: int) -> Carry:
    found = []
    for axis in range(axes):
        stride, length = (lanes.uniform(layout, _AXES + 2 * axis + entry) for entry in range(2))
        passed = lanes.floor(cell / stride)
        found.append(passed - length * lanes.floor(passed / length))
    return found


def _known(lanes: Lanes, outputs: list[Bounded]) -> Carry:
    """NaN for those that lack nine digits."""
    floor = 1e-12 * sum((lanes.abs(output.value) for output in outputs), lanes.full(1))
    return [
        lanes.where(own.error <= lanes.muladd(lanes.abs(own.value), 1e-9, floor), own.value, nan) for own in outputs
    ]
