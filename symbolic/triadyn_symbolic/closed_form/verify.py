"""Checks a claimed polynomial, matrix or stability condition against the derived one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Line, Shown
from triadyn_core.errors import InputError, LimitError, NoEquilibriumError, NoneFoundError, UndefinedError, unknown
from triadyn_core.names import fresh
from triadyn_symbolic.algebra.guards import guards, holds, is_real
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ratio, Ring, tidy, vanishes
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.algebra.simplifying import simplified
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, at_values, linearise
from triadyn_symbolic.analysis.stability import is_stable
from triadyn_symbolic.closed_form.conditions import Conditions, conditions_within
from triadyn_symbolic.closed_form.counterexamples import MOST_JUDGED, counterexample
from triadyn_symbolic.closed_form.criterion import assumed_setting
from triadyn_symbolic.closed_form.presentation import inverted
from triadyn_symbolic.closed_form.spot_checks import check_condition
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.equilibrium import short
from triadyn_symbolic.fixed_points.problem import describe, restated
from triadyn_symbolic.model.parameters import Binding, Values, with_values
from triadyn_symbolic.model.rate import against_rate, check_rate
from triadyn_symbolic.model.system import System, check_formulas
from triadyn_symbolic.typed.notation import line, text, text_name
from triadyn_symbolic.typed.reader import read, read_condition, read_matrix

_ROOT_NAMES = ("lambda", "z", "L", "mu", "x", "s", "t", "lam", "r")
_EFFORT = 12_000_000
_MOST_SOLVED = 40
"""The points that a search for a counterexample tries, if it must solve for the equilibrium at each."""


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


def verify(
    system: System,
    values: Values | None = None,
    *,
    polynomial: object = None,
    matrix: object = None,
    condition: object = None,
    rate: object = None,
) -> Verification:
    """Checks one claim, in text or SymPy, for all values of the parameters that are left free.

    In any claim, a variable stands for its value at the equilibrium.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: For any of the parameters.
        polynomial: The characteristic one. It may differ by a constant, a power of its variable and the neutral roots.
        matrix: It is compared with `update_matrix`, entry by entry.
        condition: It must hold exactly where training is stable, so not where there is no equilibrium.
        rate: The radius must be at most this. Beside a condition, that must hold exactly where the radius is below it.

    Returns:
        Whether it holds, and if not, where it is wrong.

    >>> td.verify(td.Recurrence("x[t+1] = a*x[t]"), condition="a < 1").counterexample
    {'a': -1}
    """
    check_formulas(system)
    if sum(claim is not None for claim in (polynomial, matrix, rate if condition is None else condition)) != 1:
        raise InputError("Give exactly one claim: a polynomial, a matrix, a condition or a rate.")
    with limits.deadline("The claim takes too long to check. Give numbers to some of its symbols.", 30):
        if polynomial is not None:
            return _polynomial(system, values, polynomial)
        if matrix is not None:
            return _matrix(system, values, matrix)
        if condition is None:
            return _rate(system, values, read(rate, system.scope))
        return _condition(system if rate is None else against_rate(system, read(rate, system.scope)), values, condition)


def _known_names(system: System, values: Values | None) -> set[str]:
    introduced = sp.Tuple(*system.bind(values).items()).free_symbols
    return {*system.parameters, *system.groups, *(symbol.name for symbol in introduced)}


def _setting(system: System, values: Values | None, symbols: set[sp.Symbol]) -> Setting:
    """A claim that speaks of `beta` is about equal momenta."""
    values = {s.name: s for s in symbols if s.name in system.groups} | dict(values or {})
    known = _known_names(system, values) | set(system.variables)
    for name in sorted({symbol.name for symbol in symbols} - known):
        raise unknown("name in the claim:", name, sorted(known))
    return assumed_setting(system, system.bind(values))


def _at_equilibrium(claim: sp.Expr, setting: Setting, local: Jacobian) -> sp.Expr:
    given = substitute(substitute(claim, setting.binding), local.equilibrium.point)
    return (
        given
        if given.is_rational_function() or local.equilibrium.is_implicit
        else short(given, setting.signs.given(local.guards))
    )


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
        prover = Prover(setting.assumption, _EFFORT // 3, _EFFORT // 3)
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


def _matrix(system: System, values: Values | None, given: object) -> Verification:
    claim = read_matrix(given, system.scope)
    setting = _setting(system, values, claim.free_symbols)
    local = linearise(system, setting.binding)
    claim = claim.applyfunc(lambda entry: _at_equilibrium(entry, setting, local))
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
    own = _known_names(system, values)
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


def _polynomial(system: System, values: Values | None, given: object) -> Verification:
    claim, root = _read_polynomial(system, values, given)
    setting = _setting(system, values, claim.free_symbols - {root})
    local = linearise(system, setting.binding)
    name = text_name(root.name)
    shown = root
    root = sp.Dummy()
    claim = _at_equilibrium(claim.xreplace({shown: root}), setting, local)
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


def _rate(system: System, values: Values | None, claim: sp.Expr) -> Verification:
    """The radius is at most the claim if it is below every larger number, and equal if it is below no other."""
    check_rate(system, claim)
    other = sp.Symbol(fresh("rho", [*_known_names(system, values), *system.variables]))
    defined = sp.And(*(guard.relation for guard in guards(claim)), sp.Ge(claim, 0))
    setting = _setting(system, values, claim.free_symbols)
    failing = restated(sp.to_nnf(~defined, False), setting.binding)
    can_fail, example = Prover(setting.assumption, _EFFORT // 3, _EFFORT // 3).solve([failing])
    if can_fail and holds(sp.And(setting.assumption, failing), example):
        shown = {symbol.name: value for symbol, value in example.items()}
        return Verification(False, "The rate is wrong: it is negative or undefined.", counterexample=shown)
    bound = _condition(against_rate(system, other, other > claim), values, sp.true)
    if bound.counterexample is not None:
        shown = {name: value for name, value in bound.counterexample.items() if name != other.name}
        return Verification(False, "The rate is wrong: the radius is larger, or undefined.", counterexample=shown)
    if not bound.holds or can_fail is not False:
        return Verification(
            None, "The rate could be neither proved nor refuted. Fix some parameters, or add assumptions."
        )
    is_tight = None
    with suppress(InputError):
        is_tight = _condition(against_rate(system, other, other <= claim), values, sp.false).holds
    sharpness = {True: "exactly that", False: "at most that, but in places it is less", None: "at most that"}[is_tight]
    provided = "".join(bound.message.partition(", provided that")[1:]) or "."
    return Verification(True, f"The rate is right: the radius is {sharpness}{provided}")


def _condition(system: System, values: Values | None, given: object) -> Verification:
    typed = read_condition(given, system.scope)
    setting = _setting(system, values, typed.free_symbols)
    claim = restated(typed, setting.binding)
    variables = set(setting.problem.variables)
    is_about_the_point = not claim.free_symbols.isdisjoint(variables)
    try:
        forms = setting.linearisations()
    except NoEquilibriumError:
        forms = []
    symbols = sp.Tuple(claim, setting.assumption).free_symbols.union(*(local.parameters for local in forms)) - variables
    symbols |= setting.problem.parameters if not forms else set()

    def compared(point: Binding) -> tuple[bool, bool | None]:
        """Whether the claim holds, and whether the equilibrium is stable, if there is one."""
        binding = with_values(setting.binding, point)
        try:
            equilibrium = at_values(system, binding).equilibrium
        except NoneFoundError:
            raise
        except UndefinedError:
            return not is_about_the_point and holds(claim, point), None
        return holds(claim, point | equilibrium.point), is_stable(system, binding)

    def is_wrong(point: Binding) -> bool:
        if formula is not None and holds(claim, point) == holds(formula, point):
            return False
        is_claimed, actual = compared(point)
        return is_claimed != bool(actual)

    goal = "training is stable" if system.rate == 1 else "the radius is below the rate"
    assumption = setting.assumption
    hints = list[Binding]()
    is_proved = False
    formula = None
    with suppress(LimitError):
        if forms:
            truth = conditions_within(setting)
            assumption = truth.assumption
            (hints, is_proved) = _proof(claim, truth, setting, forms)
            if not is_about_the_point and not sp.Tuple(*truth.inequalities, *truth.equations).has(*variables):
                formula = sp.And(*truth.inequalities)
    if is_proved:
        check_condition(setting, claim, assumption, symbols, is_about_the_point, 2)
        further = [part for part in sp.And.make_args(assumption) if part not in sp.And.make_args(setting.assumption)]
        provided = f", provided that {text(sp.And(*further))}" if sp.And(*further) is not sp.true else ""
        return Verification(True, f"The condition is right: it holds exactly where {goal}{provided}.")
    most = _MOST_SOLVED if formula is None and not system.step_map.is_linear else MOST_JUDGED
    for hint in (*hints[:1], None, *hints[1:]) if is_about_the_point else (None, *hints):
        if (example := counterexample(symbols, assumption, is_wrong, hint, most)) is not None:
            problem = {
                None: "it holds where there is no equilibrium",
                False: f"it holds where {goal.replace(' is ', ' is not ')}",
                True: f"{goal} where it is false or undefined",
            }[compared({sp.Symbol(name): value for name, value in example.items()})[1]]
            return Verification(False, f"The condition is wrong: {problem}.", counterexample=example)
    return Verification(
        None, "The condition could be neither proved nor refuted. Fix some parameters, or add assumptions."
    )


def _proof(claim: sp.Basic, truth: Conditions, setting: Setting, forms: list[Jacobian]) -> tuple[list[Binding], bool]:
    """A claim about the coordinates is about an equilibrium that exists. Any other must also say where it does."""
    local = forms[0]
    is_about_the_point = claim.has(*setting.problem.variables)
    if not is_about_the_point:
        hints, is_proved = disagreements(claim, truth.inequalities, sp.And(truth.assumption, *truth.equations))
        return hints, is_proved and (not local.equilibrium.is_implicit or claim is sp.false)
    if len(forms) > 1:
        return [], False
    exists = sp.And(truth.assumption, *truth.equations, *(guard.relation for guard in local.guards))
    claim = claim.replace(
        lambda part: part.is_Relational, lambda part: part.func(_at_equilibrium(part.lhs - part.rhs, setting, local), 0)
    )
    return disagreements(claim, truth.inequalities, exists)


def disagreements(claim: sp.Basic, truth: Sequence[sp.Basic], assumption: sp.Basic) -> tuple[list[Binding], bool]:
    """Points where the claim and the truth seem to part, and whether they are proved never to."""
    prover = Prover(assumption, _EFFORT, _EFFORT // 3)
    signs = Signs(assumption)
    claims = [_in_factors(part, signs) for part in sp.And.make_args(_where_defined(claim))]
    truths = [_in_factors(_where_defined(part), signs) for part in truth]
    truths = [part for truth in truths for part in sp.And.make_args(truth)]
    questions = [
        [sp.Not(part), *others]
        for one, others in ((claims, truths), (truths, claims))
        for part in one
        if part not in others
    ]
    hints = []
    is_proved = True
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


def _in_factors(condition: sp.Basic, signs: Signs) -> sp.Basic:
    """A standard form, in which the prover sees at once when two inequalities share a polynomial."""
    if not condition.is_Relational:
        return condition.func(*(_in_factors(part, signs) for part in condition.args)) if condition.args else condition
    gap = inverted(condition.lhs - condition.rhs)
    ring = Ring([gap := gap if gap.is_rational_function() else simplified(gap, signs)])
    ratio = ring.ratio(gap)
    constant, product = ring.factored(ratio.numerator * ratio.denominator).as_coeff_Mul()
    return condition.func(product, 0) if constant > 0 else condition.func(0, product if constant else 0)
