"""Checks a claimed condition or rate: by a proof, or by a counterexample."""

from collections.abc import Sequence
from contextlib import suppress

import sympy as sp

from triadyn_core.errors import InputError, LimitError, NoEquilibriumError, NoneFoundError, UndefinedError
from triadyn_core.names import fresh
from triadyn_symbolic.algebra.guards import guards, holds
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.algebra.simplifying import simplified
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, at_values
from triadyn_symbolic.analysis.stability import is_stable
from triadyn_symbolic.closed_form.conditions import Conditions, conditions_within
from triadyn_symbolic.closed_form.counterexamples import MOST_JUDGED, counterexample
from triadyn_symbolic.closed_form.presentation import inverted
from triadyn_symbolic.closed_form.spot_checks import check_condition
from triadyn_symbolic.closed_form.stable_set import set_where, stable_set
from triadyn_symbolic.closed_form.verification import (
    EFFORT,
    Verification,
    at_equilibrium,
    claim_setting,
    known_names,
)
from triadyn_symbolic.fixed_points.problem import restated
from triadyn_symbolic.model.parameters import Binding, Values, with_values
from triadyn_symbolic.model.rate import against_rate, check_rate
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.notation import text
from triadyn_symbolic.typed.reader import read_condition

_MOST_SOLVED = 40
"""The points that a search for a counterexample tries, if it must solve for the equilibrium at each."""


def verify_rate(system: System, values: Values | None, claim: sp.Expr) -> Verification:
    """The radius is at most the claim if it is below every larger number, and equal if it is below no other."""
    check_rate(system, claim)
    other = sp.Symbol(fresh("rho", [*known_names(system, values), *system.variables]))
    defined = sp.And(*(guard.relation for guard in guards(claim)), sp.Ge(claim, 0))
    setting = claim_setting(system, values, claim.free_symbols)
    failing = restated(sp.to_nnf(~defined, False), setting.binding)
    can_fail, example = Prover(setting.assumption, EFFORT // 3, EFFORT // 3).solve([failing])
    if can_fail and holds(sp.And(setting.assumption, failing), example):
        shown = {symbol.name: value for symbol, value in example.items()}
        return Verification(False, "The rate is wrong: it is negative or undefined.", counterexample=shown)
    bound = verify_condition(against_rate(system, other, other > claim), values, sp.true)
    if bound.counterexample is not None:
        shown = {name: value for name, value in bound.counterexample.items() if name != other.name}
        return Verification(False, "The rate is wrong: the radius is larger, or undefined.", counterexample=shown)
    if not bound.holds or can_fail is not False:
        return Verification(
            None, "The rate could be neither proved nor refuted. Fix some parameters, or add assumptions."
        )
    is_tight = None
    with suppress(InputError):
        is_tight = verify_condition(against_rate(system, other, other <= claim), values, sp.false).holds
    sharpness = {True: "exactly that", False: "at most that, but in places it is less", None: "at most that"}[is_tight]
    provided = "".join(bound.message.partition(", provided that")[1:]) or "."
    return Verification(True, f"The rate is right: the radius is {sharpness}{provided}")


def verify_condition(system: System, values: Values | None, given: object) -> Verification:
    typed = read_condition(given, system.scope)
    setting = claim_setting(system, values, typed.free_symbols)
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
    if len(symbols) == 1 and not is_about_the_point and _has_the_stable_set(setting, claim, *symbols):
        return Verification(True, f"The condition is right: it holds exactly where {goal}.")
    return Verification(
        None, "The condition could be neither proved nor refuted. Fix some parameters, or add assumptions."
    )


def _has_the_stable_set(setting: Setting, claim: sp.Basic, symbol: sp.Symbol) -> bool:
    """This needs no closed form for the equilibrium."""
    values = {name.name: value for name, value in setting.binding.items()}
    with suppress(InputError):
        return bool(stable_set(setting.system, symbol.name, values) == set_where(claim & setting.assumption, symbol))
    return False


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
        lambda part: part.is_Relational, lambda part: part.func(at_equilibrium(part.lhs - part.rhs, setting, local), 0)
    )
    return disagreements(claim, truth.inequalities, exists)


def disagreements(claim: sp.Basic, truth: Sequence[sp.Basic], assumption: sp.Basic) -> tuple[list[Binding], bool]:
    """Points where the claim and the truth seem to part, and whether they are proved never to."""
    prover = Prover(assumption, EFFORT, EFFORT // 3)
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
