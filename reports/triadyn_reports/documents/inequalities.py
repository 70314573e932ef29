"""Stability conditions as part of a document."""

from collections.abc import Iterator

import sympy as sp

from triadyn_reports.documents.blocks import Block, Chain, Equation, Equations, Paragraph, listed
from triadyn_symbolic.closed_form.conditions import Conditions
from triadyn_symbolic.closed_form.criterion import Boundary
from triadyn_symbolic.closed_form.region import Region
from triadyn_symbolic.closed_form.small_steps import SmallSteps
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.system import System


def _equation(relation: sp.Rel, note: str = "") -> Equation:
    return Equation(relation.lhs, relation.rhs, relation.rel_op.replace("==", "="), note)


def _region(region: Region, lead: list[object], always: str, never: str) -> Iterator[Block]:
    if region.summary != "conditional":
        yield Paragraph([*lead[:-1], always if region.summary == "always stable" else never])
        return
    yield Paragraph(lead if region.compact else [*lead[:-1], always.replace(".", " at any equilibrium,")])
    if region.boundaries == (Boundary.CASES,):
        yield Paragraph("one of these holds:")
        yield from (
            Paragraph(listed(sorted(sp.And.make_args(case), key=str)))
            for case in sorted(region.compact[0].args, key=str)
        )
    elif region.compact:
        yield Equations(
            [_equation(relation, boundary) for relation, boundary in zip(region.compact, region.boundaries)]
        )
    if region.definitions:
        yield Paragraph("where")
        yield Equations([Equation(name, value) for name, value in region.definitions.items()])
    if region.equations:
        yield Paragraph(f"{'and ' if region.definitions else ''}where the equilibrium is any solution of")
        yield Equations(list(map(_equation, region.equations)))
    if Boundary.AUXILIARY in region.boundaries:
        yield Paragraph(
            "An auxiliary condition is no boundary itself: it picks one of the regions that the others enclose."
        )


def _chained(assumption: sp.Basic) -> Iterator[list[object]]:
    """The parts of an assumption, with two bounds on one thing written as one chain."""
    parts = sorted(sp.And.make_args(assumption), key=lambda part: (sorted(map(str, part.free_symbols)), str(part)))
    strict = [part for part in parts if isinstance(part, sp.Lt | sp.Gt)]
    lower = {part.gts: part for part in strict if part.lts.is_number}
    upper = {part.lts: part for part in strict if part.gts.is_number and part.lts in lower}
    for part in parts:
        if part in upper.values():
            yield [Chain(sp.Lt(lower[part.lts].lts, part.lts), sp.Lt(part.lts, part.gts))]
        elif not (part in lower.values() and part.gts in upper):
            yield [part]


def in_words(assumption: sp.Basic) -> list[object]:
    return [part for item in _chained(assumption) for part in (", ", *item)][1:]


def subject_of(system: System) -> str:
    return "training" if isinstance(system, Dynamics) else "the cycle" if system.images else "the equilibrium"


def condition_blocks(found: Conditions, has_remarks: bool = True) -> Iterator[Block]:
    assumed, wanted = map(in_words, (found.assumption, found.wanted))
    if found.wanted is not sp.true:
        yield Paragraph(["Only an equilibrium with ", *wanted, " counts, and where there is none, nothing is stable."])
    subject = f"{subject_of(found.system)} is " if found.rate == 1 else "the radius is "
    opening = [subject.capitalize()] if found.assumption is sp.true else ["Assuming ", *assumed, f", {subject}"]
    stable = "locally exponentially stable" if found.is_local else "stable"
    never = "never stable by its linearisation." if found.is_local else "never stable."
    if found.is_in_mean_square:
        subject = "the linearisation is " if found.rate == 1 else "the root mean square radius of the linearisation is "
        opening = [subject.capitalize()] if found.assumption is sp.true else ["Assuming ", *assumed, f", {subject}"]
        stable = "stable in mean square"
        never = f"never {stable}."
    if found.rate == 1:
        yield from _region(found, [*opening, f"{stable} exactly when"], f"always {stable}.", never)
    else:
        yield from _region(found, [*opening, "below ", found.rate, " exactly when"], " everywhere.", " nowhere.")
    if found.was_cut_short and found.summary == "conditional" and has_remarks:
        yield Paragraph("A proof was cut short, so one of these conditions may follow from the others.")


def small_step_blocks(limit: SmallSteps, subject: str = "training") -> Iterator[Block]:
    if limit.scaled:
        yield Paragraph(["Multiply each of ", *listed(limit.scaled), " by ", limit.step, "."])
    lead = ["For small enough ", sp.Gt(limit.step, 0), f", {subject} is ", "stable when"]
    yield from _region(limit, lead, "always stable.", "never stable.")
    if limit.summary == "conditional":
        yield Paragraph(
            ["Where two sides are equal, higher powers of ", limit.step, " decide; put those values in to see how."]
        )
    if limit.margin is not None:
        yield Paragraph("To leading order, the spectral radius in the stable case is")
        yield Equations([Equation(sp.Symbol("radius"), sp.Add(1, -limit.margin, evaluate=False), "~")])
