"""Bounds on the largest excess of a linear or a quadratic factor, from the formulas for its roots."""

from math import inf

from triadyn_numeric.lanes.base import Lanes, Value
from triadyn_numeric.maps.arithmetic import Bounded, BoundedArithmetic
from triadyn_numeric.maps.coefficients import CellPolynomial

HIGHEST_DEGREE = 2


def largest_excess(lanes: Lanes, factor: CellPolynomial, is_flow: bool) -> Bounded:
    """That is |λ|² − 1, or for a flow 2·Re μ. The coefficients are those of powers of μ."""
    bounded = BoundedArithmetic(lanes, [])
    zero = lanes.full(0)
    *lower, highest = map(Bounded, factor.coefficients, factor.errors)
    scale = bounded.divide(Bounded(lanes.full(-1), zero), highest)
    total, *product = (bounded.multiply(coefficient, scale) for coefficient in reversed(lower))
    if product:
        real, square, is_pair = _outer_root(bounded, total, bounded.negate(product[0]), is_flow)
    else:
        real, square, is_pair = total, Bounded(zero, zero), zero < 1
    if is_flow:
        excess = Bounded(2 * real.value, 2 * real.error)
    else:
        slope = lanes.muladd(lanes.abs(real.value + 1), 2, real.error)
        along = bounded.rounded(real.value * (real.value + 2), real.error * slope, 2)
        excess = bounded.add(along, square)
    if not factor.form.is_mirrored:
        return excess
    is_own_mirror = is_pair & (excess.error < inf)
    return Bounded(lanes.where(is_own_mirror, 0.0, excess.value), lanes.where(is_own_mirror, 0.0, excess.error))


def _outer_root(
    bounded: BoundedArithmetic, total: Bounded, product: Bounded, is_flow: bool
) -> tuple[Bounded, Bounded, Value]:
    """From the roots' sum and product: its real part, its imaginary part squared, and whether that is surely not 0."""
    lanes = bounded.lanes
    where = lanes.where
    middle = Bounded(0.5 * total.value, 0.5 * total.error)
    gap = bounded.subtract(bounded.multiply(middle, middle), product)
    is_pair = gap.value < -gap.error
    is_real = gap.value > gap.error
    # √max(x, 0) changes by no more than δ/√max(x, δ) within δ of x.
    width = lanes.sqrt(lanes.maximum(gap.value, gap.error))
    half = bounded.rounded(
        where(is_real, width, 0.0), where(is_pair, 0.0, where(is_real, 1.0, 1.5) * gap.error / width)
    )
    is_right = lanes.full(0) < 1 if is_flow else middle.value > -1
    signed = Bounded(where(is_right, half.value, -half.value), half.error)
    plain = bounded.add(middle, signed)
    # Where that sum cancels, the other root does not, and their product is known.
    through_other = bounded.divide(product, bounded.subtract(middle, signed))
    is_better = is_real & (through_other.error < plain.error)
    error = where(is_better, through_other.error, plain.error)
    if not is_flow:  # The other root may then be the outer one, but by no more than this.
        error = error + where(lanes.abs(middle.value + 1) > 1.01 * middle.error, 0.0, 4.1 * middle.error)
    real = Bounded(where(is_better, through_other.value, plain.value), error)
    return real, Bounded(lanes.maximum(-gap.value, 0.0), where(is_real, 0.0, gap.error)), is_pair
