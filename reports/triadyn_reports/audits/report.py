"""The audit as one document."""

from collections.abc import Iterator

import sympy as sp

from triadyn_core.vocabulary import Outcome
from triadyn_numeric.support.workers import Progress, check_helpers
from triadyn_reports.audits import pictures
from triadyn_reports.audits.chance import chance
from triadyn_reports.audits.claims import claim_findings
from triadyn_reports.audits.equations import equation_findings
from triadyn_reports.audits.experiments import GENERAL, RANDOM_STARTS, SYMMETRIC, Experiments, triad
from triadyn_reports.audits.explanation import explanation
from triadyn_reports.audits.finding import Judgement, findings_table
from triadyn_reports.audits.folder import SMOOTH_GAMES
from triadyn_reports.documents.blocks import Block, Heading, Paragraph, Table
from triadyn_reports.documents.document import Document
from triadyn_reports.documents.inequalities import condition_blocks, small_step_blocks
from triadyn_reports.documents.results import stable_set_document
from triadyn_symbolic.analysis.polynomial import transverse_polynomial
from triadyn_symbolic.closed_form.conditions import conditions
from triadyn_symbolic.closed_form.region_claims import disagreements
from triadyn_symbolic.closed_form.stable_set import stable_set
from triadyn_symbolic.listing import equilibria
from triadyn_symbolic.model.order import NAMED_ORDERS


def audit(*, progress: Progress | None = None) -> Document:
    """Reproduces "Three-Player Game Training Dynamics" and checks it. Every finding is computed in this call.

    Args:
        progress: Called with the work done and the work in all.

    Returns:
        A document with each claim, its judgement and the figures.

    >>> td.audit(progress=0.5)
    Traceback (most recent call last):
    InputError: progress must be a function...
    """
    check_helpers(None, progress)
    runs = Experiments()
    blocks = list[Block]()
    sections = (_equations, _closed_forms, _claims, _figures, explanation, _axes, chance)
    for done, section in enumerate(sections, 1):
        blocks += section(runs)
        if progress:
            progress(done, len(sections))
    opening = Paragraph(
        "This note reproduces the smooth games of “Three-Player Game Training Dynamics” (arXiv 2208.06531) and checks "
        "each of its equations and claims about them. The update rules are right, and so is the main conclusion about "
        "maximizer-first play. Two signs in Eq. 10 carry into Eq. 12, and some observations depend on the starting "
        "point, which the paper does not state. Every entry below is computed by the command “triadyn paper”."
    )
    return Document(SMOOTH_GAMES.title, [opening, *blocks])


def _equations(_: Experiments) -> Iterator[Block]:
    findings = equation_findings()
    yield from (Heading("The equations"), findings_table("Equation", findings))
    for finding in findings:
        if finding.judgement is Judgement.FAILS:
            yield from (Heading(f"Correction to {finding.subject}"), *finding.correction)


def _closed_forms(runs: Experiments) -> Iterator[Block]:
    dual = runs.dual["alternating"]
    yield from (Heading("Where the dual bilinear game converges"), pictures.stability_region(runs))
    yield Paragraph("Alternating and maximizer-first play, with one momentum for all:")
    yield from condition_blocks(conditions(dual, {"beta": "beta"}))
    yield Paragraph("With a momentum for each player:")
    yield from condition_blocks(general := conditions(dual))
    if general.small_steps:
        yield from small_step_blocks(general.small_steps)
        first, second, third = (1 / (1 - beta) for beta in sp.symbols("beta_theta beta_phi beta_psi"))
        rule = first + (second**2 + third**2) / (second + third) < 2
        if disagreements(rule, general.small_steps.inequalities, general.assumption)[1]:
            u = sp.symbols("u_theta u_phi u_psi")
            short = sp.Lt(u[0] + (u[1] ** 2 + u[2] ** 2) / (u[1] + u[2]), 2)
            yield Paragraph(
                [
                    "With ",
                    sp.Eq(sp.Symbol("u"), 1 / (1 - sp.Symbol("beta"))),
                    " for each player, the small-step condition is the same as ",
                    short,
                    ".",
                ]
            )
    yield Paragraph("The stable steps need not start at 0. Take the momenta (−1/2, 3/10, 3/10).")
    yield from stable_set_document(stable_set(dual, "eta", triad((-0.5, 0.3, 0.3))), "eta").blocks
    yield Paragraph("Simultaneous play, with any momenta:")
    yield from condition_blocks(conditions(runs.dual["simultaneous"]))


def _claims(runs: Experiments) -> Iterator[Block]:
    yield Heading("The claims of sections 5 and 7")
    yield Paragraph(
        f"Runs start at rest from (θ, φ, ψ) = {SYMMETRIC} or {GENERAL}, or from {len(RANDOM_STARTS)} random points "
        "whose coordinates are uniform on (−1, 1). Unless stated, η = 0.02 and there are 100,000 steps in float64."
    )
    yield findings_table("Claim", claim_findings(runs))


def _figures(runs: Experiments) -> Iterator[Block]:
    yield Heading("The figures")
    yield from pictures.paper_figures(runs)
    yield Paragraph("In Figure 6, the numbers of triads that end nearer than 0.1, 0.5 and 1, and that overflow:")

    def counts(order: str, start: tuple[float, ...]) -> str:
        lost = int((runs.grid(order, start)["outcome"] == Outcome.DIVERGED).sum())
        return f"{' / '.join(str(runs.nearer(order, start, limit)) for limit in (0.1, 0.5, 1))}; {lost} overflow"

    yield Table(
        ["Start", *NAMED_ORDERS],
        [[str(s), *(counts(order, s) for order in NAMED_ORDERS)] for s in (SYMMETRIC, GENERAL)],
    )


def _axes(runs: Experiments) -> Iterator[Block]:
    yield Heading("The trilinear game's axes of equilibria")
    yield Paragraph(
        "The origin cannot be linearised, but every other point of the three axes can. At position r, the polynomial "
        "below decides whether the axis attracts. The root at 1 along the axis is removed."
    )
    rows = [
        [
            order,
            [sp.Symbol(next(name for name, value in axis.items() if value != 0))],
            [transverse_polynomial(system.at(axis))],
        ]
        for order in NAMED_ORDERS
        for system in [runs.trilinear[order]]
        for axis in equilibria(system)
    ]
    yield from (Table(["Order", "Axis", "Polynomial"], rows), pictures.attracting_parts(runs))
