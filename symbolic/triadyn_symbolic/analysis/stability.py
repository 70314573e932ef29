"""The exact verdict at one point of parameter space."""

from dataclasses import dataclass
from typing import Any

import mpmath
import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Tabular
from triadyn_core.errors import EquilibriumError, NoneFoundError, UndefinedError, shorten
from triadyn_core.vocabulary import Nash, Verdict
from triadyn_symbolic.algebra.roots import RootLocation, largest_block_on_boundary
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, at_values, is_linear
from triadyn_symbolic.analysis.optimality import Optimality
from triadyn_symbolic.analysis.spectrum import constants_of, spectrum_of
from triadyn_symbolic.expressions.constants import approximate, as_float, as_mpf, precision
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.fixed_points.search import all_equilibria
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System


def verdict_of(reach: RootLocation, is_linear: bool) -> Verdict:
    if reach is RootLocation.ON_BOUNDARY:
        return Verdict.MARGINAL if is_linear else Verdict.INCONCLUSIVE
    return Verdict.STABLE if reach is RootLocation.INSIDE else Verdict.UNSTABLE


@dataclass(frozen=True, repr=False)
class Stability(Tabular):
    """The verdict at one point of parameter space. It prints as a table.

    Attributes:
        verdict: What the roots say.
        radius: The largest modulus among `roots`: a float, or an mpmath number if `digits` were asked for.
        margin: 1 − radius, accurate even where the radius rounds to 1.
        growth: For a marginal verdict, d such that the iterates grow like t^d.
        neutral_roots: How many roots at 1 belong to a set of equilibria.
        roots: The others, largest first.
        nash: Whether the point is a local Nash equilibrium; None for a recurrence, which has no losses.
        equilibrium: The point that was judged: exact, or certified to any number of digits. `float` takes either.
        values: Those of the parameters.
        error: A bound on the radius's error, if that comes from a dense matrix or could not be parted from 1.
        abscissa: For a flow, the largest real part among `roots`. Its radius is e to that power.
        sense: What the roots and the radius are of, where that needs saying, as with noise or a schedule.
        minimax: In a zero-sum game of two, whether the point is a strict local minimax, in which the minimiser leads.
        residual: In a game of functions, the largest entry of any player's gradient at the point.

    >>> td.stability(td.Recurrence("x[t+1] = 2*x[t] - x[t-1]")).neutral_roots
    1
    """

    result_kind = "stability"
    verdict: Verdict
    radius: float | mpmath.mpf
    margin: float | mpmath.mpf
    growth: int | None
    neutral_roots: int
    roots: tuple[complex, ...]
    nash: Nash | None
    equilibrium: dict[str, sp.Expr | list[float]]
    values: dict[str, sp.Expr]
    digits: int | None = None
    error: float | None = None
    abscissa: float | None = None
    sense: str = ""
    minimax: bool | None = None
    residual: float | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """mpmath would round its numbers to the global precision on the way back."""
        exact = {name: value._mpf_ for name, value in vars(self).items() if isinstance(value, mpmath.mpf)}
        return _restored, (vars(self) | dict.fromkeys(exact), exact)

    def facts(self) -> dict[str, str]:
        """The result in words, for any display."""
        verdict = str(self.verdict)
        if self.growth is not None:
            verdict += f": iterates grow like t^{self.growth}" if self.growth else ": iterates stay bounded"
        elif self.verdict is Verdict.INCONCLUSIVE and self.residual is not None:
            verdict += "" if self.sense else ": the radius cannot be parted from 1; simulate"
        elif self.verdict is Verdict.INCONCLUSIVE and self.error:
            verdict += ": the radius cannot be parted from 1; see normal_form, or simulate"
        elif self.verdict is Verdict.INCONCLUSIVE:
            verdict += (
                f": the radius does not decide it; {'simulate' if 'moments' in self.sense else 'see normal_form'}"
            )
        facts = {
            "verdict": verdict,
            **({} if self.abscissa is None else {"abscissa": f"{self.abscissa:.15g}"}),
            "radius": mpmath.nstr(mpmath.mpmathify(self.radius), self.digits or 15),
            "margin": mpmath.nstr(mpmath.mpmathify(self.margin), self.digits or 15),
            "neutral roots": str(self.neutral_roots),
            "equilibrium": ", ".join(f"{name}={coordinate_text(value)}" for name, value in self.equilibrium.items()),
        }
        if self.sense:
            facts["about"] = self.sense
        if self.error:
            facts |= {name: f"{facts[name]} ± {self.error:.1g}" for name in ("radius", "margin")}
        further = {
            "residual": None if self.residual is None else f"{self.residual:.2g}",
            "local Nash": None if self.nash is None else str(self.nash),
            "strict local minimax": None if self.minimax is None else "yes" if self.minimax else "no",
        }
        return facts | {name: fact for name, fact in further.items() if fact}

    def table(self) -> list[tuple[str, str]]:
        return [("", ""), *self.facts().items()]


def _restored(fields: dict[str, Any], exact: dict[str, Any]) -> Stability:
    return Stability(**fields | {name: mpmath.mp.make_mpf(parts) for name, parts in exact.items()})


def coordinate_text(value: object) -> str:
    """A short formula as it is, with its decimal where that helps, and a long one as a decimal alone."""
    if not isinstance(value, sp.Expr) or not value.is_number:
        return shorten(value, 60)
    is_within_floats = value == 0 or 1e-300 < abs(approximate(value)) < 1e300
    decimal = f"{approximate(value):.12g}" if is_within_floats else str(value.evalf(12))
    if value.has(Enclosed) or len(str(value)) > 30:
        return f"{decimal}…"
    return str(value) if value.is_Rational and value.q < 100 else f"{value} ≈ {decimal}"


def sense_of(system: System) -> str:
    period = len(system.drivers.phases)
    over = f" over a period of {period} rounds" if period > 1 else ""
    if system.noise:
        return f"the second moments of the linearisation{over}; the radius is that of a round's root mean square"
    return over and f"the map{over}; the radius is that of one round"


def stability_of(system: System, binding: Binding, local: Jacobian, digits: int | None = None) -> Stability:
    region = local.step_map.region
    bits = max(64, int((digits or 0) * 3.33) + 16)
    with limits.deadline(
        "These values take too long to decide exactly. Use simpler ones, or fewer digits.", 30 + bits / 1e3
    ):
        spectrum = spectrum_of(local)
        verdict = verdict_of(spectrum.location, is_linear(system, binding) and not spectrum.error)
        size, gap = spectrum.size_and_gap(bits)
        with precision(bits + 64):
            radius, margin = region.radius_and_margin(size, gap)
        growth = None
        if verdict is Verdict.MARGINAL and not system.noise:
            growth = largest_block_on_boundary(local.matrix, constants_of(local.characteristic), region) - 1
        roots = spectrum.roots()
    optimality = Optimality.of(system, binding, local.equilibrium.point)
    return Stability(
        verdict,
        as_mpf(radius) if digits else as_float(radius),
        as_mpf(margin) if digits else as_float(margin),
        growth,
        local.neutral_roots,
        tuple(roots),
        optimality.nash if optimality else None,
        {variable.name: value for variable, value in local.equilibrium.point.items()},
        {symbol.name: binding[symbol] for symbol in sorted(binding, key=str) if symbol.name in system.parameters},
        digits,
        spectrum.error or None,
        None if region.is_bounded else -as_float(gap) + 0.0,
        sense_of(system),
        optimality.minimax if optimality else None,
    )


def is_stable(system: System, binding: Binding, must_prove: bool = False) -> bool:
    """False too where there is no equilibrium, or the dynamics are undefined. Of several cycles, one is enough."""
    try:
        if system.images and system.equilibrium is None and system.guess is None:
            return _has_a_stable_orbit(Setting(system, binding))
        return spectrum_of(at_values(system, binding)).location is RootLocation.INSIDE
    except UndefinedError as error:
        if must_prove and isinstance(error, NoneFoundError):
            raise
        return False


def _has_a_stable_orbit(setting: Setting) -> bool:
    found = all_equilibria(setting.problem)
    if any(spectrum_of(setting.at(orbit)).location is RootLocation.INSIDE for orbit in found.smooth):
        return True
    if not found.is_complete:
        raise EquilibriumError("The cycles could not all be listed with a proof. Assume bounds on the variables.")
    return False
