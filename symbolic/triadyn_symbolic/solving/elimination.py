"""Splits equations into branches, and removes as many unknowns from each as algebra can.

Every step keeps the real solutions exactly, given the conditions that it adds. The steps are counted, not timed, so
the result is the same on every machine.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import lcm

import sympy as sp

from triadyn_core.errors import InputError, LimitError, UndefinedError
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard, is_finite
from triadyn_symbolic.algebra.ring import cancelled, vanishes
from triadyn_symbolic.algebra.signs import NEGATIVE, NONNEGATIVE, POSITIVE, Signs
from triadyn_symbolic.expressions.building import KINKED, power, substitute
from triadyn_symbolic.solving.branch import Branch, Solutions
from triadyn_symbolic.solving.factored import HIGHEST_DEGREE, Factored, StuckError, pseudo_remainder
from triadyn_symbolic.solving.inverses import NO_SOLUTION, Solution, arguments_of, roots_of
from triadyn_symbolic.solving.kinks import OTHER_CASE, sides_of

_MOST_STEPS = 700
_MOST_TRIAL_STEPS = 120
_MOST_KINKS = 6
_HIGHEST_ROOT = 12
_MOST_OPERATIONS = 300
_TERMS_PER_STEP = 12
_SIMPLE_ROOTS = (sp.S.Zero, sp.S.One, sp.S.Half)


def eliminate(start: Branch, signs: Signs) -> Solutions:
    """A branch that algebra cannot finish keeps its last equations."""
    solver = _Eliminator(signs)
    try:
        branches = solver.solve(start)
    except (StuckError, LimitError):
        return Solutions((start,))
    return Solutions(tuple(branches), tuple(dict.fromkeys(solver.generic)), rejected=tuple(solver.rejected))


def _logarithm(exponents: dict[sp.Expr, sp.Expr], product: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """That of Π baseᵉ over the exponentials in `product`, and what is left of it."""
    terms = [exponent * sp.log(base) for base, exponent in exponents.items()]
    left = []
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base.is_number and base.is_positive and exponent.free_symbols:
            terms.append(-exponent * sp.log(base))
        else:
            left.append(factor)
    return sp.Add(*terms), sp.Mul(*left)


class _Eliminator:
    def __init__(self, signs: Signs) -> None:
        self.signs = signs
        self.steps = _MOST_STEPS
        self.generic: list[Guard] = []
        self.rejected: list[tuple[Branch, Guard]] = []
        self.is_trying = False

    def solve(self, branch: Branch) -> list[Branch]:
        self.steps -= 1
        if self.steps < 0:
            raise StuckError
        self.signs.unknowns.update(branch.unknowns)
        signs = self.signs.given(())
        for guard in branch.conditions:
            if not is_finite(guard.expression) or not any(map(guard.allows, signs.by_form(guard.expression))):
                self.rejected.append((branch, guard))
                return []
            signs.learn(guard)
        if not all(map(is_finite, branch.point.values())):
            return []
        try:
            read = [Factored(equation, branch.unknowns, signs) for equation in branch.equations]
        except UndefinedError:
            return []
        self.steps -= sum(len(equation.polynomial) for equation in read if equation.factors) // _TERMS_PER_STEP
        equations = list({frozenset(e.factors): e for e in read if not e.is_trivial}.values())
        for equation in equations:
            if not equation.factors:
                self.note_special(equation.special, signs)
                return []
        self.note_special((factor for equation in read for factor in equation.special), signs)
        step = _Step(self, branch.with_equations(equation.form for equation in equations), equations, signs)
        rules = (
            step.cases,
            step.factors,
            step.radicals,
            step.growth_rates,
            step.linear,
            step.single_part,
            step.two_terms,
            step.remainders,
        )
        for rule in rules if equations else ():
            if (found := rule()) is not None:
                return found
        if self.is_trying and equations and not step.branch.is_square:
            raise StuckError
        return step.apart_from_simple_roots() if equations and step.branch.is_square else [step.branch]

    def note_special(self, factors: Iterable[sp.Expr], signs: Signs) -> None:
        """The step just taken divides by these."""
        self.generic += [Guard(f, "nonzero") for f in factors if f.free_symbols and 0 in signs.of(f)]

    def solve_all(self, branches: Iterable[Branch]) -> list[Branch]:
        return [found for branch in branches for found in self.solve(branch)]

    def attempt(self, solve: Callable[[], list[Branch]]) -> list[Branch] | None:
        """None, with nothing noted, if this line of attack gets stuck. One that is part of another fails with it."""
        if self.is_trying:
            return solve()
        noted = len(self.generic)
        rejected = len(self.rejected)
        steps = self.steps
        self.is_trying = True
        self.steps = min(steps, _MOST_TRIAL_STEPS)
        try:
            return solve()
        except (StuckError, LimitError):
            del self.generic[noted:], self.rejected[rejected:]
            return None
        finally:
            self.is_trying = False
            self.steps = steps - (min(steps, _MOST_TRIAL_STEPS) - self.steps)


class _Step:
    """Each rule gives all the solutions of the branch, or None if it does not apply."""

    def __init__(self, solver: _Eliminator, branch: Branch, equations: list[Factored], signs: Signs) -> None:
        self.solver = solver
        self.branch = branch
        self.signs = signs
        self.unknowns = branch.unknowns
        self.equations = sorted(equations, key=lambda equation: (len(equation.polynomial), len(equation.moving)))

    def replaced(self, old: Factored, *new: sp.Expr) -> Branch:
        return self.branch.with_equations([*new, *(other.form for other in self.equations if other is not old)])

    def parts(self, kinds: tuple[type, ...]) -> list[sp.Expr]:
        """Those that hold an unknown, the innermost first."""
        found = {
            part for equation in self.branch.equations for part in equation.atoms(*kinds) if part.has(*self.unknowns)
        }
        return sorted(found, key=lambda part: (sp.count_ops(part), sp.default_sort_key(part)))

    def cases(self) -> list[Branch] | None:
        """One branch for each side of a kink."""
        kinks = [part for part in self.parts(KINKED) if not isinstance(part, sp.frac)]
        if not kinks or len({sides_of(kink)[0][1].expression for kink in kinks}) > _MOST_KINKS:
            return None
        found = []
        for value, guard in sides_of(kinks[0]):
            side = self.branch.with_equations(substitute(e, {kinks[0]: value}) for e in self.branch.equations)
            is_equation = guard.needs == "zero"
            found.append(
                side.with_equations([guard.expression, *side.equations]) if is_equation else side.provided([guard])
            )
        return self.solver.solve_all(found)

    def factors(self) -> list[Branch] | None:
        for equation in self.equations:
            if len(equation.factors) > 1:
                return self.solver.solve_all(self.replaced(equation, factor) for factor in equation.factors)
        return None

    def radicals(self) -> list[Branch] | None:
        """A root becomes an unknown of its own, and a power with another exponent needs its base positive."""
        powers = [part for part in self.parts((sp.Pow,)) if not part.exp.is_Integer and part.base.has(*self.unknowns)]
        if not powers:
            return None
        base = powers[0].base
        same = [part for part in powers if part.base == base]
        degree = lcm(*(int(part.exp.q) if part.exp.is_Rational else _HIGHEST_ROOT + 1 for part in same))
        if degree > _HIGHEST_ROOT or max(abs(part.exp) for part in same) * degree > HIGHEST_DEGREE:
            edges = [part.base for part in powers if 0 in self.signs.by_form(part.base)]
            if not edges:
                return None
            zeros = {part: power(sp.S.Zero, part.exp) for part in powers if part.base == edges[0]}
            on_edge = self.branch.with_equations([edges[0], *(substitute(e, zeros) for e in self.branch.equations)])
            inside = self.branch.provided([Guard(edges[0], "positive", OTHER_CASE)])
            return self.solver.attempt(lambda: self.solver.solve_all([on_edge, inside]))
        curved = {
            part.base for part in powers if any(derivative(part.base, u).has(*self.unknowns) for u in self.unknowns)
        }
        if len(curved) > 1:  # Their resultants grow far too fast.
            return None
        root = sp.Dummy("u")
        values = {part: root ** (part.exp * degree) for part in same}
        needs = Guard(root, "nonnegative" if 0 in self.signs.by_form(base) else "positive", NO_SOLUTION)
        equations = (base - root**degree, *(substitute(equation, values) for equation in self.branch.equations))
        conditions = (needs, *(guard.given(values) for guard in self.branch.conditions))
        wider = Branch(self.branch.point, (*self.unknowns, root), equations, conditions)
        return self.solver.attempt(lambda: self.if_simpler(self.solver.solve(wider)))

    def if_simpler(self, found: list[Branch]) -> list[Branch]:
        """Equations that are left for numerical work should not be far longer than those that they replace."""
        if sum(sp.count_ops(branch.equations) for branch in found) > 60 + 4 * sp.count_ops(self.branch.equations):
            raise StuckError
        return found

    def pivots(self) -> Iterator[tuple[Factored, sp.Symbol, sp.Expr, sp.Expr]]:
        """Each equation that is linear in an unknown, with the constant term and the slope."""
        for equation in self.equations:
            for unknown in self.unknowns:
                if equation.is_linear_in(unknown):
                    rest, slope = equation.coefficients(unknown)
                    yield equation, unknown, rest, slope

    def linear(self) -> list[Branch] | None:
        safe = [p for p in self.pivots() if not p[3].has(*self.unknowns) or 0 not in self.signs.by_form(p[3])]
        # A slope that can never vanish leaves no special values behind.
        safe.sort(
            key=lambda p: (
                any(not g.is_Symbol for g in p[0].moving),
                p[3].has(*self.unknowns),
                0 in self.signs.of(p[3]),
            )
        )
        for equation, unknown, rest, slope in safe:
            value = -rest / slope
            if equation.is_as_typed and not (own := derivative(equation.typed, unknown)).has(*self.unknowns):
                typed = -substitute(equation.typed, {unknown: sp.S.Zero}) / own
                value = typed if is_finite(typed) and not typed.is_polynomial(*self.unknowns) else value
            smaller = self.replaced(equation).given({unknown: value})
            if max(map(sp.count_ops, smaller.equations), default=0) <= _MOST_OPERATIONS or not value.has(
                *self.unknowns
            ):
                if not slope.has(*self.unknowns):
                    self.solver.note_special([slope], self.signs)
                return self.solver.solve(smaller)
        return None

    def single_part(self) -> list[Branch] | None:
        """An equation that is a polynomial in one unknown, or in one function."""
        for equation in self.equations:
            if len(equation.moving) > 1:
                continue
            (part,) = equation.moving
            coefficients = equation.coefficients(part)
            roots = roots_of(coefficients, self.signs, self.signs.by_form(part) <= NONNEGATIVE)
            if roots is None:
                continue
            if part.is_Symbol:
                found = [self.replaced(equation).provided(r.conditions).given({part: r.value}) for r in roots]
            elif any(arguments_of(part, sp.Dummy()) or ()):
                inner = [(r, a) for r in roots for a in arguments_of(part, r.value) or ()]
                found = [
                    self.implied(equation, part.args[0], a).provided(r.conditions + a.conditions) for r, a in inner
                ]
            else:
                continue
            self.solver.note_special(coefficients[-1:], self.signs)
            return self.solver.solve_all(found)
        return None

    def implied(self, equation: Factored, part: sp.Expr, root: Solution) -> Branch:
        return self.replaced(equation, part - root.value)

    def equal_products(self) -> Iterator[tuple[Factored, dict[sp.Expr, sp.Expr], sp.Expr, sp.Expr]]:
        """Each equation a·Π baseᵉ + b = 0 with positive bases, with their exponents, −b/a and a."""
        for equation in self.equations:
            powers = [part for part in equation.moving if not part.is_Symbol]
            if not powers or len(terms := equation.monomials()) != 2:
                continue
            (first, a), (second, b) = terms.items()
            exponents: dict[sp.Expr, sp.Expr] = {}
            for part, here, there in zip(equation.moving, first, second):
                base, exponent = part.as_base_exp()
                exponents[base] = exponents.get(base, sp.S.Zero) + exponent * (here - there)
            if all(self.signs.by_form(base) <= POSITIVE for base in exponents):
                yield equation, exponents, cancelled(-b / a), a

    def growth_rates(self) -> list[Branch] | None:
        """exp(h·(1 − x·log x)) = 1 has become a product of powers. In its logarithm the step h is a factor again."""
        for equation, exponents, product, a in self.equal_products():
            logarithm, left = _logarithm(exponents, product)
            is_exponential = equation.typed.has(sp.exp) and all(e.free_symbols for e in exponents.values())
            if is_exponential and left == 1 and any(base.has(*self.unknowns) for base in exponents):
                self.solver.note_special([a], self.signs)
                return self.solver.solve(self.replaced(equation, logarithm))
        return None

    def two_terms(self) -> list[Branch] | None:
        """Two products of powers are equal, which logarithms make linear."""
        for equation, exponents, product, a in self.equal_products():
            is_positive = Guard(product, "positive", NO_SOLUTION)
            if not any(base.has(*self.unknowns) for base in exponents):
                logarithm, left = _logarithm(exponents, product)
                self.solver.note_special([a], self.signs)
                return self.solver.solve(self.replaced(equation, logarithm - sp.log(left)).provided([is_positive]))
            common = next(iter(exponents.values()))
            ratios = {base: cancelled(exponent / common) for base, exponent in exponents.items()} if common != 0 else {}
            if (
                len(ratios) > 1
                and all(r.is_Rational for r in ratios.values())
                and common.free_symbols
                and not common.has(*self.unknowns)
            ):
                self.solver.note_special([a, cancelled(common).as_numer_denom()[0]], self.signs)
                rooted = sp.Mul(*(power(base, ratio) for base, ratio in ratios.items())) - power(product, 1 / common)
                return self.solver.solve(self.replaced(equation, rooted).provided([is_positive]))
            for base, exponent in exponents.items():
                others = sp.Mul(*(power(other, times) for other, times in exponents.items() if other != base))
                own = base.free_symbols.intersection(self.unknowns)
                if own and base.is_polynomial(*own) and not sp.Tuple(others, exponent).has(*own) and exponent != 0:
                    if exponent.has(*self.unknowns) or (exponent == 1 and base.is_Symbol):
                        continue
                    if self.signs.of(product) <= NEGATIVE:
                        return []
                    self.solver.note_special([a, cancelled(exponent).as_numer_denom()[0]], self.signs)
                    solved = self.replaced(equation, base - power(product / others, cancelled(1 / exponent)))
                    return self.solver.attempt(lambda: self.solver.solve(solved.provided([is_positive])))  # noqa: B023
        return None

    def remainders(self) -> list[Branch] | None:
        """Pseudo-division of one equation by another, with a further branch for where the divisor's lead vanishes."""
        if len(self.equations) < 2 and self.branch.is_square:
            return None
        is_algebraic = all(part.is_Symbol for equation in self.equations for part in equation.moving)
        for equation, unknown, rest, slope in self.pivots() if is_algebraic else ():
            regular = self.replaced(equation).provided([Guard(slope, "nonzero", OTHER_CASE)])
            cases = [regular.given({unknown: -rest / slope}), self.replaced(equation, slope, rest)]
            return self.solver.attempt(lambda: self.solver.solve_all(cases))  # noqa: B023
        pairs = [
            (divisor.degree(part), divisor.coefficients(part)[-1].has(*self.unknowns), part, divisor, other)
            for divisor in self.equations
            for other in self.equations
            for part in divisor.moving
            if other is not divisor and part in other.moving and is_algebraic == part.is_Symbol
            if divisor.degree(part) <= other.degree(part)
        ]
        # Removing a part from an equation that has no other would only bring others in.
        pairs = [p for p in pairs if set(p[3].moving) <= set(p[4].moving) or not is_algebraic or len(p[4].moving) > 1]
        for _, _, part, divisor, other in sorted(pairs, key=lambda pair: pair[:2]):
            lead = divisor.coefficients(part)[-1]
            remainder = pseudo_remainder(other, divisor, part)
            if remainder is None:
                continue
            is_safe = not lead.has(*self.unknowns) or 0 not in self.signs.by_form(lead)
            if not is_algebraic:
                simpler = Factored(remainder, self.unknowns, self.signs)
                if not is_safe or not all(generator.is_Symbol for generator in simpler.moving):
                    continue
            cases = [self.replaced(other, remainder)]
            if not is_safe:
                shorter = divisor.expanded - lead * part ** divisor.degree(part)
                cases = [cases[0].provided([Guard(lead, "nonzero", OTHER_CASE)]), self.replaced(divisor, lead, shorter)]

            def solve(lead: sp.Expr = lead, cases: list[Branch] = cases) -> list[Branch]:
                self.solver.note_special([] if lead.has(*self.unknowns) else [lead], self.signs)
                return self.solver.solve_all(cases)

            return self.solver.attempt(solve)
        return None

    def apart_from_simple_roots(self) -> list[Branch]:
        """A root such as 0 often holds without being a factor, as in x = r·tanh(x) or where an epidemic dies out."""
        branch = self.branch
        found = []

        def is_met(equation: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> bool:
            with suppress(InputError):
                return is_finite(rest := substitute(equation, values)) and vanishes(rest)
            return False

        for place, unknown in enumerate(self.unknowns):
            met = [index for index, equation in enumerate(branch.equations) if is_met(equation, {unknown: sp.S.Zero})]
            if met:
                off_others = [Guard(self.unknowns[other], "nonzero", OTHER_CASE) for _, other in branch.faces]
                found += self.solver.solve(self.branch.provided(off_others).given({unknown: sp.S.Zero}))
                branch = replace(branch, faces=(*branch.faces, (met[0], place)))
        for number in _SIMPLE_ROOTS[bool(branch.faces) :]:
            if all(is_met(equation, dict.fromkeys(self.unknowns, number)) for equation in branch.equations):
                found += self.solver.solve(self.branch.with_equations(()).given(dict.fromkeys(self.unknowns, number)))
                branch = replace(branch, known=(*branch.known, (number,) * len(self.unknowns)))
        return [*found, branch]
