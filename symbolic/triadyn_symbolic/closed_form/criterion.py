"""The stability criterion of a system as polynomials whose signs matter, before any simplification."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import sympy as sp

from triadyn_symbolic.algebra.hurwitz import half_plane_coefficients, hurwitz_minor
from triadyn_symbolic.algebra.ring import Polynomial
from triadyn_symbolic.analysis.equilibrium import chosen_equilibrium
from triadyn_symbolic.analysis.linearisation import ROOT, linearise
from triadyn_symbolic.analysis.neutral import neutral_roots
from triadyn_symbolic.errors import InputError
from triadyn_symbolic.model.system import Binding, System


class Boundary(StrEnum):
    """What happens where a condition just fails."""

    FOLD = "fold"
    """A root passes through +1."""
    FLIP = "flip"
    """A root passes through −1."""
    NEIMARK_SACKER = "Neimark–Sacker"
    """A complex pair passes through the circle."""
    AUXILIARY = "auxiliary"
    """Never a boundary by itself: it picks the right one of the regions that the others enclose."""
    DOMAIN = "domain"
    """The dynamics or their equilibrium cease to exist."""


@dataclass(frozen=True)
class Positive:
    """The product of `parts` must be positive."""

    parts: tuple[Polynomial, ...]
    boundary: Boundary


class Factor:
    """One irreducible factor of the reduced characteristic polynomial."""

    def __init__(self, coefficients: list[Polynomial]) -> None:
        self.leading, self.degree = coefficients[-1], len(coefficients) - 1
        self.half_plane = half_plane_coefficients(coefficients)

    def _signed(self, polynomial: Polynomial, power: int, boundary: Boundary) -> Positive:
        return Positive((polynomial, self.leading) if power % 2 else (polynomial,), boundary)

    @cached_property
    def crossing(self) -> Polynomial:
        return hurwitz_minor(self.half_plane, self.degree - 1)

    @property
    def boundaries(self) -> list[Positive]:
        ends = [self._signed(self.half_plane[0], 1, Boundary.FOLD), self._signed(self.half_plane[-1], 1, Boundary.FLIP)]
        return [*ends, self._signed(self.crossing, self.degree - 1, Boundary.NEIMARK_SACKER)]

    @cached_property
    def completions(self) -> list[list[Positive]]:
        """With `boundaries`, any one of these lists is sufficient. All of them are necessary."""
        found = []
        for coefficients in (self.half_plane, self.half_plane[::-1]):
            sizes = range(self.degree - 3, 0, -2)
            minors = [self._signed(hurwitz_minor(coefficients, size), size, Boundary.AUXILIARY) for size in sizes]
            for first in (1, 2):
                found.append([*minors, *(self._signed(c, 1, Boundary.AUXILIARY) for c in coefficients[first:-1:2])])
        return found


class Criterion:
    def __init__(self, system: System, binding: Binding) -> None:
        self.linearisation = linearise(system).given(binding)
        self.neutral = neutral_roots(system)
        self.reduced = self.linearisation.characteristic.without_ones(self.neutral)
        self.ring = self.reduced.ring
        self.assumption = assumption_of(system, binding)

    @cached_property
    def factors(self) -> list[Factor]:
        parts = (self.ring.coefficients(factor, ROOT) for factor, _ in self.reduced.polynomial.factor()[1])
        return [Factor(coefficients) for coefficients in parts if len(coefficients) > 1]

    def domain(self) -> list[sp.Basic]:
        return [guard.relation for guard in self.linearisation.guards]


def assumption_of(system: System, binding: Binding) -> sp.Basic:
    """The assumptions in terms of the parameters that are still free."""
    try:
        assumption = system.assumption.xreplace(chosen_equilibrium(system)).xreplace(binding)
    except TypeError:  # SymPy cannot compare a value that is infinite or not real.
        assumption = sp.false
    if assumption is sp.false:
        raise InputError(f"These values break the assumption {system.assumption}. Change one or the other.")
    return assumption
