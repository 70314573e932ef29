"""Where the roots must lie: in the unit disc for a map, and in a half-plane for a flow.

A flow x′ = f(x) is held as the map x + f(x), which has the same equilibria. Its eigenvalues are λ − 1 for the roots λ
of that map, so its region is Re λ < 1. The *size* of a root is what must be below 1: |λ|, or Re λ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import comb
from typing import ClassVar, Protocol, TypeAlias

import flint
import sympy as sp

from triadyn_symbolic.algebra.tape import Value

Coefficient: TypeAlias = flint.fmpq | flint.arb | flint.fmpq_mpoly | sp.Expr
Coefficients = Sequence[Coefficient]
"""Lowest power first."""


class StabilityRegion(Protocol):
    @property
    def is_bounded(self) -> bool: ...

    @property
    def origin(self) -> int:
        """What is taken from a root to show it."""

    @property
    def rounds(self) -> int:
        """The radius is this root of the largest size."""

    def size(self, root: Value) -> Value: ...

    def onto_disc(self, coefficients: Coefficients, size: Coefficient) -> list[Coefficient]:
        """A polynomial whose roots are in the unit disc if and only if these are all below `size`."""

    def onto_left_half_plane(self, coefficients: Coefficients) -> list[Coefficient]:
        """A polynomial whose roots have negative real parts if and only if these are all in the region."""

    def mirrored(self, coefficients: Coefficients) -> list[Coefficient]:
        """A polynomial with the mirror images of the roots in the boundary."""

    def radius_and_margin(self, size: flint.arb, gap: flint.arb) -> tuple[flint.arb, flint.arb]:
        """The factor by which an error changes in one round, and 1 less that. The `gap` is 1 − size."""


@dataclass(frozen=True)
class Disc:
    rounds: int = 1
    """How many rounds one step of the map stands for."""
    is_bounded: ClassVar[bool] = True
    origin: ClassVar[int] = 0

    def size(self, root: Value) -> Value:
        return abs(root)

    def onto_disc(self, coefficients: Coefficients, size: Coefficient) -> list[Coefficient]:
        return list(coefficients) if size == 1 else [c * size**power for power, c in enumerate(coefficients)]

    def onto_left_half_plane(self, coefficients: Coefficients) -> list[Coefficient]:
        """(1 − s)ⁿ·p((1 + s)/(1 − s)). Its first coefficient is p(1), and its last ±p(−1)."""
        degree = len(coefficients) - 1

        def weight(power: int, of_s: int) -> int:
            return sum((-1) ** j * comb(degree - power, j) * comb(power, of_s - j) for j in range(of_s + 1))

        return [sum(c * weight(power, of_s) for power, c in enumerate(coefficients)) for of_s in range(degree + 1)]

    def mirrored(self, coefficients: Coefficients) -> list[Coefficient]:
        return list(coefficients[::-1])

    def radius_and_margin(self, size: flint.arb, gap: flint.arb) -> tuple[flint.arb, flint.arb]:
        if self.rounds == 1 or size.is_zero():
            return size, gap
        radius = size.root(self.rounds)
        return radius, gap / sum(radius**power for power in range(self.rounds))


@dataclass(frozen=True)
class MomentDisc(Disc):
    """For second moments, which change by the square of the radius.

    Their operator keeps matrices positive semidefinite, so by Krein and Rutman's theorem its radius is itself a root.
    """


@dataclass(frozen=True)
class HalfPlane:
    rounds: ClassVar[int] = 1
    is_bounded: ClassVar[bool] = False
    origin: ClassVar[int] = 1

    def size(self, root: Value) -> Value:
        return root.real

    def onto_disc(self, coefficients: Coefficients, size: Coefficient) -> list[Coefficient]:
        """With λ = size + (z − 1)/(z + 1). A root at size + 1 leaves the last coefficient 0."""
        in_s = _reflected(shifted(coefficients, size))
        return _reflected(Disc().onto_left_half_plane(in_s))

    def onto_left_half_plane(self, coefficients: Coefficients) -> list[Coefficient]:
        return shifted(coefficients, 1)

    def mirrored(self, coefficients: Coefficients) -> list[Coefficient]:
        return _reflected(shifted(coefficients, 2))

    def radius_and_margin(self, size: flint.arb, gap: flint.arb) -> tuple[flint.arb, flint.arb]:
        """A round is one unit of time."""
        return (-gap).exp(), -(-gap).expm1()


def shifted(coefficients: Coefficients, by: Coefficient) -> list[Coefficient]:
    """Those of p(s + by)."""
    highest_first = list(coefficients[::-1])
    found = []
    while highest_first:
        *highest_first, remainder = accumulate(highest_first, lambda total, c: total * by + c)
        found.append(remainder)
    return found


def _reflected(coefficients: Coefficients) -> list[Coefficient]:
    """Those of p(−s)."""
    return [-c if power % 2 else c for power, c in enumerate(coefficients)]
