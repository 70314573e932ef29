"""The exact verdict at one point of parameter space."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import singledispatch
from typing import Any

import mpmath
import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.constants import as_float, as_mpf, sign
from triadyn_symbolic.algebra.ring import tidy, vanishes
from triadyn_symbolic.algebra.roots import Reach, Spectrum, largest_block_on_circle
from triadyn_symbolic.analysis.equilibrium import chosen_equilibrium
from triadyn_symbolic.analysis.linearisation import Characteristic, Linearisation, linearise
from triadyn_symbolic.analysis.neutral import neutral_roots
from triadyn_symbolic.display import Tabular
from triadyn_symbolic.errors import InputError, shorten
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.system import Binding, Values
from triadyn_symbolic.typed.building import substitute

_MOST_DIGITS = 100_000


class Verdict(IntEnum):
    """What the roots say, once those that belong to a set of equilibria are removed."""

    STABLE = 0
    """Radius < 1: training converges, locally if it is nonlinear."""
    UNSTABLE = 1
    """Radius > 1."""
    MARGINAL = 2
    """Linear dynamics with radius exactly 1."""
    INCONCLUSIVE = 3
    """Nonlinear dynamics with radius exactly 1, or a matrix game with radius within its rounding error of 1."""
    UNDEFINED = 4
    """In maps only: the dynamics or their equilibrium do not exist in this cell."""

    def __str__(self) -> str:
        return self.name.lower()

    @staticmethod
    def of(reach: Reach, is_linear: bool) -> "Verdict":
        if reach is Reach.ON_CIRCLE:
            return Verdict.MARGINAL if is_linear else Verdict.INCONCLUSIVE
        return Verdict.STABLE if reach is Reach.INSIDE else Verdict.UNSTABLE


class Nash(StrEnum):
    """Whether the point is a local Nash equilibrium, as far as each player's own second derivatives tell."""

    STRICT = "strict"
    WEAK = "weak"
    NO = "no"


@dataclass(frozen=True, repr=False)
class Stability(Tabular):
    verdict: Verdict
    radius: Any
    """The largest modulus among `roots`: a float, or an mpmath number if digits were asked for."""
    margin: Any
    """1 − radius, accurate even where the radius rounds to 1."""
    growth: int | None
    """For a marginal verdict, d such that the iterates grow like t^d."""
    neutral_roots: int
    roots: tuple[complex, ...]
    """Without the neutral ones, largest first."""
    nash: Nash | None
    """None for a recurrence, which has no losses."""
    equilibrium: dict[str, Any]
    values: dict[str, sp.Expr]
    digits: int | None = None
    error: float | None = None
    """A bound on the radius's rounding error, if it comes from the full spectrum of a matrix game."""

    def facts(self) -> dict[str, str]:
        """The result in words, for any display."""
        verdict = str(self.verdict)
        if self.growth is not None:
            verdict += f": iterates grow like t^{self.growth}" if self.growth else ": iterates stay bounded"
        elif self.verdict is Verdict.INCONCLUSIVE:
            verdict += ": the radius does not decide it; simulate"
        facts = {
            "verdict": verdict,
            "radius": mpmath.nstr(mpmath.mpmathify(self.radius), self.digits or 15),
            "margin": mpmath.nstr(mpmath.mpmathify(self.margin), self.digits or 15),
            "neutral roots": str(self.neutral_roots),
            "equilibrium": ", ".join(f"{name}={shorten(value, 60)}" for name, value in self.equilibrium.items()),
        }
        if self.error:
            facts |= {name: f"{facts[name]} ± {self.error:.1g}" for name in ("radius", "margin")}
        return facts | ({"local Nash": str(self.nash)} if self.nash else {})

    def table(self) -> list[tuple[str, str]]:
        return [("", ""), *self.facts().items()]


@singledispatch
def stability(system: Any, values: Values | None = None, *, digits: int | None = None) -> Stability:
    """The exact verdict at `values`.

    The radius and the margin are floats, or mpmath numbers right to `digits` digits.
    """
    if digits is not None and not (isinstance(digits, int) and 1 <= digits <= _MOST_DIGITS):
        raise InputError(f"digits must be a whole number from 1 to {_MOST_DIGITS:,}, not {digits!r}.")
    generic, neutral = linearise(system), neutral_roots(system)
    binding = system.bind(values, needed=generic.parameters)
    local = generic.given(binding)
    bits = max(64, int((digits or 0) * 3.33) + 16)
    with limits.deadline(
        "These values take too long to decide exactly. Use simpler ones, or fewer digits.", 30 + bits / 1e3
    ):
        spectrum = spectrum_of(local, neutral)
        verdict = Verdict.of(spectrum.reach, system.step_map.is_linear)
        radius, margin = spectrum.radius_and_margin(bits)
        growth = None
        if verdict is Verdict.MARGINAL:
            growth = largest_block_on_circle(local.matrix, _constants(local.characteristic)) - 1
        roots = spectrum.roots()
    return Stability(
        verdict,
        as_mpf(radius) if digits else as_float(radius),
        as_mpf(margin) if digits else as_float(margin),
        growth,
        neutral,
        tuple(sorted(roots, key=lambda root: (-abs(root), -root.imag))),
        _nash(system, binding) if isinstance(system, Dynamics) else None,
        {variable.name: substitute(value, binding) for variable, value in chosen_equilibrium(system).items()},
        {symbol.name: binding[symbol] for symbol in sorted(binding, key=str) if symbol.name in system.parameters},
        digits,
    )


def spectrum_of(local: Linearisation, neutral: int) -> Spectrum:
    """The roots that decide the verdict, once every parameter has its value."""
    return Spectrum(_constants(local.characteristic.without_ones(neutral)))


def _constants(characteristic: Characteristic) -> list[sp.Expr]:
    return [characteristic.ring.expression(coefficient) for coefficient in characteristic.coefficients]


def _nash(dynamics: Dynamics, binding: Binding) -> Nash | None:
    point = {variable: substitute(value, binding) for variable, value in chosen_equilibrium(dynamics).items()} | binding
    found = Nash.STRICT
    for player, own in dynamics.game.variables.items():
        gradient = dynamics.game.gradients[player]
        hessian = sp.Matrix([[tidy(substitute(derivative(entry, v), point)) for v in own] for entry in gradient])
        if not all(vanishes(substitute(entry, point)) for entry in gradient):
            return Nash.NO
        if hessian.free_symbols:
            return None
        # A symmetric matrix has no negative eigenvalue exactly when det(λ + H) has no negative coefficient.
        signs = [sign(coefficient) for coefficient in (-hessian).charpoly().all_coeffs()]
        if min(signs) < 0:
            return Nash.NO
        if signs[-1] == 0:
            found = Nash.WEAK
    return found
