"""Checks a claimed polynomial, matrix or stability condition against the derived one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import guards
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ratio, Ring, tidy, vanishes
from triadyn_symbolic.algebra.roots import Reach
from triadyn_symbolic.analysis.linearisation import linearise
from triadyn_symbolic.analysis.stability import spectrum_of
from triadyn_symbolic.closed_form.conditions import conditions
from triadyn_symbolic.closed_form.counterexamples import counterexample
from triadyn_symbolic.closed_form.criterion import Criterion
from triadyn_symbolic.closed_form.stable_set import holds
from triadyn_symbolic.display import Shown
from triadyn_symbolic.errors import InputError, LimitError, unknown
from triadyn_symbolic.model.system import Binding, System, Values
from triadyn_symbolic.typed.building import substitute
from triadyn_symbolic.typed.notation import text, text_name
from triadyn_symbolic.typed.reader import read, read_condition, read_matrix

_ROOT_NAMES = ("lambda", "z", "L", "mu", "x", "s", "t", "lam", "r")
_PROOF_SECONDS = 6.0


@dataclass(frozen=True)
class Mismatch:
    place: str
    """Such as "coefficient of λ⁴", or "entry (2, 5)", counting from 1."""
    claimed: sp.Expr
    derived: sp.Expr


@dataclass(frozen=True, repr=False)
class Verification(Shown):
    holds: bool | None
    """None if the claim could be neither proved nor refuted."""
    message: str
    mismatches: tuple[Mismatch, ...] = ()
    counterexample: dict[str, sp.Expr] | None = None
    allowances: tuple[str, ...] = ()
    """What a polynomial was allowed to differ by."""

    def __bool__(self) -> bool:
        return self.holds is True

    def lines(self) -> list[list[object]]:
        lines: list[list[object]] = [[self.message]]
        lines += [[f"{m.place}: claimed ", m.claimed, ", derived ", m.derived] for m in self.mismatches]
        if self.counterexample:
            lines.append(
                [f"Counterexample: {', '.join(f'{name}={value}' for name, value in self.counterexample.items())}"]
            )
        return lines


def verify(
    system: System,
    values: Values | None = None,
    *,
    polynomial: object = None,
    matrix: object = None,
    condition: object = None,
) -> Verification:
    """Check one claim, given as text or SymPy, for all values of the parameters that `values` leaves free.

    A `polynomial` may differ by a constant, a power of its variable and the neutral roots. A `matrix` is compared entry
    by entry with `update_matrix`. A `condition` must hold exactly where training is stable, given the assumptions.
    """
    linearise(system)
    if sum(claim is not None for claim in (polynomial, matrix, condition)) != 1:
        raise InputError("Give exactly one claim: a polynomial, a matrix or a condition.")
    with limits.deadline("The claim takes too long to check. Give numbers to some of its symbols.", 30):
        if polynomial is not None:
            return _polynomial(system, values, polynomial)
        return _condition(system, values, condition) if matrix is None else _matrix(system, values, matrix)


def _known_names(system: System, values: Values | None) -> set[str]:
    introduced = sp.Tuple(*system.bind(values).items()).free_symbols
    return {*system.parameters, *system.groups, *(symbol.name for symbol in introduced)}


def _setting(system: System, values: Values | None, symbols: set[sp.Symbol]) -> tuple[Values, Binding, Criterion]:
    """A claim that speaks of `beta` is about equal momenta."""
    values = {s.name: s for s in symbols if s.name in system.groups} | dict(values or {})
    binding = system.bind(values)
    known = _known_names(system, values)
    for name in sorted({symbol.name for symbol in symbols} - known):
        raise unknown("name in the claim:", name, sorted(known))
    return values, binding, Criterion(system, binding)


def _refuted(criterion: Criterion, claim: sp.Basic, message: str, mismatches: Sequence[Mismatch]) -> Verification:
    def differs(point: Binding) -> bool:
        return not vanishes(substitute(mismatches[0].claimed - mismatches[0].derived, point))

    example = counterexample(criterion, claim, differs)
    if example is None:
        gap = mismatches[0].claimed - mismatches[0].derived
        answer, hint = Prover(criterion.assumption, 2, 2).solve([*criterion.domain(), sp.Ne(gap, 0)])
        example = counterexample(criterion, claim, differs, hint) if answer else None
        if example is None and len(mismatches) > 1:
            rest = _refuted(criterion, claim, message, mismatches[1:])
            return Verification(rest.holds, rest.message, tuple(mismatches), rest.counterexample)
    if example is None:
        return Verification(
            None, "The claim differs in form, but no values were found at which it is wrong.", tuple(mismatches)
        )
    return Verification(False, message, tuple(mismatches), example)


def _matrix(system: System, values: Values | None, given: object) -> Verification:
    claim = read_matrix(given)
    _, binding, criterion = _setting(system, values, claim.free_symbols)
    claim, derived = claim.applyfunc(lambda entry: substitute(entry, binding)), criterion.linearisation.matrix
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
    return _refuted(
        criterion, sp.Tuple(*claim), f"The matrix is wrong in {len(mismatches)} of its entries.", mismatches
    )


def _read_polynomial(system: System, values: Values | None, given: Any) -> tuple[sp.Expr, sp.Symbol]:
    own = _known_names(system, values)
    if isinstance(given, sp.Poly):
        return read(given.as_expr()), read(given.gen)
    claim = read(re.sub(r"=+\s*0\s*$", "", given) if isinstance(given, str) else given)
    if "I" not in own and claim.has(unit := sp.Symbol("I")):
        claim = read(sp.expand(claim.xreplace({unit: sp.I})))
    others = sorted({symbol.name for symbol in claim.free_symbols} - own)
    if not others:
        raise InputError(
            "The polynomial has no variable of its own. Write it in lambda or z, whichever is no parameter."
        )
    return claim, sp.Symbol(next((name for name in _ROOT_NAMES if name in others), others[0]))


def _polynomial(system: System, values: Values | None, given: object) -> Verification:
    claim, root = _read_polynomial(system, values, given)
    _, binding, criterion = _setting(system, values, claim.free_symbols - {root})
    claim = substitute(claim, binding)
    ring = Ring([root, claim])
    ratio = ring.ratio(claim)
    if any(atom.has(root) for atom in ring.atoms) or root in ring.symbols(ratio.below):
        raise InputError(f"The claim is not a polynomial in {root}. Multiply out its denominators.")
    coefficients = [ring.quotient(Ratio.of(c, ratio.below)) for c in ring.coefficients(ratio.above, root)]
    while coefficients and vanishes(coefficients[-1]):
        coefficients.pop()
    if not coefficients:
        raise InputError("The claimed polynomial is zero. Check what was typed.")
    claimed = [tidy(c / coefficients[-1]) for c in reversed(coefficients)]

    def compared(removed: int) -> tuple[list[Mismatch], int, int]:
        """Lining up the highest powers allows for any power of the variable."""
        target = criterion.linearisation.characteristic.without_ones(removed)
        derived = [target.ring.quotient(c) for c in reversed(target.monic)]
        top = max(len(claimed), len(derived)) - 1
        pairs = enumerate(zip_longest(claimed, derived, fillvalue=sp.S.Zero))
        wrong = [
            Mismatch(f"coefficient of {text(root ** (top - k))}", a, b) for k, (a, b) in pairs if not vanishes(a - b)
        ]
        return wrong, abs(len(claimed) - len(derived)), removed

    mismatches, shift, removed = min(
        map(compared, range(criterion.neutral + 1)), key=lambda c: (bool(c[0]), c[1], len(c[0]))
    )
    allowances = [f"the constant factor {coefficients[-1]}"] if coefficients[-1] != 1 else []
    allowances += [f"a power of {text_name(root.name)}"] if shift else []
    allowances += [f"{removed} neutral root{'s' * (removed > 1)} at 1"] if removed else []
    allowed = f", up to {' and '.join(allowances)}" if allowances else ""
    if not mismatches:
        return Verification(True, f"The polynomial is right{allowed}.", allowances=tuple(allowances))
    message = (
        f"The polynomial is wrong in {len(mismatches)} of its coefficients{f', even {allowed[2:]}' if allowed else ''}."
    )
    return replace(_refuted(criterion, sp.Tuple(*claimed), message, mismatches), allowances=tuple(allowances))


def _condition(system: System, values: Values | None, given: object) -> Verification:
    claim = read_condition(given)
    values, binding, criterion = _setting(system, values, claim.free_symbols)
    try:
        claim = claim.xreplace(binding)
    except TypeError:
        raise InputError("The claim is undefined at these values. Choose others.") from None

    def is_wrong(point: Binding) -> bool:
        spectrum = spectrum_of(criterion.linearisation.given(point), criterion.neutral)
        return holds(claim, point) != (spectrum.reach is Reach.INSIDE)

    def refuted(example: dict[str, sp.Expr]) -> Verification:
        is_claimed = holds(claim, {sp.Symbol(name): value for name, value in example.items()})
        problem = (
            "it holds where training is not stable"
            if is_claimed
            else "training is stable where it is false or undefined"
        )
        return Verification(False, f"The condition is wrong: {problem}.", counterexample=example)

    try:
        truth = conditions(system, values).inequalities
        hints, is_proved = disagreements(claim, truth, sp.And(criterion.assumption, *criterion.domain()))
    except LimitError:
        hints, is_proved = [], False
    if is_proved:
        return Verification(True, "The condition is right: it holds exactly where training is stable.")
    for hint in (None, *hints):
        if (example := counterexample(criterion, claim, is_wrong, hint)) is not None:
            return refuted(example)
    return Verification(
        None, "The condition could be neither proved nor refuted. Fix some parameters, or add assumptions."
    )


def disagreements(claim: sp.Basic, truth: Sequence[sp.Basic], assumption: sp.Basic) -> tuple[list[Binding], bool]:
    """Points where the claim and the truth seem to part, and whether they are proved never to."""
    prover = Prover(assumption, _PROOF_SECONDS, _PROOF_SECONDS / 3)
    claims = [_in_factors(part) for part in sp.And.make_args(_where_defined(claim))]
    truths = [_in_factors(part) for part in truth]
    questions = [
        [sp.Not(part), *others]
        for one, others in ((claims, truths), (truths, claims))
        for part in one
        if part not in others
    ]
    hints, is_proved = [], True
    for question in questions:
        answer, hint = prover.solve(question)
        is_proved &= answer is False
        hints += [hint] if answer else []
    return hints, is_proved


def _where_defined(condition: sp.Basic) -> sp.Basic:
    """A relation does not hold where one of its sides is undefined or not real."""
    if not condition.is_Relational:
        return condition.func(*map(_where_defined, condition.args)) if condition.args else condition
    return sp.And(condition, *(guard.relation for side in condition.args for guard in guards(side)))


def _in_factors(condition: sp.Basic) -> sp.Basic:
    """A standard form, in which the prover sees at once when two inequalities share a polynomial."""
    if not condition.is_Relational:
        return condition.func(*map(_in_factors, condition.args)) if condition.args else condition
    ring = Ring([gap := condition.lhs - condition.rhs])
    ratio = ring.ratio(gap)
    constant, product = ring.factored(ratio.above * ratio.below).as_coeff_Mul()
    return condition.func(product, 0) if constant > 0 else condition.func(0, product if constant else 0)
