"""The judgement of a claim, and what its names mean."""

from dataclasses import dataclass

import sympy as sp

from triadyn_core.display import Line, Shown
from triadyn_core.errors import unknown
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.closed_form.criterion import assumed_setting
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.equilibrium import short
from triadyn_symbolic.fixed_points.problem import describe
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.notation import line

EFFORT = 12_000_000


@dataclass(frozen=True)
class Mismatch:
    place: str
    """Such as "coefficient of λ⁴", or "entry (2, 5)", counting from 1."""
    claimed: sp.Expr
    derived: sp.Expr


@dataclass(frozen=True, repr=False)
class Verification(Shown):
    """The judgement of a claim. It is true only if the claim is proved.

    Attributes:
        holds: None if it could be neither proved nor refuted.
        message: The same in words.
        mismatches: The coefficients or entries that are wrong.
        counterexample: Values at which it fails.
        allowances: What a polynomial was allowed to differ by.

    >>> td.verify(td.Recurrence("x[t+1] = a*x[t]"), polynomial="2*z - 2*a").allowances
    ('the constant factor 2',)
    """

    holds: bool | None
    message: str
    mismatches: tuple[Mismatch, ...] = ()
    counterexample: dict[str, sp.Expr] | None = None
    allowances: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.holds is True

    def lines(self) -> list[Line]:
        lines = [line(self.message)]
        lines += [line(f"{m.place}: claimed ", m.claimed, ", derived ", m.derived) for m in self.mismatches]
        if self.counterexample:
            lines.append(line(f"Counterexample: {describe(self.counterexample)}"))
        return lines


def known_names(system: System, values: Values | None) -> set[str]:
    introduced = sp.Tuple(*system.bind(values).items()).free_symbols
    return {*system.parameters, *system.groups, *(symbol.name for symbol in introduced)}


def claim_setting(system: System, values: Values | None, symbols: set[sp.Symbol]) -> Setting:
    """A claim that speaks of `beta` is about equal momenta."""
    values = {s.name: s for s in symbols if s.name in system.groups} | dict(values or {})
    known = known_names(system, values) | set(system.variables)
    for name in sorted({symbol.name for symbol in symbols} - known):
        raise unknown("name in the claim:", name, sorted(known))
    return assumed_setting(system, system.bind(values))


def at_equilibrium(claim: sp.Expr, setting: Setting, local: Jacobian) -> sp.Expr:
    given = substitute(substitute(claim, setting.binding), local.equilibrium.point)
    return (
        given
        if given.is_rational_function() or local.equilibrium.is_implicit
        else short(given, setting.signs.given(local.guards))
    )
