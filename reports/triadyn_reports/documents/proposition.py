"""Conditions as a proposition, with a proof that a referee can follow."""

from collections.abc import Iterator

import sympy as sp

from triadyn_reports.documents.blocks import Block, Equation, Equations, Paragraph, Proposition, listed
from triadyn_reports.documents.derivation import letter
from triadyn_reports.documents.inequalities import condition_blocks
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.polynomial import root_symbol, structured_form
from triadyn_symbolic.closed_form.conditions import Conditions
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.closed_form.proof import Step, steps_of
from triadyn_symbolic.model.system import System

_MOST_TERMS = 80
_LONGEST_STEP = 150
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_SOURCES = {
    Boundary.FOLD: "The constant coefficient",
    Boundary.MEAN_SQUARE: "The constant coefficient",
    Boundary.FLIP: "The leading coefficient",
    Boundary.NEIMARK_SACKER: "The last Hurwitz determinant",
    Boundary.HOPF: "The last Hurwitz determinant",
    Boundary.AUXILIARY: "A further coefficient or determinant",
}


def as_proposition(found: Conditions) -> list[Block]:
    setting = found.setting
    values = [sp.Eq(symbol, value, evaluate=False) for symbol, value in setting.binding.items()]
    given = [Paragraph(["Let ", *listed(values), "."])] if values else []
    forms = setting.linearisations()
    proof: list[Block] = []
    for number, local in enumerate(forms, 1):
        place = _place(local)
        exists = _existence(local)
        where = ["It exists and has a linearisation where ", *listed(exists), "."] if exists else []
        if len(forms) > 1 or local.equilibrium.is_implicit:
            proof.append(Paragraph([f"Case {number}. " * (len(forms) > 1), *place, " ", *where]))
        else:
            given.append(Paragraph(place))
            proof += [Paragraph([where[0].replace("It", "The equilibrium"), *where[1:]])] if where else []
        proof += _argument(found, local, is_only=len(forms) == 1)
    return [Proposition("stability", [*given, *condition_blocks(found, has_remarks=False)], proof)]


def _place(local: Jacobian) -> list[object]:
    if local.equilibrium.is_implicit:
        return ["Take any equilibrium."]
    point = [sp.Eq(v, value, evaluate=False) for v, value in local.equilibrium.point.items() if v != value]
    return ["Consider the equilibrium ", *listed(point), ", which is one of a set." if local.neutral_roots else "."]


def _existence(local: Jacobian) -> list[sp.Basic]:
    """A strict inequality stands for the weak one and for the exclusion of its edge."""
    relations = list(dict.fromkeys(map(guard_relation, local.guards)))
    edges = {sign * (r.lhs - r.rhs) for r in relations if isinstance(r, sp.Ne | sp.Lt | sp.Gt) for sign in (1, -1)}
    strict = [r.strict if isinstance(r, sp.Le | sp.Ge) and r.lhs - r.rhs in edges else r for r in relations]
    kept = {sign * (r.lhs - r.rhs) for r in strict if isinstance(r, sp.Lt | sp.Gt) for sign in (1, -1)}
    return list(dict.fromkeys(r for r in strict if not (isinstance(r, sp.Ne) and r.lhs - r.rhs in kept)))


def _argument(found: Conditions, local: Jacobian, is_only: bool) -> Iterator[Block]:
    system = found.system
    whose = "its second moments" if system.noise else "its linearisation"
    removed = ", without the roots that belong to the set of equilibria," if local.neutral_roots else ""
    polynomial = local.shown_polynomial(local.neutral)
    root = root_symbol(system, polynomial)
    name = sp.Function(letter(system, "p"))(root)
    if len(polynomial.polynomial) > _MOST_TERMS:
        yield Paragraph([f"Let the characteristic polynomial of {whose}{removed} be ", name, "."])
    else:
        yield Paragraph(f"The characteristic polynomial of {whose}{removed} is")
        yield Equations([Equation(name, structured_form(polynomial, root))])
    yield Paragraph(_criterion(system, root, local.rate))
    if not is_only or local.equilibrium.is_implicit:
        yield Paragraph("Expanding these inequalities, and dropping those that the others imply, gives the statement.")
        return
    steps = steps_of(found, criterion := Criterion.of(local), _existence(local))
    yield from _steps(steps, found, len(criterion.factors) > 1)


def _criterion(system: System, root: sp.Symbol, rate: sp.Expr) -> list[object]:
    s = sp.Symbol(letter(system, "s"))
    test = (
        " By the Liénard–Chipart criterion, that holds exactly when certain coefficients and Hurwitz determinants of "
        f"each {'transformed ' * system.region.is_bounded}factor have the same sign."
    )
    if system.noise:
        return [
            "The radius of second moments is itself a root. So with ",
            sp.Eq(root, rate * (1 + s), evaluate=False),
            ", they shrink as claimed exactly when each factor has coefficients of one sign.",
        ]
    if not system.region.is_bounded:
        return [
            "Its roots must have negative real parts." if rate == 1 else "Its roots must lie far enough left.",
            test,
        ]
    circle = ["the unit circle"] if rate == 1 else ["the circle of radius ", rate]
    substitution = sp.Eq(root, rate * (1 + s) / (1 - s), evaluate=False)
    transform = [" In each irreducible factor, put ", substitution, " and clear the denominator."]
    return [
        "Its roots must lie inside ",
        *circle,
        ".",
        *transform,
        " The roots in ",
        s,
        " must then have negative real parts.",
        test,
    ]


def _steps(steps: list[Step], found: Conditions, has_several_factors: bool) -> Iterator[Block]:
    if not steps or any(step.relation is sp.false for step in steps):
        yield Paragraph(f"Wherever the equilibrium exists, {'one of them never does' if steps else 'they all do'}.")
        return
    yield Paragraph("We cancel whatever has a fixed sign under the hypotheses, where the equilibrium exists.")
    for step in steps:
        source = _SOURCES[step.boundary] + " of a factor" * has_several_factors
        reason = "" if found.summary == "never stable" else _reason(step.premises, len(found.inequalities))
        if len(step.premises) == 1 and found.inequalities[step.premises[0]] == step.relation:
            yield Paragraph(source + reason.replace(" That follows from", " gives"))
        elif sp.count_ops(step.relation) > _LONGEST_STEP:
            yield Paragraph(f"{source} gives a long inequality.{reason}")
        elif sp.count_ops(step.relation) < 8:
            yield Paragraph([f"{source} gives ", step.relation, f".{reason}"])
        else:
            yield Paragraph(f"{source} gives")
            yield Equations([Equation(step.relation.lhs, step.relation.rhs, step.relation.rel_op)])
            yield Paragraph(reason.strip())
    if found.summary == "never stable":
        yield Paragraph("They cannot all hold together, as a decision procedure for real polynomials confirms.")
    elif found.summary == "conditional":
        yield Paragraph(
            "So the stated inequalities, which also make the equilibrium exist, are sufficient. Conversely, its "
            "existence and the requirements above imply them. Each implication was checked by computer algebra."
        )


def _reason(premises: tuple[int, ...], stated: int) -> str:
    if premises and stated == 1:
        return " That follows from the stated inequality."
    if not premises or premises[-1] >= len(_ORDINALS):
        return f" That follows from the {'stated inequalities' if premises else 'hypotheses'}."
    *others, last = (_ORDINALS[place] for place in premises)
    named = f"{', '.join(others)} and {last} inequalities" if others else f"{last} inequality"
    return f" That follows from the {named} of the statement."
