"""Finds the roots of polynomials in μ = λ − 1, and proves bounds on the largest |λ|.

Weierstrass's correction Wᵢ = p(zᵢ) / (cₙ ∏ⱼ (zᵢ − zⱼ)) both improves the guesses zᵢ and certifies them: the discs of
radius n·|Wᵢ| about them hold every root, and a group of k discs apart from the others holds exactly k.
Bounds are kept on the excess |λ|² − 1 = 2 Re μ + |μ|², which stays accurate for roots very near λ = 1. For a flow,
whose eigenvalues are the μ, the excess is 2 Re μ, and the margin −Re μ. docs/error-bounds.md derives the bounds.
"""

from cmath import rect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import inf, nan, pi
from typing import NamedTuple

from triadyn_numeric.lanes.base import Carry, Lanes, Value
from triadyn_numeric.maps.arithmetic import ROUNDING, Single
from triadyn_symbolic.algebra.stability_region import StabilityRegion

RADIUS_TOLERANCE = 9e-10
MARGIN_TOLERANCE = 4e-3
_MOST_ITERATIONS = 150
_UNROLLED_DEGREE = {1: 8, 2: 1}
_NUDGE = 2e-4
_JUMP = 0.2

Complex = tuple[Value, Value]


@dataclass(frozen=True)
class CellPolynomial:
    coefficients: list[Value]
    """Lowest power first."""
    sizes: list[Value]
    """Each coefficient evaluated with every sign made positive."""
    errors: list[Value]
    """How far each may be from the truth, with what evaluating the polynomial adds to that."""
    is_mirrored: bool
    """Whether 1/λ is a root whenever λ is."""

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1


class _Corrected(NamedTuple):
    radius: Value
    """That of the disc about the guess."""
    excess: Value
    slack: Value
    """How far the excess varies in the disc."""
    moving: Value
    """1 if the guess can still improve."""
    improved: Complex


def margin_per_round(lanes: Lanes, excess: Value, power: int) -> Value:
    """1 − r, where r to this power is 1 + excess. The geometric sum keeps it accurate near r = 1."""
    radius = 1 + excess
    if power & (power - 1):
        radius = lanes.exp(lanes.log(radius) * (1 / power))
    else:
        radius = reduce(lambda value, _: lanes.sqrt(value), range(power.bit_length() - 1), radius)
    return (0 - excess) / reduce(lambda total, _: lanes.muladd(total, radius, 1.0), range(power - 2), 1 + radius)


class RootFinder:
    """Guesses travel between calls as flat lists of values, so that loops can carry them.

    Guesses that follow a cluster of roots closer than the noise can resolve have huge discs. Where the mask `is_afresh`
    holds, they come in from far away instead, and stop at the edge of the noise.
    """

    def __init__(
        self,
        lanes: Lanes,
        numbers: Single,
        factors: list[CellPolynomial],
        is_afresh: Value | None,
        region: StabilityRegion,
    ) -> None:
        self.is_flow = not region.is_bounded
        self.rounds = region.rounds
        self.least_excess = -inf if self.is_flow else -1.0
        self.lanes = lanes
        self.numbers = numbers
        self.factors = factors
        self.is_afresh = is_afresh

    def margin(self, previous: Carry, earlier: Carry, estimates: bool) -> tuple[Value, Carry]:
        """1 − radius, NaN where it could not be certified, and the roots to start the next cell from."""
        lanes = self.lanes

        def iterate(carry: Carry) -> tuple[Carry, Value]:
            count, _, _, *guesses = carry
            low = lanes.full(self.least_excess)
            high = lanes.full(self.least_excess)
            moving = lanes.full(0)
            improved = []
            for factor, roots in zip(self.factors, self._by_factor(guesses)):
                factor_low, factor_high, factor_moving, better = self._sweep(factor, roots)
                low = lanes.maximum(factor_low, low)
                high = lanes.maximum(factor_high, high)
                moving = moving + factor_moving
                improved += better
            width = high - low
            scale = 1 + lanes.abs(high) / 2 if self.is_flow else lanes.sqrt(1 + high)
            scale = lanes.minimum(scale, 1 + high) if self.rounds > 1 else scale  # A root magnifies errors near 0.
            certified = (width <= RADIUS_TOLERANCE * scale) & (lanes.abs(high) < 1e300)
            certified = certified & (width <= MARGIN_TOLERANCE * lanes.minimum(lanes.abs(low), lanes.abs(high)))
            again = ~certified & (moving > 0) & (count < _MOST_ITERATIONS)
            return [count + 1, lanes.where(certified, low, nan), high, *self._flat(improved)], again

        zero = lanes.full(0)
        # The first pass never certifies, and outside the loop the compiler can drop its bounds.
        (_, _, _, *guesses), _ = iterate([zero, zero, zero, *self._start(self._predicted(previous, earlier))])
        count, low, high, *guesses = lanes.loop(iterate, [zero, zero, zero, *guesses])
        excesses = [self._excess(root) for roots in self._by_factor(guesses) for root in roots]
        estimate = reduce(lanes.maximum, excesses, lanes.full(self.least_excess))
        # Where nothing better is known, the upper bound keeps a search from trusting noise.
        excess = lanes.where(
            low >= self.least_excess, lanes.minimum(lanes.maximum(estimate, low), high), high if estimates else nan
        )
        margin = (0 - excess) / 2 if self.is_flow else margin_per_round(lanes, excess, 2 * self.rounds)
        return margin, [lanes.where(count < _MOST_ITERATIONS, guess, nan) for guess in guesses[:1]] + guesses[1:]

    def _flat(self, roots: list[Complex]) -> Carry:
        return [part for root in roots for number in root for part in self.numbers.split(number)]

    def _roots(self, flat: Carry) -> list[Complex]:
        step = self.numbers.parts
        numbers = [self.numbers.join(flat[place : place + step]) for place in range(0, len(flat), step)]
        return list(zip(numbers[::2], numbers[1::2]))

    def _by_factor(self, flat: Carry) -> list[list[Complex]]:
        roots = iter(self._roots(flat))
        return [[next(roots) for _ in range(factor.degree)] for factor in self.factors]

    def _predicted(self, previous: Carry, earlier: Carry) -> Carry:
        """Each root moves on as it did between the last two cells, unless that was a jump."""
        lanes = self.lanes
        moves = [now - before for now, before in zip(previous, earlier)]
        is_smooth = sum(map(lanes.abs, moves), lanes.full(0)) < _JUMP * sum(map(lanes.abs, previous), lanes.full(0))
        return [lanes.where(is_smooth, now + move, now) for now, move in zip(previous, moves)]

    def _start(self, previous: Carry) -> Carry:
        """The neighbour's roots, nudged so that real ones can pair up and pairs can part; or else a spiral."""
        lanes = self.lanes
        lead = self.numbers.lead
        lift = self.numbers.lift
        guesses = []
        is_warm = lanes.abs(sum(previous, lanes.full(0))) < 1e100
        is_warm = is_warm if self.is_afresh is None else is_warm & ~self.is_afresh
        for factor, roots in zip(self.factors, self._by_factor(previous)):
            # About the size of the largest root.
            second, third = (factor.sizes[max(0, factor.degree - k)] / factor.sizes[-1] for k in (1, 2))
            scale = second / factor.degree + lanes.sqrt(third) / factor.degree + 1e-100
            for index, (real, imaginary) in enumerate(roots):
                turn = rect(1, 2 * pi * index / factor.degree + 0.7)
                nudge = 1 + _NUDGE * turn
                cold = turn * (1 + 0.1 * index / factor.degree)
                x = lead(real)
                y = lead(imaginary)
                warm_x = lanes.muladd(x, nudge.real, y * -nudge.imag)
                warm_y = lanes.muladd(y, nudge.real, x * nudge.imag)
                guesses.append(
                    (
                        lift(lanes.where(is_warm, warm_x, scale * cold.real)),
                        lift(lanes.where(is_warm, warm_y, scale * cold.imag)),
                    )
                )
        return self._flat(guesses)

    def _excess(self, root: Complex) -> Value:
        real, imaginary = root
        if self.is_flow:
            return 2 * self.numbers.lead(real)
        return self.numbers.lead(
            self.numbers.muladd(real, real + self.numbers.lift(self.lanes.full(2)), imaginary * imaginary)
        )

    def _sweep(self, factor: CellPolynomial, roots: list[Complex]) -> tuple[Value, Value, Value, list[Complex]]:
        """Bounds on the largest excess, whether any root can still improve, and the improved roots."""
        lanes = self.lanes
        degree = factor.degree
        if degree <= _UNROLLED_DEGREE[self.numbers.parts]:
            found = [self._correct(factor, roots[index:] + roots[:index]) for index in range(degree)]
        else:
            found = self._correct_in_a_loop(factor, roots)
        radii, excesses, slacks, movings, improved = zip(*found)
        high = reduce(lanes.maximum, [excess + slack for excess, slack in zip(excesses, slacks)])
        low = self._lower_bound(roots, radii, excesses, slacks)
        if factor.is_mirrored:
            on_boundary = self._are_own_mirrors(roots, radii, excesses, slacks)
            low = lanes.where(on_boundary, 0.0, lanes.maximum(low, 0.0))
            high = lanes.where(on_boundary, 0.0, high)
        # A sum, since maximum may drop a NaN. The leading coefficient must be known well for the radii to hold.
        is_sound = (sum(slacks[1:], slacks[0]) < inf) & (
            factor.errors[-1] < 1e-3 * lanes.abs(self.numbers.lead(factor.coefficients[-1]))
        )
        moving = lanes.where(is_sound, sum(movings[1:], movings[0]), 0.0)
        return lanes.where(is_sound, low, self.least_excess), lanes.where(is_sound, high, inf), moving, list(improved)

    def _correct_in_a_loop(self, factor: CellPolynomial, roots: list[Complex]) -> list[_Corrected]:
        """The same as correcting each root in turn, in code that grows with the degree and not with its square."""
        per_root = 2 * self.numbers.parts
        per_result = per_root + 4
        guesses = per_root * factor.degree

        def rotate(carry: Carry) -> Carry:
            flat = carry[:guesses]
            found = carry[guesses:]
            *bounds, improved = self._correct(factor, self._roots(flat))
            return [*flat[per_root:], *flat[:per_root], *found[per_result:], *bounds, *self._flat([improved])]

        blank = [self.lanes.full(0)] * (per_result * factor.degree)
        found = self.lanes.repeat(self.lanes.full(factor.degree), rotate, [*self._flat(roots), *blank])[guesses:]
        rows = (found[place : place + per_result] for place in range(0, len(found), per_result))
        return [
            _Corrected(radius, excess, slack, moving, *self._roots(parts))
            for radius, excess, slack, moving, *parts in rows
        ]

    def _correct(self, factor: CellPolynomial, roots: list[Complex]) -> _Corrected:
        """For the first root."""
        lanes = self.lanes
        numbers = self.numbers
        lead = self.numbers.lead
        size = self.lanes.abs
        (real, imaginary), *others = roots
        x = lead(real)
        y = lead(imaginary)
        *lower, next_highest, highest = factor.coefficients
        value_x = numbers.muladd(highest, real, next_highest)
        value_y = highest * imaginary
        for coefficient in reversed(lower):
            value_x, value_y = (
                numbers.muladd(value_x, real, numbers.muladd(-value_y, imaginary, coefficient)),
                numbers.muladd(value_x, imaginary, value_y * real),
            )
        value_x = lead(value_x)
        value_y = lead(value_y)
        square = lanes.muladd(x, x, y * y)
        modulus = lanes.sqrt(square + 1e-300)
        noise = reduce(lambda total, term: lanes.muladd(total, modulus, term), reversed(factor.errors)) + 1e-280

        gaps = [(lead(real - other_x), lead(imaginary - other_y)) for other_x, other_y in others]
        divisor_x, divisor_y = (
            (gaps[0][0] * lead(highest), gaps[0][1] * lead(highest)) if gaps else (lead(highest), lanes.full(0))
        )
        for gap_x, gap_y in gaps[1:]:
            divisor_x, divisor_y = (
                lanes.muladd(divisor_x, gap_x, -(divisor_y * gap_y)),
                lanes.muladd(divisor_x, gap_y, divisor_y * gap_x),
            )
        norm = lanes.muladd(divisor_x, divisor_x, divisor_y * divisor_y)
        inverse = lanes.where((norm > 1e-280) & (norm < 1e280), 1 / norm, inf)
        inverse_x = divisor_x * inverse
        inverse_y = divisor_y * inverse
        step_x = lanes.muladd(value_x, inverse_x, value_y * inverse_y)
        step_y = lanes.muladd(value_y, inverse_x, -(value_x * inverse_y))

        residual = size(value_x) + size(value_y)
        radius = (residual + noise) * (size(inverse_x) + size(inverse_y)) * (1.01 * factor.degree)
        excess = self._excess(roots[0])
        slack = lanes.muladd(
            radius,
            lanes.muladd(size(x + 1) + size(y), 2.01, radius),
            lanes.muladd(size(x), 2, square) * (4 * numbers.rounding),
        )
        slack = 2 * radius if self.is_flow else slack
        if numbers.parts > 1:
            slack = lanes.muladd(size(excess), 4 * ROUNDING, slack)
        if self.is_afresh is not None:
            step_x, step_y = (lanes.where(self.is_afresh & (residual <= noise), 0.0, step) for step in (step_x, step_y))
        improved = (real - numbers.lift(step_x), imaginary - numbers.lift(step_y))
        # A repeated root exactly at λ = 1 would be approached for ever.
        moving = (residual > noise) & ((factor.sizes[0] > 0) | (square > 1e-6))
        return _Corrected(radius, excess, slack, lanes.where(moving, 1.0, 0.0), improved)

    def _distance(self, first: Complex, second: Complex) -> Value:
        gap_x, gap_y = (self.numbers.lead(a - b) for a, b in zip(first, second))
        return self.lanes.muladd(gap_x, gap_x, gap_y * gap_y)

    def _lower_bound(
        self, roots: list[Complex], radii: Sequence[Value], excesses: Sequence[Value], slacks: Sequence[Value]
    ) -> Value:
        """A circle about the outermost guess that holds its disc and cuts no other disc must hold a root."""
        lanes = self.lanes
        rows = [
            [excess, slack, radius, *self._flat([root])]
            for excess, slack, radius, root in zip(excesses, slacks, radii, roots)
        ]
        excess, slack, radius, *parts = reduce(
            lambda best, row: [lanes.where(row[0] > best[0], new, old) for new, old in zip(row, best)], rows
        )
        if len(roots) == 1:
            return excess - slack
        (outermost,) = self._roots(parts)
        fence = 4 * radius
        clear = []
        for root, other in zip(roots, radii):
            distance = self._distance(root, outermost)
            inner = 0.99 * fence - other
            outer = 1.01 * fence + other
            clear.append((distance > outer * outer) | (distance < inner * lanes.abs(inner)))
        # Four times the slack, and the rest of the fence's square.
        bound = excess - (4 * slack if self.is_flow else lanes.muladd(fence, fence, 4 * slack))
        return lanes.where(reduce(lambda a, b: a & b, clear), bound, self.least_excess)

    def _are_own_mirrors(
        self, roots: list[Complex], radii: Sequence[Value], excesses: Sequence[Value], slacks: Sequence[Value]
    ) -> Value:
        """A root's mirror image in the circle is a root too. If it cannot be in another disc, it is the root itself."""
        offsets = [self.lanes.abs(excess) + slack for excess, slack in zip(excesses, slacks)]
        reaches = [radius + 2 * offset for radius, offset in zip(radii, offsets)]
        holds = [offset < 0.5 for offset in offsets]
        for (first, first_reach), (second, second_reach) in combinations(zip(roots, reaches), 2):
            apart = first_reach + second_reach
            holds.append(self._distance(first, second) > 1.01 * apart * apart)
        return reduce(lambda a, b: a & b, holds)
