"""The radius kernel: from a cell's number to its certified margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import inf, nan

from triadyn_numeric.lanes.base import Buffer, Carry, Lanes, Value
from triadyn_numeric.maps.arithmetic import Bounded, BoundedArithmetic, Double, Single
from triadyn_numeric.maps.coefficients import Coefficients, FactorForm
from triadyn_numeric.maps.enclosure import RootFinder
from triadyn_numeric.maps.perron import PerronFinder
from triadyn_numeric.maps.solver import CellRoot, CellSolver
from triadyn_symbolic.algebra.guards import Needs
from triadyn_symbolic.algebra.stability_region import MomentDisc, StabilityRegion
from triadyn_symbolic.algebra.tape import Tape

UNDEFINED_MARGIN = inf
ASTRAY_MARGIN = -inf
"""Stands for a cell in which Newton's steps did not shrink steadily. NaN stands for one that is undecided."""
_VISITS, _OFFSET, _IS_WARM, _CELLS, _STARTS, _AXES = range(6)
"""The entries of `layout`. After them come each axis's stride and length."""


@dataclass(frozen=True)
class RadiusKernel:
    """Holds only the form of the polynomials. Their numbers arrive in a table, so new values need no compiling.

    The polynomials' variables are the axes, and then the first outputs of `tape`. Tables beyond those of the axes
    give the first of those outputs with all their digits.
    """

    axes: int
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
    width: int = 8

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None:
        layout, cells, places, results, starts, *tables = buffers
        numbers = (Double if self.precise else Single)(lanes)
        constants, *axis_tables = (tables[i : i + numbers.parts] for i in range(0, len(tables), numbers.parts))
        is_perron = isinstance(self.region, MomentDisc)
        parts = 1 if is_perron else 2 * numbers.parts * sum(factor.degree for factor in self.factors)
        unknowns = self.solver.size if self.solver else 0

        def visit(carry: Carry) -> tuple[Carry, Value]:
            position, *history = carry
            now = history[: parts + unknowns]
            before = history[parts + unknowns :]
            cell = lanes.load(cells, position) + lanes.uniform(layout, _OFFSET)
            place = lanes.load(places, position)
            axes = []
            for axis, table_parts in enumerate(axis_tables):
                stride, length = (lanes.uniform(layout, _AXES + 2 * axis + entry) for entry in range(2))
                passed = lanes.floor(cell / stride)
                index = passed - length * lanes.floor(passed / length)
                axes.append(numbers.join([lanes.gather(part, index) for part in table_parts]))
            table = (numbers.join([lanes.uniform(part, index) for part in constants]) for index in count())
            floats = list(map(numbers.lead, axes[: self.axes]))
            root = CellRoot([], lanes.full(0) > 1, [])
            if self.solver:
                start = self._start(lanes, layout, starts, place, now[parts:], before[parts:])
                root = self.solver.solve(
                    lanes, floats, [numbers.lead(next(table)) for _ in self.solver.tape.constants], start
                )
            bounded = BoundedArithmetic(lanes, [numbers.lead(next(table)) for _ in self.tape.constants])
            found = self.tape.bind(bounded)([*map(bounded.rounded, floats), *root.unknowns])
            first_output = len(found) - self.outputs
            first_guard = first_output - self.generic - len(self.guards)
            first = len(self.tape.constants) + (len(self.solver.tape.constants) if self.solver else 0)
            coefficients = Coefficients(numbers, constants, first, axes, found[len(axes) - self.axes : first_guard])
            factors = list(map(coefficients.of, self.factors))
            is_accurate = coefficients.are_in_range(self.factors)
            finder = (
                PerronFinder(lanes, numbers, factors, self.region.rounds)
                if is_perron
                else RootFinder(lanes, numbers, factors, self.region)
            )
            margin, roots = finder.margin(now[:parts], before[:parts], self.estimates)
            margin = self._guarded(lanes, lanes.where(is_accurate, margin, nan), found[first_guard:first_output], root)
            lanes.scatter(results, place, margin)
            floor = 1e-12 * sum((lanes.abs(output.value) for output in found[first_output:]), lanes.full(1))
            for row, output in enumerate(found[first_output:], 1):
                is_known = output.error <= lanes.muladd(lanes.abs(output.value), 1e-9, floor)
                lanes.scatter(
                    results, place + row * lanes.uniform(layout, _CELLS), lanes.where(is_known, output.value, nan)
                )
            position = position + lanes.width
            return [position, *roots, *root.end, *now], position < lanes.uniform(layout, _VISITS)

        lanes.loop(visit, [lanes.lane, *[lanes.full(nan)] * 2 * (parts + unknowns)])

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
