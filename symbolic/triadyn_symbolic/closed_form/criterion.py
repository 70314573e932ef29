"""The stability criterion of a system as polynomials whose signs matter, before any simplification."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import sympy as sp

from triadyn_core.errors import InputError, LimitError
from triadyn_symbolic.algebra.hurwitz import hurwitz_minor
from triadyn_symbolic.algebra.ring import Polynomial
from triadyn_symbolic.algebra.stability_region import MomentDisc, StabilityRegion, shifted
from triadyn_symbolic.analysis.jacobian import ROOT, Characteristic, Jacobian
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.fixed_points.problem import split_assumption
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.notation import condition_source

_HIGHEST_DEGREE = 24


class Boundary(StrEnum):
    """What happens where a condition just fails.

    >>> [str(way) for way in td.conditions(td.Recurrence("x[t+1] = a*x[t]")).boundaries]
    ['fold', 'flip']
    """

    FOLD = "fold"
    """A root passes through +1, or for a flow through 0, in neither of the next two ways as far as is proved."""
    TRANSCRITICAL = "transcritical"
    """The same, where another equilibrium passes through this one."""
    PITCHFORK = "pitchfork"
    """The same, where two others meet this one."""
    FLIP = "flip"
    """A root passes through −1."""
    NEIMARK_SACKER = "Neimark–Sacker"
    """A complex pair passes through the circle."""
    HOPF = "Hopf"
    """In a flow, a complex pair passes through the imaginary axis."""
    MEAN_SQUARE = "mean square"
    """With noise, the second moments cease to shrink."""
    POSITIVE_ROOT = "root at +rate"
    NEGATIVE_ROOT = "root at −rate"
    COMPLEX_PAIR = "complex pair"
    """The first three ways again, where the circle is that of a rate and nothing bifurcates."""
    AUXILIARY = "auxiliary"
    """Never a boundary by itself: it picks the right one of the regions that the others enclose."""
    DOMAIN = "domain"
    """The dynamics or their equilibrium cease to exist."""
    CASES = "by cases"
    """Different equilibria exist at different values, and each has its own conditions."""
    UNDETERMINED = "undetermined"
    """No proof was found either way of whether the stable region reaches it."""


@dataclass(frozen=True)
class Positive:
    """The product of `parts` must be positive."""

    parts: tuple[Polynomial, ...]
    boundary: Boundary


class Factor:
    """One irreducible factor of the reduced characteristic polynomial."""

    def __init__(self, coefficients: list[Polynomial], region: StabilityRegion) -> None:
        self.leading = coefficients[-1]
        self.degree = len(coefficients) - 1
        self.half_plane = region.onto_left_half_plane(coefficients)
        self.is_of_a_map = region.is_bounded

    def _signed(self, polynomial: Polynomial, power: int, boundary: Boundary) -> Positive:
        return Positive((polynomial, self.leading) if power % 2 else (polynomial,), boundary)

    @cached_property
    def crossing(self) -> Polynomial:
        return hurwitz_minor(self.half_plane, self.degree - 1)

    @property
    def boundaries(self) -> list[Positive]:
        fold = self._signed(self.half_plane[0], 1, Boundary.FOLD)
        flips = [self._signed(self.half_plane[-1], 1, Boundary.FLIP)] if self.is_of_a_map else []
        pair = Boundary.NEIMARK_SACKER if self.is_of_a_map else Boundary.HOPF
        return [fold, *flips, self._signed(self.crossing, self.degree - 1, pair)]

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


class MomentFactor(Factor):
    """The radius of second moments is a root, so it is below 1 exactly when p(1 + s) has positive coefficients."""

    def __init__(self, coefficients: list[Polynomial], region: StabilityRegion) -> None:
        self.leading = coefficients[-1]
        self.degree = len(coefficients) - 1
        self.half_plane = shifted(coefficients, 1)

    @cached_property
    def crossing(self) -> Polynomial:
        return self.half_plane[0]

    @property
    def boundaries(self) -> list[Positive]:
        return [self._signed(self.crossing, 1, Boundary.MEAN_SQUARE)]

    @cached_property
    def completions(self) -> list[list[Positive]]:
        return [[self._signed(coefficient, 1, Boundary.AUXILIARY) for coefficient in self.half_plane[1:-1]]]


class Criterion:
    def __init__(self, reduced: Characteristic, region: StabilityRegion, equations: Iterable[sp.Expr] = ()) -> None:
        """The coefficients may be in unknowns that solve `equations`."""
        self.reduced = reduced
        self.ring = reduced.ring
        self.region = region
        self.equations = tuple(sp.Eq(equation, 0, evaluate=False) for equation in equations)

    @staticmethod
    def of(local: Jacobian) -> "Criterion":
        return Criterion(local.reduced, local.step_map.region, local.equilibrium.branch.equations)

    @cached_property
    def factors(self) -> list[Factor]:
        parts = (self.ring.coefficients(factor, ROOT) for factor, _ in self.reduced.polynomial.factor()[1])
        kind = MomentFactor if isinstance(self.region, MomentDisc) else Factor
        return [kind(coefficients, self.region) for coefficients in parts if len(coefficients) > 1]

    def check_length(self, terms: int) -> None:
        whole = self.reduced.polynomial
        if len(whole) > 4 * terms and any(len(part) > 4 * terms for part, _ in whole.factor_squarefree()[1]):
            raise LimitError
        if any(factor.degree > _HIGHEST_DEGREE or len(factor.crossing) > terms for factor in self.factors):
            raise LimitError


def assumed_setting(system: System, binding: Binding) -> Setting:
    """A closed form rests on the assumptions, so values that break one are refused."""
    if sp.And(*split_assumption(system, binding)[1]) is sp.false:
        raise InputError(
            f"These values break the assumption {condition_source(system.assumption)}. Change one or the other."
        )
    return Setting(system, binding)
