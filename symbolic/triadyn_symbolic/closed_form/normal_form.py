"""What decides stability where the linearisation cannot: the leading term on the centre manifold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import flint
import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Line, Tabular
from triadyn_core.errors import EquilibriumError, InputError
from triadyn_core.vocabulary import Verdict
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ring, tidy
from triadyn_symbolic.algebra.stability_region import Coefficient
from triadyn_symbolic.analysis.jacobian import ROOT, Characteristic, Jacobian
from triadyn_symbolic.analysis.linearise import Setting, is_linear, linearise
from triadyn_symbolic.analysis.stability import coordinate_text, stability_of
from triadyn_symbolic.closed_form.conditions import conditions_within
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion, assumed_setting
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.closed_form.region import region_of
from triadyn_symbolic.closed_form.surfaces import surfaces_of
from triadyn_symbolic.expressions.constants import as_mpf, precision, sign
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.fixed_points.problem import describe
from triadyn_symbolic.model.parameters import Binding, Values, with_values
from triadyn_symbolic.model.system import System, check_whole_step
from triadyn_symbolic.perturbation.centre_manifold import Bifurcation, CentreManifold
from triadyn_symbolic.perturbation.quadratic_field import BALLS, EXACT, QuadraticField, Reals
from triadyn_symbolic.perturbation.taylor import Taylor
from triadyn_symbolic.typed.notation import line, text

_BITS = 1100
_DIGITS = 30
_EFFORT = 2_000_000
_TOO_SLOW = "The normal form takes too long with this many symbols. Give numbers to some of them."
_NOT_CROSSINGS = (Boundary.AUXILIARY, Boundary.DOMAIN, Boundary.CASES)


class Criticality(StrEnum):
    SUPERCRITICAL = "supercritical"
    SUBCRITICAL = "subcritical"
    DEGENERATE = "degenerate"
    RESONANT = "resonant"


@dataclass(frozen=True, repr=False)
class NormalForm(Tabular):
    """The bifurcation at an equilibrium with roots on the boundary of the stability region.

    Attributes:
        kind: "fold", "transcritical", "pitchfork", "cubic", "flip", "neimark-sacker" or, in a flow, "hopf". None if
            several meet, which `note` then names.
        criticality: "supercritical" for a negative cubic coefficient and "subcritical" for a positive one;
            "degenerate" or "resonant" where it does not decide. None for a quadratic term, and where the sign depends
            on the parameters.
        coefficient: The c of |u| ← |u|·(1 + c·|u|²), or for a fold or a transcritical point the a of u ← u + a·u².
            The eigenvector has length 1, and its first entry that is not 0 is positive.
        verdict: That of the point itself, which attracts like t^(−1/2) if it is supercritical. None if it depends on
            the parameters.
        angle: By how much a complex pair turns in a round.
        where: What parameters without a value must meet for all this to hold.
        values: Those of the others.
        equilibrium: The point.
        is_exact: False where some number has no formula. A quantity that 300 digits cannot tell from 0 is then taken
            to be 0, and the coefficient is a decimal.
        note: Why there is no verdict, if there is none.

    >>> found = td.normal_form(td.Recurrence("x[t+1] = r*x[t]*(1 - x[t-1])", assume="x > 0"), {"r": 2})
    >>> str(found.kind), found.angle, found.coefficient
    ('neimark-sacker', pi/3, -1)
    """

    kind: Bifurcation | None
    criticality: Criticality | None
    coefficient: sp.Expr | None = None
    verdict: Verdict | None = Verdict.INCONCLUSIVE
    angle: sp.Expr | None = None
    where: sp.Basic = sp.true
    note: str = ""
    values: dict[str, sp.Expr] | None = None
    equilibrium: dict[str, sp.Expr] | None = None
    is_exact: bool = True

    def table(self) -> list[tuple[str, str]]:
        def shown(value: sp.Expr) -> str:
            return coordinate_text(value) if value.is_number and not value.is_Float else text(value)

        rows = {
            "kind": self.kind,
            "criticality": self.criticality,
            "coefficient": None if self.coefficient is None else shown(self.coefficient),
            "angle": None if self.angle is None else shown(self.angle),
            "verdict": "stable where the coefficient is negative" if self.verdict is None else self.verdict,
            "values": ", ".join(f"{name}={shown(value)}" for name, value in (self.values or {}).items()) or None,
            "equilibrium": ", ".join(f"{name}={shown(value)}" for name, value in (self.equilibrium or {}).items()),
        }
        return [("", ""), *((name, str(value)) for name, value in rows.items() if value is not None)]

    def notes(self) -> list[Line]:
        lines = [line(self.note)] if self.note else []
        lines += [] if self.where is sp.true else [line("This holds where ", self.where, ".")]
        return lines + ([] if self.is_exact else [line("What 300 digits cannot tell from 0 was taken to be 0.")])


def normal_form(system: System, values: Values | None = None) -> NormalForm:
    """The kind of bifurcation where the radius is exactly 1, and whether the point itself attracts there.

    The updates are reduced to the centre manifold, up to the third order. For a cycle they are a whole period's.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: They must put a root on the boundary, as the ends of a `stable_set` do. Parameters may stay free along
            a boundary, as with `{"eta": "2/k"}`. If the free ones have just one boundary, that is taken.

    Returns:
        The kind, the coefficient and the verdict.

    >>> found = td.normal_form(td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])", assume="x > 0"), {"r": 3})
    >>> str(found.kind), str(found.criticality), found.coefficient, str(found.verdict)
    ('flip', 'supercritical', -9, 'stable')
    """
    check_whole_step(system)
    if system.noise:
        raise InputError("A normal form is about dynamics without noise. Leave the noise out, or simulate.")
    binding = system.bind(values)
    with limits.deadline(_TOO_SLOW, 2 * limits.ALGEBRA_SECONDS):
        if (found := _on_boundary(system, binding)) is not None:
            return found
        surfaces = _boundaries(system, binding)
        if len(surfaces) == 1 and (found := _on_boundary(system, with_values(binding, surfaces[0]))) is not None:
            return found
    choices = " or ".join(map(describe, surfaces)) or "those at the ends of a stable_set"
    raise InputError(
        f"No root is on the boundary here, so the linearisation decides. Give values that put one there: {choices}."
    )


def _boundaries(system: System, binding: Binding) -> list[Binding]:
    with suppress(InputError):
        found = conditions_within(assumed_setting(system, binding))
        crossings = (r for r, way in zip(found.inequalities, found.boundaries) if way not in _NOT_CROSSINGS)
        return [surface for relation in crossings for surface in surfaces_of(relation, found.assumption)]
    return []


def _on_boundary(system: System, binding: Binding) -> NormalForm | None:
    local = linearise(system, binding)
    point = local.equilibrium.point
    if local.equilibrium.is_implicit:
        raise EquilibriumError(
            "The equilibrium has no closed form. Give every parameter a value that puts a root on the boundary."
        )
    setting = Setting(system, binding)
    constants = sp.Tuple(*point.values(), *binding.values())
    free = {s for symbol in system.step_map.parameters for s in binding.get(symbol, symbol).free_symbols}
    is_exact = bool(free or constants.free_symbols) or not _needs_balls(constants)
    with precision(_BITS):
        found = _Analysis(setting, local, EXACT if is_exact else BALLS).normal_form()
    if found is None:
        return None
    if not local.parameters:
        linear_verdict = stability_of(system, binding, local).verdict
        found = found if linear_verdict is Verdict.INCONCLUSIVE else replace(found, verdict=linear_verdict)
    values = {symbol.name: value for symbol, value in binding.items() if symbol.name in system.parameters}
    return replace(found, values=values, equilibrium={v.name: x for v, x in point.items()}, is_exact=is_exact)


def _needs_balls(constants: sp.Basic) -> bool:
    higher_roots = (power for power in constants.atoms(sp.Pow) if not (2 * power.exp).is_integer)
    return bool(constants.has(Enclosed, sp.CRootOf) or any(True for _ in higher_roots))


class _Analysis:
    def __init__(self, setting: Setting, local: Jacobian, reals: Reals) -> None:
        self.setting = setting
        self.local = local
        self.reals = reals
        self.region = local.step_map.region
        self.prover = Prover(setting.assumption, _EFFORT, _EFFORT // 6)
        self.others = [reals.of(local.reduced.ring.quotient(ratio)) for ratio in local.reduced.monic]
        """The polynomial of the roots that have not been found on the boundary."""

    def normal_form(self) -> NormalForm | None:
        ones = self._removed([-1, 1])
        flips = self._removed([1, 1]) if self.region.is_bounded else 0
        pairs = self._mirrored_part()
        counts = {f"at {1 - self.region.origin}": ones, "at −1": flips, "in complex pairs": len(pairs) - 1}
        if not any(counts.values()) or not self._is_on_boundary(pairs):
            return None
        if self.local.neutral:
            return NormalForm(
                None, Criticality.DEGENERATE, note="It lies in a set of equilibria, along which it may drift."
            )
        if ones + flips + len(pairs) // 2 > 1:
            is_resonance = sum(counts.values()) == 2 and 2 in (ones, flips)
            listed = " and ".join(f"{count} {where}" for where, count in counts.items() if count)
            note = f"Several roots are on the boundary: {listed}."
            return NormalForm(None, Criticality.RESONANT if is_resonance else Criticality.DEGENERATE, note=note)
        if ones or flips:
            return self._of_real_root(1 if ones else -1)
        self._removed(pairs)
        return self._of_pair(QuadraticField(self.reals, -pairs[1], pairs[0]))

    def _remainder(
        self, dividend: Sequence[Coefficient], divisor: Sequence[Coefficient]
    ) -> tuple[list[Coefficient], list[Coefficient]]:
        """The quotient by a monic divisor, and the remainder without its leading zeros."""
        rest = list(dividend)
        quotient: list[Coefficient] = []
        while len(rest) >= len(divisor):
            quotient.insert(0, lead := rest.pop())
            first = len(rest) - len(divisor) + 1
            rest[first:] = [self.reals.cleaned(c - lead * part) for c, part in zip(rest[first:], divisor)]
        while rest and rest[-1] == 0:
            rest.pop()
        return quotient, rest

    def _removed(self, factor: Sequence[Coefficient]) -> int:
        """Divides it out of `others` as often as it goes."""
        count = 0
        while not (divided := self._remainder(self.others, factor))[1]:
            self.others = divided[0]
            count += 1
        return count

    def _mirrored_part(self) -> list[Coefficient]:
        """The monic factor whose roots are on the boundary, or are each other's mirror images in it."""
        common = self.others
        rest = self._remainder(list(map(self.reals.cleaned, self.region.mirrored(common))), common)[1]
        while rest:
            monic = [self.reals.cleaned(c / rest[-1]) for c in rest]
            common, rest = monic, self._remainder(common, monic)[1]
        return common

    def _is_on_boundary(self, pairs: list[Coefficient]) -> bool:
        """False for one pair of real roots that mirror each other."""
        return len(pairs) != 3 or self._sign(4 * pairs[0] - pairs[1] ** 2, []) != -1

    def _sign(self, value: Coefficient, facts: list[sp.Basic]) -> int | None:
        if isinstance(value, flint.arb):
            return int(value > 0) - int(value < 0)
        if value.is_number:
            return sign(value)
        claims = {1: sp.Le, -1: sp.Ge}
        return next(
            (s for s, fails in claims.items() if self.prover.refutes([*facts, fails(value, 0, evaluate=False)])), None
        )

    def _manifold(self, field: QuadraticField, root: int | None) -> CentreManifold:
        setting = self.setting
        taylor = Taylor(
            setting.system, setting.binding, self.local.equilibrium.point, setting.signs.given(self.local.guards), field
        )
        return CentreManifold(taylor, field.root if root is None else field(root))

    def _of_real_root(self, root: int) -> NormalForm:
        manifold = self._manifold(QuadraticField(self.reals), root)
        kind = manifold.at_one() if root == 1 else Bifurcation.FLIP
        if kind in (Bifurcation.FOLD, Bifurcation.TRANSCRITICAL):
            coefficient = _shown(manifold.quadratic.real) / sp.sqrt(_shown(manifold.squared_length))
            where = self._where([sp.Ne(coefficient.as_numer_denom()[0], 0)])
            return NormalForm(kind, None, coefficient, Verdict.UNSTABLE, where=sp.And(*where))
        return self._by_sign(kind, manifold.cubic, [])

    def _of_pair(self, field: QuadraticField) -> NormalForm:
        kind = Bifurcation.NEIMARK_SACKER if self.region.is_bounded else Bifurcation.HOPF
        trace = _shown(field.trace)
        if not self.region.is_bounded:
            squared = _shown(field.norm - 1)
            return replace(
                self._by_sign(kind, self._manifold(field, None).first_lyapunov, [squared > 0]), angle=sp.sqrt(squared)
            )
        angle = sp.acos(trace / 2)
        for order, resonant in ((3, -1), (4, 0)):
            if self.reals.cleaned(field.trace - resonant) == 0:
                note = f"This is a 1:{order} resonance, where the usual coefficient does not decide. Simulate it."
                return NormalForm(kind, Criticality.RESONANT, angle=angle, note=note)
        needs = [trace < 2, trace > -2, sp.Ne(trace, 0), sp.Ne(trace, -1)]
        return replace(self._by_sign(kind, self._manifold(field, None).first_lyapunov, needs), angle=angle)

    def _where(self, needs: list[sp.Basic]) -> list[sp.Basic]:
        """With the conditions for the point to exist and for the other roots to be inside, less what is assumed."""
        needs = [*map(guard_relation, self.local.guards), *needs]
        if self.reals is EXACT and self.local.parameters and len(self.others) > 1:
            polynomial = sum(c * ROOT**power for power, c in enumerate(self.others))
            ring = Ring([ROOT, polynomial])
            criterion = Criterion(Characteristic(ring, ring.ratio(polynomial).numerator), self.region)
            needs += region_of(
                criterion, self.prover, (), set(map(str, self.local.parameters)), facts=needs
            ).inequalities
        for need in needs[::-1]:
            if need is sp.true or self.prover.refutes([sp.Not(need), *(other for other in needs if other is not need)]):
                needs.remove(need)
        return [_factored(need) if need.is_Relational else need for need in needs]

    def _by_sign(self, kind: Bifurcation, coefficient: Coefficient, needs: list[sp.Basic]) -> NormalForm:
        where = self._where(needs)
        found = NormalForm(kind, None, _shown(coefficient), None, where=sp.And(*where))
        if found.where is sp.false:
            return replace(
                found, verdict=Verdict.UNSTABLE, where=sp.true, note="Another root is never inside the boundary."
            )
        match self._sign(coefficient, where):
            case 0:
                is_flat = is_linear(self.setting.system, self.setting.binding)
                note = (
                    "The dynamics are linear."
                    if is_flat
                    else "The cubic term vanishes, so higher ones decide. Simulate it."
                )
                verdict = Verdict.MARGINAL if is_flat else Verdict.INCONCLUSIVE
                return replace(found, criticality=Criticality.DEGENERATE, verdict=verdict, note=note)
            case -1:
                return replace(found, criticality=Criticality.SUPERCRITICAL, verdict=Verdict.STABLE)
            case 1:
                return replace(found, criticality=Criticality.SUBCRITICAL, verdict=Verdict.UNSTABLE)
        return found


def _factored(relation: sp.Rel) -> sp.Basic:
    guard = Guard.of(relation)
    whole = sp.factor(guard.expression)
    return guard_relation(guard._replace(expression=sp.numer(whole) if guard.needs == "nonzero" else whole))


def _shown(value: Coefficient) -> sp.Expr:
    if isinstance(value, flint.arb):
        return sp.Float(as_mpf(value), _DIGITS) if not value.is_zero() else sp.S.Zero
    return sp.factor(value) if value.free_symbols else tidy(value)
