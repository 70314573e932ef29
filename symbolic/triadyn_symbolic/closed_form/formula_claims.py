"""Checks a claimed matrix or polynomial against the derived one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_symbolic.algebra.guards import is_real
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ratio, Ring, tidy, vanishes
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, at_values, linearise
from triadyn_symbolic.closed_form.counterexamples import counterexample
from triadyn_symbolic.closed_form.verification import (
    EFFORT,
    Mismatch,
    Verification,
    at_equilibrium,
    claim_setting,
    known_names,
)
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.parameters import Binding, Values, with_values
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.notation import text, text_name
from triadyn_symbolic.typed.reader import read, read_matrix

_ROOT_NAMES = ("lambda", "z", "L", "mu", "x", "s", "t", "lam", "r")


def _refuted(setting: Setting, local: Jacobian, message: str, mismatches: Sequence[Mismatch]) -> Verification:
    gaps = [mismatch.claimed - mismatch.derived for mismatch in mismatches]
    symbols = sp.Tuple(*gaps, setting.assumption).free_symbols.difference(setting.problem.variables) | local.parameters

    def differs(point: Binding) -> bool:
        if local.equilibrium.is_implicit:
            point = point | at_values(setting.system, with_values(setting.binding, point)).equilibrium.point
        local.given(point)
        return any(is_real(gap := substitute(difference, point)) and not vanishes(gap) for difference in gaps)

    example = counterexample(symbols, setting.assumption, differs)
    if example is None:
        differ = sp.Or(*(sp.Ne(gap, 0, evaluate=False) for gap in gaps))
        prover = Prover(setting.assumption, EFFORT // 3, EFFORT // 3)
        equations = (sp.Eq(equation, 0, evaluate=False) for equation in local.equilibrium.branch.equations)
        answer, hint = prover.solve([*(guard.relation for guard in local.guards), *equations, differ])
        if answer is False:
            return Verification(True, "The claim differs in form, but is equal wherever the equilibrium exists.")
        example = counterexample(symbols, setting.assumption, differs, hint) if answer else None
    if example is None:
        return Verification(
            None, "The claim differs in form, but no values were found at which it is wrong.", tuple(mismatches)
        )
    return Verification(False, message, tuple(mismatches), example)


def verify_matrix(system: System, values: Values | None, given: object) -> Verification:
    claim = read_matrix(given, system.scope)
    setting = claim_setting(system, values, claim.free_symbols)
    local = linearise(system, setting.binding)
    claim = claim.applyfunc(lambda entry: at_equilibrium(entry, setting, local))
    derived = local.shown_matrix
    if claim.shape != derived.shape:
        return Verification(
            None,
            f"The claim is {claim.rows}×{claim.cols} and the update matrix {derived.rows}×{derived.cols}, so their "
            "states differ. Check the characteristic polynomial instead.",
        )
    mismatches = [
        Mismatch(f"entry ({i + 1}, {j + 1})", claim[i, j], derived[i, j])
        for i in range(claim.rows)
        for j in range(claim.cols)
        if not vanishes(claim[i, j] - derived[i, j])
    ]
    if not mismatches:
        return Verification(True, "The matrix is right.")
    return _refuted(setting, local, f"The matrix is wrong in {len(mismatches)} of its entries.", mismatches)


def _read_polynomial(system: System, values: Values | None, given: object) -> tuple[sp.Expr, sp.Symbol]:
    own = known_names(system, values)
    if isinstance(given, sp.Poly):
        return read(given.as_expr()), read(given.gen)
    claim = read(re.sub(r"=+\s*0\s*$", "", given) if isinstance(given, str) else given, system.scope)
    if "I" not in own and claim.has(unit := sp.Symbol("I")):
        claim = read(sp.expand(claim.xreplace({unit: sp.I})))
    others = sorted({symbol.name for symbol in claim.free_symbols} - own)
    if not others:
        raise InputError(
            "The polynomial has no variable of its own. Write it in lambda or z, whichever is no parameter."
        )
    others = [name for name in others if name not in system.variables] or others
    return claim, sp.Symbol(next((name for name in _ROOT_NAMES if name in others), others[0]))


def verify_polynomial(system: System, values: Values | None, given: object) -> Verification:
    claim, root = _read_polynomial(system, values, given)
    setting = claim_setting(system, values, claim.free_symbols - {root})
    local = linearise(system, setting.binding)
    name = text_name(root.name)
    shown = root
    root = sp.Dummy()
    claim = at_equilibrium(claim.xreplace({shown: root}), setting, local)
    ring = Ring([root, claim])
    ratio = ring.ratio(claim)
    if any(atom.has(root) for atom in ring.atoms) or root in ring.symbols(ratio.denominator):
        raise InputError(f"The claim is not a polynomial in {name}. Multiply out its denominators.")
    coefficients = [ring.quotient(Ratio.of(c, ratio.denominator)) for c in ring.coefficients(ratio.numerator, root)]
    while coefficients and vanishes(coefficients[-1]):
        coefficients.pop()
    if not coefficients:
        raise InputError("The claimed polynomial is zero. Check what was typed.")
    claimed = [tidy(c / coefficients[-1]) for c in reversed(coefficients)]

    def compared(removed: int) -> tuple[list[Mismatch], int, int]:
        """Lining up the highest powers allows for any power of the variable."""
        target = local.shown_polynomial(removed)
        derived = [target.ring.quotient(c) for c in reversed(target.monic)]
        top = max(len(claimed), len(derived)) - 1
        pairs = enumerate(zip_longest(claimed, derived, fillvalue=sp.S.Zero))
        wrong = [
            Mismatch(f"coefficient of {text(shown ** (top - k))}", a, b) for k, (a, b) in pairs if not vanishes(a - b)
        ]
        return wrong, abs(len(claimed) - len(derived)), removed

    mismatches, shift, removed = min(
        map(compared, range(local.neutral + 1)), key=lambda c: (bool(c[0]), c[1], len(c[0]))
    )
    allowances = [f"the constant factor {coefficients[-1]}"] if coefficients[-1] != 1 else []
    allowances += [f"a power of {name}"] if shift else []
    allowances += [f"{removed} neutral root{'s' * (removed > 1)} at 1"] if removed else []
    allowed = f", up to {' and '.join(allowances)}" if allowances else ""
    if not mismatches:
        return Verification(True, f"The polynomial is right{allowed}.", allowances=tuple(allowances))
    message = (
        f"The polynomial is wrong in {len(mismatches)} of its coefficients{f', even {allowed[2:]}' if allowed else ''}."
    )
    return replace(_refuted(setting, local, message, mismatches), allowances=tuple(allowances))
