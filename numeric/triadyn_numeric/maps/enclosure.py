"""Finds the roots of polynomials in μ = λ − 1, and proves bounds on the largest |λ|.

Weierstrass's correction Wᵢ = p(zᵢ) / (cₙ ∏ⱼ (zᵢ − zⱼ)) both improves the guesses zᵢ and certifies them: the discs of
radius n·|Wᵢ| about them hold every root, and a group of k discs apart from the others holds exactly k.
Bounds are kept on the excess |λ|² − 1 = 2 Re μ + |μ|², which stays accurate for roots very near λ = 1. For a flow,
whose eigenvalues are the μ, the excess is 2 Re μ, and the margin −Re μ. docs/error-bounds.md derives the bounds.
"""

from cmath import rect
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, zip_longest
from math import inf, nan, pi
from operator import add
from typing import NamedTuple

from triadyn_numeric.lanes.base import Carry, Lanes, Value
from triadyn_numeric.maps.arithmetic import ROUNDING, Single
from triadyn_numeric.maps.centres import Pattern
from triadyn_numeric.maps.coefficients import CellPolynomial, FactorForm
from triadyn_numeric.maps.low_degrees import HIGHEST_DEGREE, largest_excess
from triadyn_symbolic.algebra.stability_region import StabilityRegion

RADIUS_TOLERANCE = 9e-10
MARGIN_TOLERANCE = 4e-3
_MOST_ITERATIONS = 150
_UNROLLED_DEGREE = {1: 8, 2: 1}
_NUDGE = 2e-4
_JUMP = 0.2
_ROOM = 0.35
_STRIDE = 0.5
_FAR = 10

Complex = tuple[Value, Value]


class _Corrected(NamedTuple):
    weight: Value
    """A bound on |W|."""
    excess: Value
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


def _is_iterated(numbers: Single, form: FactorForm) -> bool:
    return form.degree > HIGHEST_DEGREE or numbers.parts > 1


class RootFinder:
    """Guesses travel between calls as flat lists of values, so that loops can carry them.

    Guesses that followed a cluster of roots closer than the noise can resolve would have huge discs. So they solve
    p = −noise instead, whose roots lie round the edge of the noise and move smoothly from cell to cell.
    """

    def __init__(self, lanes: Lanes, numbers: Single, factors: list[CellPolynomial], region: StabilityRegion) -> None:
        self.is_flow = not region.is_bounded
        self.rounds = region.rounds
        self.least_excess = -inf if self.is_flow else -1.0
        self.lanes = lanes
        self.numbers = numbers
        self.factors = [factor for factor in factors if _is_iterated(numbers, factor.form)]
        self.known = [largest_excess(lanes, f, self.is_flow) for f in factors if not _is_iterated(numbers, f.form)]

    @staticmethod
    def carried(numbers: Single, forms: Sequence[FactorForm]) -> int:
        """How many values pass from one cell to the next."""
        return 2 * numbers.parts * sum(form.degree for form in forms if _is_iterated(numbers, form))

    def margin(self, previous: Carry, earlier: Carry, estimates: bool) -> tuple[Value, Carry]:
        """1 − radius, NaN where it could not be certified, and the roots to start the next cell from."""
        lanes = self.lanes
        lowest = highest = estimate = lanes.full(self.least_excess)
        for known in self.known:
            is_sound = lanes.abs(known.value) + known.error < inf
            lowest = lanes.maximum(lanes.where(is_sound, known.value - 1.01 * known.error, lowest), lowest)
            highest = lanes.maximum(lanes.where(is_sound, known.value + 1.01 * known.error, inf), highest)
            estimate = lanes.maximum(known.value, estimate)

        def iterate(carry: Carry) -> tuple[Carry, Value]:
            count, _, _, *guesses = carry
            low = lowest
            high = highest
            moving = lanes.full(0)
            improved = []
            for factor, roots in zip(self.factors, self._by_factor(guesses)):
                factor_low, factor_high, factor_moving, better = self._sweep(factor, roots)
                low = lanes.maximum(factor_low, low)
                high = lanes.maximum(factor_high, high)
                moving = moving + factor_moving
                improved += better
            width = high - low
            if self.is_flow:
                scale = 1 + lanes.abs(high) / 2
            else:  # The tolerance is relative above 1. Over several rounds, a root magnifies errors near 0.
                scale = 1 + high if self.rounds > 1 else lanes.maximum(lanes.sqrt(1 + high), 1 + high)
            certified = (width <= RADIUS_TOLERANCE * scale) & (lanes.abs(high) < 1e300)
            certified = certified & (width <= MARGIN_TOLERANCE * lanes.minimum(lanes.abs(low), lanes.abs(high)))
            again = ~certified & (moving > 0) & (count < _MOST_ITERATIONS)
            return [count + 1, lanes.where(certified, low, nan), high, *self._flat(improved)], again

        zero = lanes.full(0)
        guesses = self._start(self._predicted(previous, earlier))
        if all(map(self._is_unrolled, self.factors)):
            # The first pass never certifies, and outside the loop the compiler can drop its bounds.
            (_, _, _, *guesses), _ = iterate([zero, zero, zero, *guesses])
        if self.factors:
            count, low, high, *guesses = lanes.loop(iterate, [zero, zero, zero, *guesses])
        else:
            count, low, high = iterate([zero, zero, zero])[0]
        excesses = [self._excess(root) for roots in self._by_factor(guesses) for root in roots]
        estimate = reduce(lanes.maximum, excesses, estimate)
        # Where nothing better is known, the upper bound keeps a search from trusting noise.
        excess = lanes.where(
            low >= self.least_excess, lanes.minimum(lanes.maximum(estimate, low), high), high if estimates else nan
        )
        margin = (0 - excess) / 2 if self.is_flow else margin_per_round(lanes, excess, 2 * self.rounds)
        return margin, [lanes.where(count < _MOST_ITERATIONS, guess, nan) for guess in guesses[:1]] + guesses[1:]

    def _is_unrolled(self, factor: CellPolynomial) -> bool:
        return factor.degree <= _UNROLLED_DEGREE[self.numbers.parts]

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
        guesses = []
        is_known = lanes.abs(sum(previous, lanes.full(0))) < 1e100
        for factor, roots in zip(self.factors, self._by_factor(previous)):
            scale = self._scale(factor)
            offset = lead(factor.offset.value) if factor.offset else 1.0
            xs, ys = (list(map(lead, parts)) for parts in zip(*roots))
            arms = (
                [lanes.where(lanes.abs(x + offset) < lanes.abs(x), x + offset, x) for x in xs] if factor.offset else xs
            )
            is_warm = is_known
            if not self._is_unrolled(factor):
                # The steps are short, so guesses that a cluster has left behind would never catch up.
                is_warm = is_known & (reduce(add, map(lanes.abs, (*arms, *ys))) < _FAR * factor.degree * scale)
            if factor.offset:  # Nor would those that have to cross over to the other centre.
                others = sum(map(factor.form.pattern.is_other, range(factor.degree)))
                is_warm = is_warm & (lanes.abs(reduce(add, xs, others * offset)) < _FAR / 3 * factor.degree * scale)
            for index, (x, y, arm) in enumerate(zip(xs, ys, arms)):
                turn = rect(1, 2 * pi * index / factor.degree + 0.7)
                nudge = _NUDGE * turn
                cold = turn * (1 + 0.1 * index / factor.degree)
                warm_x = lanes.muladd(arm, nudge.real, lanes.muladd(y, -nudge.imag, x))
                warm_y = lanes.muladd(y, 1 + nudge.real, arm * nudge.imag)
                cold_x = scale * cold.real - offset if factor.form.pattern.is_other(index) else scale * cold.real
                parts = lanes.where(is_warm, warm_x, cold_x), lanes.where(is_warm, warm_y, scale * cold.imag)
                guesses.append((self.numbers.lift(parts[0]), self.numbers.lift(parts[1])))
        return self._flat(guesses)

    def _scale(self, factor: CellPolynomial) -> Value:
        """About how far the roots are from their centres."""
        lanes = self.lanes
        degree = factor.degree
        second, third, fifth = (factor.sizes[max(0, degree - k)] / factor.sizes[-1] for k in (1, 2, 4))
        if factor.offset is None:
            return (second + lanes.sqrt(third)) / degree + (1 if factor.form.pattern is Pattern.ZERO else 1e-100)
        apart = lanes.abs(self.numbers.lead(factor.offset.value))
        product = 2 * third / degree + 3 * lanes.sqrt(fifth / degree)
        return 2 * product / (apart + lanes.sqrt(apart * apart + 4 * product)) + second / degree + 1e-100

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
        if self._is_unrolled(factor):
            found = [self._correct(factor, roots[index:] + roots[:index]) for index in range(factor.degree)]
        else:
            found = self._correct_in_a_loop(factor, roots)
        weights, excesses, movings, improved = zip(*found)
        radii = (
            [weight * factor.degree for weight in weights]
            if self._is_unrolled(factor)
            else self._shared(weights, excesses)
        )
        slacks = list(map(self._slack, roots, radii, excesses))
        high = reduce(lanes.maximum, [excess + slack for excess, slack in zip(excesses, slacks)])
        low = self._lower_bound(roots, radii, excesses, slacks)
        if factor.form.is_mirrored:
            on_boundary = self._are_own_mirrors(roots, radii, excesses, slacks)
            low = lanes.where(on_boundary, 0.0, lanes.maximum(low, 0.0))
            high = lanes.where(on_boundary, 0.0, high)
        # A sum, since maximum may drop a NaN. The leading coefficient must be known well for the radii to hold.
        is_sound = (sum(slacks[1:], slacks[0]) < inf) & (
            factor.errors[-1] < 1e-3 * lanes.abs(self.numbers.lead(factor.coefficients[-1]))
        )
        moving = lanes.where(is_sound, sum(movings[1:], movings[0]), 0.0)
        return lanes.where(is_sound, low, self.least_excess), lanes.where(is_sound, high, inf), moving, list(improved)

    def _shared(self, weights: Sequence[Value], excesses: Sequence[Value]) -> list[Value]:
        """Any radii will do for which Σ|W|/r ≤ 1. These leave the inner roots all the room that they have."""
        lanes = self.lanes
        top = reduce(lanes.maximum, excesses)
        scale = 1.0 if self.is_flow else lanes.sqrt(1 + lanes.abs(top))
        least = lanes.minimum(RADIUS_TOLERANCE, MARGIN_TOLERANCE * lanes.abs(top)) / 32 + 1e-200
        least = least + reduce(lanes.maximum, (lanes.where(e < top, 0.0, w) for e, w in zip(excesses, weights)))
        unit = _ROOM / scale
        rooms = [lanes.muladd(top - excess, unit, least) for excess in excesses]
        total = reduce(add, (weight / room for weight, room in zip(weights, rooms)))
        return [room * total for room in rooms]

    def _slack(self, root: Complex, radius: Value, excess: Value) -> Value:
        """How far the excess varies in the disc."""
        lanes = self.lanes
        x, y = map(self.numbers.lead, root)
        if self.is_flow:
            slack = 2 * radius
        else:
            rounding = lanes.muladd(lanes.abs(x), 2, lanes.muladd(x, x, y * y)) * (4 * self.numbers.rounding)
            slack = lanes.muladd(radius, lanes.muladd(lanes.abs(x + 1) + lanes.abs(y), 2.01, radius), rounding)
        return lanes.muladd(lanes.abs(excess), 4 * ROUNDING, slack) if self.numbers.parts > 1 else slack

    def _correct_in_a_loop(self, factor: CellPolynomial, roots: list[Complex]) -> list[_Corrected]:
        """The same as correcting each root in turn, in code that grows with the degree and not with its square."""
        lanes = self.lanes
        flat = self._flat(roots)
        per_root = 2 * self.numbers.parts
        per_result = per_root + 3
        twice_round = lanes.shelf(flat * 2)
        results = lanes.shelf([lanes.full(0)] * (per_result * factor.degree))

        def correct(carry: Carry) -> Carry:
            source, target = carry
            turned = [lanes.take(twice_round, source, further) for further in range(len(flat))]
            *bounds, improved = self._correct(factor, self._roots(turned))
            for further, value in enumerate([*bounds, *self._flat([improved])]):
                lanes.put(results, target, further, value)
            return [source + per_root, target + per_result]

        lanes.repeat(lanes.full(factor.degree), correct, [lanes.full(0)] * 2)
        rows = (
            [lanes.take(results, per_result * index, k) for k in range(per_result)] for index in range(factor.degree)
        )
        return [_Corrected(weight, excess, moving, *self._roots(parts)) for weight, excess, moving, *parts in rows]

    def _correct(self, factor: CellPolynomial, roots: list[Complex]) -> _Corrected:
        """For the first root."""
        lanes = self.lanes
        numbers = self.numbers
        lead = self.numbers.lead
        size = self.lanes.abs
        (real, imaginary), *others = roots
        value_x, value_y, noise = self._evaluated(factor, real, imaginary)
        highest = lead(factor.coefficients[-1])
        gaps = [(numbers.gap(real, other_x), numbers.gap(imaginary, other_y)) for other_x, other_y in others]
        divisor_x, divisor_y = (gaps[0][0] * highest, gaps[0][1] * highest) if gaps else (highest, lanes.full(0))
        for gap_x, gap_y in gaps[1:]:
            divisor_x, divisor_y = (
                lanes.muladd(divisor_x, gap_x, -(divisor_y * gap_y)),
                lanes.muladd(divisor_x, gap_y, divisor_y * gap_x),
            )
        norm = lanes.muladd(divisor_x, divisor_x, divisor_y * divisor_y)
        inverse = lanes.where((norm > 1e-280) & (norm < 1e280), 1 / norm, inf)
        inverse_x = divisor_x * inverse
        inverse_y = divisor_y * inverse
        residual = size(value_x) + size(value_y)
        weight = (residual + noise) * (size(inverse_x) + size(inverse_y)) * 1.01
        if not self._is_unrolled(factor):
            value_x = value_x + noise
            residual = 4 * (size(value_x) + size(value_y))
        step_x = lanes.muladd(value_x, inverse_x, value_y * inverse_y)
        step_y = lanes.muladd(value_y, inverse_x, -(value_x * inverse_y))
        if not self._is_unrolled(factor):
            # Many guesses that crowd together would throw each other far out, and take long to come back.
            share = lanes.minimum(1.0, _STRIDE * self._scale(factor) / (size(step_x) + size(step_y) + 1e-300))
            step_x, step_y = step_x * share, step_y * share
        improved = (real - numbers.lift(step_x), imaginary - numbers.lift(step_y))
        # A repeated root exactly at λ = 1 would be approached for ever.
        moving = (residual > noise) & ((factor.sizes[0] > 0) | (size(lead(real)) + size(lead(imaginary)) > 1e-3))
        return _Corrected(weight, self._excess(roots[0]), lanes.where(moving, 1.0, 0.0), improved)

    def _evaluated(self, factor: CellPolynomial, real: Value, imaginary: Value) -> tuple[Value, Value, Value]:
        """The polynomial's real and imaginary parts, and a bound on their error."""
        lanes = self.lanes
        numbers = self.numbers
        lead = numbers.lead

        def modulus(x: Value) -> Value:
            return lanes.sqrt(lanes.muladd(lead(x), lead(x), lead(imaginary) * lead(imaginary)) + 1e-300)

        if factor.offset is None:
            x = real + numbers.lift(lanes.full(1)) if factor.form.pattern is Pattern.ZERO else real
            size = modulus(x)
            noise = reduce(lambda total, term: lanes.muladd(total, size, term), reversed(factor.errors))
            value_x, value_y = numbers.polynomial(factor.coefficients, x, imaginary)
            return lead(value_x), lead(value_y), noise + 1e-280
        # It is A(u) + μ·B(u), where u is the product of the distances from the two centres.
        other = real + factor.offset.value
        u = numbers.muladd(real, other, -(imaginary * imaginary)), numbers.muladd(real, imaginary, other * imaginary)
        (even_x, even_y), (odd_x, odd_y) = (numbers.polynomial(factor.coefficients[first::2], *u) for first in (0, 1))
        value_x = numbers.muladd(odd_x, real, numbers.muladd(-odd_y, imaginary, even_x))
        value_y = numbers.muladd(odd_x, imaginary, numbers.muladd(odd_y, real, even_y))
        near = modulus(real)
        size = near * (modulus(other) + factor.offset.error)
        *lower, noise = (
            lanes.muladd(odd, near, even)
            for even, odd in zip_longest(factor.errors[::2], factor.errors[1::2], fillvalue=lanes.full(0))
        )
        slope = lanes.full(0)
        for term in reversed(lower):
            slope, noise = lanes.muladd(slope, size, noise), lanes.muladd(noise, size, term)
        # Each error is at least so many roundings of its coefficient, so their slope bounds that of the polynomial.
        moved = near * factor.offset.error / ((3 * factor.form.rows.degree + 8) * numbers.rounding)
        return lead(value_x), lead(value_y), lanes.muladd(slope, moved, noise) + 1e-280

    def _distance(self, first: Complex, second: Complex) -> Value:
        gap_x, gap_y = map(self.numbers.gap, first, second)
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
