"""The least radius and the parameters that reach it, as formulas with a proof."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Line, Shown
from triadyn_core.errors import InputError, LimitError
from triadyn_core.names import canonical, fresh
from triadyn_symbolic.algebra.guards import guards, holds
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.signs import POSITIVE, Signs
from triadyn_symbolic.closed_form.conditions import conditions_within
from triadyn_symbolic.closed_form.criterion import assumed_setting
from triadyn_symbolic.closed_form.tight_conditions import TightConditions
from triadyn_symbolic.fixed_points.problem import restated
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.ranges import Interval, WorstCase, read_worst_case
from triadyn_symbolic.model.rate import against_rate
from triadyn_symbolic.model.system import System, check_formulas
from triadyn_symbolic.typed.notation import line

_EFFORT = 12_000_000
_SECONDS = 18
_INSTEAD = "Give numbers to more symbols, narrow the assumptions, or find the optimum numerically with tune."
_TRIALS = tuple(map(sp.Rational, ("7/5", "3/7", "23/3", "-3/7", "1/13", "101/3", "-23/3")))


@dataclass(frozen=True, repr=False)
class BestRate(Shown):
    """The least radius in the worst case.

    Attributes:
        radius: A formula in the ends of the range, and in any other free parameters.
        values: The tuned parameters that reach it.
        is_proved: Whether it is proved both that they do, over the whole range, and that no others do better.
        assumption: What all this rests on. Free parameters are taken to be positive if the formulas need that.
        leading_margin: The leading term of 1 − radius for a large ratio `kappa` of the range's ends, if both are names.

    >>> td.best_rate(td.Recurrence("x[t+1] = (1 - h*k)*x[t]"), over=["h"], worst_case={"k": (1, 3)}).values
    {'h': 1/2}
    """

    radius: sp.Expr
    values: dict[str, sp.Expr]
    is_proved: bool
    assumption: sp.Basic
    leading_margin: sp.Expr | None

    def lines(self) -> list[Line]:
        lines = [line("The least radius is ", self.radius)]
        lines += [line("at ", sp.Eq(sp.Symbol(name), value, evaluate=False)) for name, value in self.values.items()]
        lines += [] if self.assumption is sp.true else [line("assuming ", self.assumption)]
        if self.leading_margin is not None:
            lines.append(line("For a large ratio of the ends, 1 − radius is about ", self.leading_margin))
        return [*lines, ["This is proved." if self.is_proved else "NOT PROVED: this was only found at sample values."]]


def best_rate(
    system: System,
    values: Values | None = None,
    *,
    over: Sequence[str],
    worst_case: WorstCase | None = None,
) -> BestRate:
    """The parameters with the least radius, and that radius, as formulas.

    Args:
        system: `Dynamics` or a `Recurrence`.
        values: For any of the other parameters.
        over: One or two parameters to tune, within the assumptions.
        worst_case: One parameter and the ends of its range, or two with a `disc` or an `ellipse`. New names in it are
            positive, unless that breaks the assumptions.

    Returns:
        The radius and the values, and whether they are proved.

    >>> descent = td.Dynamics(td.Game({"x": "k*x^2/2"}), td.GradientDescent())
    >>> td.best_rate(descent, over=["eta"], worst_case={"k": ("mu", "L")}).radius
    (L - mu)/(L + mu)
    """
    check_formulas(system)
    tuned = list(dict.fromkeys(sp.Symbol(canonical(name)) for name in ([over] if isinstance(over, str) else over)))
    ranges = read_worst_case(worst_case)
    if not 1 <= len(tuned) <= 2 or len(ranges) > 1:
        raise LimitError("Formulas are found for one or two tuned parameters and one range. For more, use tune.")
    if any(sp.Tuple(*shape.symbols, *shape.constants).has(*tuned) for shape in ranges):
        raise InputError("The range cannot involve a tuned parameter. Rename one.")
    with limits.deadline(f"The best rate takes too long to find as a formula. {_INSTEAD}", _SECONDS):
        return _Problem(system, values, tuned, ranges).solved()


def _without_leading_minus(product: sp.Expr) -> sp.Expr:
    number, factors = product.as_coeff_mul()
    sums = [factor for factor in factors if factor.is_Add]
    return sp.Mul(-number, -sums[0], *(f for f in factors if f != sums[0])) if number < 0 and sums else product


class _Problem:
    def __init__(self, system: System, values: Values | None, tuned: list[sp.Symbol], ranges: list[Interval]) -> None:
        binding = system.bind(values, free=map(str, (*tuned, *(s for shape in ranges for s in shape.symbols))))
        self.ranges = [shape.given(binding) for shape in ranges]
        constants = sp.Tuple(*(constant for shape in self.ranges for constant in shape.constants))
        names = sp.Tuple(constants, *binding.values()).free_symbols
        self.taken = {*system.parameters, *system.variables, *map(str, names)}
        self.tuned = tuned
        self.rate = sp.Symbol(fresh("rho", self.taken))
        found = conditions_within(setting := assumed_setting(against_rate(system, self.rate, self.rate < 1), binding))
        if sp.Tuple(*found.inequalities, *found.equations).has(*system.step_map.variables):
            raise LimitError(f"The equilibrium has no closed form. {_INSTEAD}")
        self.special = sp.And(setting.assumption, sp.to_nnf(~found.assumption, False))
        """Values of which the conditions say nothing."""
        self.region = sp.And(*found.inequalities, found.assumption)
        self.at_ends = self.region
        self.within = sp.true
        facts = [setting.assumption]
        for shape in self.ranges:
            self.at_ends = sp.And(*(restated(self.region, end) for end in shape.extremes))
            self.special = sp.Or(*(restated(self.special, end) for end in shape.extremes))
            self.within = shape.within
            facts = [*(restated(setting.assumption, end) for end in shape.extremes), shape.is_proper]
        parts = [part for part in sp.And.make_args(sp.And(*facts)) if not part.has(self.rate, *tuned)]
        positive = [s > 0 for s in constants.free_symbols if s.name not in system.parameters]
        prover = Prover(sp.true, _EFFORT, _EFFORT // 10)
        if prover.refutes(parts):
            raise InputError("The range breaks the assumptions, or its lower end is not first. Correct it.")
        parts += [] if prover.refutes([*parts, *positive]) else positive
        self.assumption = sp.And(*parts)
        self.prover = Prover(self.assumption, _EFFORT, _EFFORT // 6)

    def solved(self) -> BestRate:
        if self.prover.refutes([self.at_ends]):
            raise InputError(
                "No values of the tuned parameters are stable here, so there is no rate. Try another method."
            )
        sample = self._sample()
        tight = TightConditions(self.at_ends, self.tuned, self.rate)
        reached = [candidate for candidate in tight.candidates(sample) if self._is_reached(candidate[0], sample)]
        for point, equations in reached:
            is_best = abs(point[self.rate] - reached[0][0][self.rate]).evalf() < 1e-12
            if is_best and (formulas := tight.formulas(equations, self.assumption, sample, point)) is not None:
                return self._judged(formulas)
        raise LimitError(f"No formula was found for the best rate, and perhaps no values attain it. {_INSTEAD}")

    def _sample(self) -> Binding:
        """Values without a coincidence among them, at which some tuning is stable."""
        sample: Binding = {}
        for place, symbol in enumerate(
            sorted((self.at_ends.free_symbols | self.assumption.free_symbols) - {self.rate, *self.tuned}, key=str)
        ):
            for value in (trial * (1 + sp.Rational(place, 11)) for trial in _TRIALS):
                if not self.prover.refutes(
                    [self.at_ends, *(sp.Eq(*item) for item in (sample | {symbol: value}).items())]
                ):
                    sample[symbol] = value
                    break
            else:
                raise LimitError(f"No simple value of {symbol} meets the assumptions. {_INSTEAD}")
        return sample

    def _is_reached(self, point: Binding, sample: Binding) -> bool:
        close = {unknown: sp.Rational(str(value.evalf(50))) for unknown, value in point.items()}
        close[self.rate] += sp.Rational(1, 10**6)
        return holds(self.at_ends, sample | close)

    def _shortest(self, value: sp.Expr) -> sp.Expr:
        """Differences of square roots factor once the symbols are written as squares."""
        signs = Signs(self.assumption)
        roots = {symbol: sp.Dummy(positive=True) for symbol in value.free_symbols if signs.of(symbol) == POSITIVE}
        in_roots = value.xreplace({symbol: root**2 for symbol, root in roots.items()})
        back = {root: sp.sqrt(symbol) for symbol, root in roots.items()}
        forms = [sp.factor(value), value, sp.factor(in_roots).xreplace(back), 1 - sp.factor(1 - value)]
        if any(power.is_number for power in value.atoms(sp.Pow)):
            forms.append(sp.factor(sp.radsimp(sp.sqrtdenest(value))))
        return min(map(_without_leading_minus, forms), key=lambda form: len(str(form).replace("sqrt", "")))

    def _judged(self, formulas: Binding) -> BestRate:
        """Z3 must find no point of the range with a larger radius, and no values with a smaller one at both ends."""
        formulas = {unknown: self._shortest(value) for unknown, value in formulas.items()}
        radius = formulas.pop(self.rate)
        defined = [guard.relation for value in (radius, *formulas.values()) for guard in guards(value)]
        slower = sp.And(self.within, self.rate > radius, self.rate < 1)
        questions = [[~relation] for relation in (*defined, sp.Ge(radius, 0), sp.Lt(radius, 1))]
        questions += [[slower, ~restated(part, formulas)] for part in sp.And.make_args(self.region)]
        questions.append([self.at_ends, self.rate <= radius])
        answers = list(map(self._is_possible, questions))
        signs = sp.And(*(symbol > 0 for symbol in sp.Tuple(radius, *formulas.values()).free_symbols))
        signs &= sp.And(*(radius < 1 for shape in self.ranges if len(shape.symbols) > 1))
        if True in answers and not self.prover.refutes([sp.to_nnf(~signs, False)]) and not self.prover.refutes([signs]):
            # It was found at positive values, which are what a paper means, and at a disc that leaves 0 out.
            self.assumption &= signs
            self.prover = Prover(self.assumption, _EFFORT, _EFFORT // 6)
            return self._judged(formulas | {self.rate: radius})
        if True in answers:
            raise LimitError(f"The formula that is best at sample values could not be confirmed for all. {_INSTEAD}")
        is_proved = None not in answers and self.prover.refutes([self.special])
        values = {symbol.name: value for symbol, value in formulas.items()}
        return BestRate(radius, values, is_proved, self.assumption, self._leading(radius))

    def _is_possible(self, claims: list[sp.Basic]) -> bool | None:
        """A question that is too hard may be easy for each sign of the first tuned parameter."""
        if (answer := self.prover.is_possible(claims)) is not None:
            return answer
        cases = [self.prover.is_possible([*claims, sign(self.tuned[0], 0)]) for sign in (sp.Gt, sp.Le)]
        return True if True in cases else None if None in cases else False

    def _leading(self, radius: sp.Expr) -> sp.Expr | None:
        for low, high in (shape.constants for shape in self.ranges if len(shape.symbols) == 1):
            if low.is_Symbol and high.is_Symbol and self.prover.refutes([low <= 0]):
                small, unit, ratio = sp.symbols("small unit ratio", positive=True, cls=sp.Dummy)
                with suppress(ValueError, NotImplementedError, sp.PoleError):
                    term = (1 - radius).xreplace({low: unit, high: unit / small}).as_leading_term(small)
                    kappa = sp.Symbol(fresh("kappa", self.taken))
                    return term.xreplace({small: 1 / ratio}).xreplace({ratio: kappa, unit: low})
        return None
