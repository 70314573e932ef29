"""Any result as a document."""

import re
from functools import partial

import sympy as sp

from triadyn_core.display import Line, Shown, Tabular
from triadyn_core.errors import InputError
from triadyn_reports.documents.blocks import Block, Chain, Paragraph, Prose, Table
from triadyn_reports.documents.document import Document
from triadyn_reports.documents.inequalities import condition_blocks, small_step_blocks, subject_of
from triadyn_reports.documents.limits import limit_document
from triadyn_reports.documents.proposition import as_proposition
from triadyn_symbolic.closed_form.conditions import Conditions
from triadyn_symbolic.closed_form.continuous_limit import ContinuousLimit
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.listing import Equilibria, ListedEquilibrium


def report(result: object) -> Document:
    """A result as a document.

    Args:
        result: Equilibria, conditions, a verdict, a stable set, a tuning, a comparison, a verification, a normal
            form or a continuous limit.

    Returns:
        A document to `print`, or to `.save` as .tex, .md, .html or .txt.

    >>> "stable exactly when" in td.report(td.conditions(td.Recurrence("x[t+1] = a*x[t]"))).text()
    True
    """
    if isinstance(result, Document):
        return result
    if isinstance(result, Conditions):
        limit = result.small_steps if result.summary == "conditional" else None
        blocks = [*condition_blocks(result), *(small_step_blocks(limit, subject_of(result.system)) if limit else ())]
        return Document("Stability conditions", blocks, partial(as_proposition, result))
    if isinstance(result, ContinuousLimit):
        return limit_document(result)
    if isinstance(result, Tabular):
        header, *rows = _in_mathematics(result) if isinstance(result, Equilibria) and result else result.table()
        return Document(
            re.sub("(?<=.)[A-Z]", lambda letter: f" {letter[0].lower()}", type(result).__name__),
            [Table(header, rows), *map(_paragraph, result.notes())],
        )
    if isinstance(result, Shown):
        return Document(type(result).__name__, list(map(_paragraph, result.lines())))
    if isinstance(result, sp.Set):
        return stable_set_document(result, "value")
    raise InputError(f"There is no document for this {type(result).__name__}. Use plot or save.")


def _in_mathematics(found: Equilibria) -> list[list[Prose]]:
    """Its table, with formulas where that has their text."""
    header, *rows = found.table()
    count = len(found[0])

    def cells(point: ListedEquilibrium, row: list[str]) -> list[Prose]:
        values = [[x] if x.free_symbols or x.is_Rational else text for x, text in zip(point.values(), row[1:])]
        named = zip(header[count + 1 :], row[count + 1 :])
        others = [[point.exists] if name == "exists where" and text != "always" else text for name, text in named]
        return [row[0], *values, *others]

    return [[header[0], *([sp.Symbol(name)] for name in found[0]), *header[count + 1 :]], *map(cells, found, rows)]


def _paragraph(line: Line) -> Paragraph:
    return Paragraph([part if isinstance(part, str) else part.expression for part in line])


def intervals(found: sp.Set) -> list[sp.Set]:
    """The intervals and the single points of a stable set, from left to right."""
    pieces = found.args if isinstance(found, sp.Union) else [found]
    split = [part for piece in pieces for part in ([piece] if piece.is_Interval else map(sp.FiniteSet, piece))]
    return sorted(split, key=lambda piece: piece.inf)


def _in_one_formula(piece: sp.Set, symbol: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Basic:
    if not piece.is_Interval:
        return sp.Eq(symbol, low, evaluate=False)
    sides = [(low, symbol, piece.left_open, piece.inf), (symbol, high, piece.right_open, piece.sup)]
    return Chain(
        *((sp.Lt if is_open else sp.Le)(a, b, evaluate=False) for a, b, is_open, end in sides if not end.is_infinite)
    )


def stable_set_document(found: sp.Set, name: str) -> Document:
    symbol = sp.Symbol(name)
    implicit = dict[sp.Expr, sp.Symbol]()

    def exact(end: sp.Expr) -> sp.Expr:
        return (
            implicit.setdefault(end, sp.Symbol(f"{name}_{len(implicit) + 1}")) if isinstance(end, sp.CRootOf) else end
        )

    opening = "A scan finds stability for" if found.has(sp.Float) else "It is stable exactly for"
    blocks: list[Block] = [Paragraph(opening if found else ["No value of ", symbol, " is stable."])]
    for piece in intervals(found):
        line = [_in_one_formula(piece, symbol, exact(piece.inf), exact(piece.sup))]
        line = ["every ", symbol] if piece == sp.S.Reals else line
        if not piece.free_symbols and not all(
            end.is_Integer or end.is_infinite or end.is_Float or isinstance(end, Enclosed)
            for end in (piece.inf, piece.sup)
        ):
            digits = (end if end.is_infinite else sp.Float(f"{float(end):.12g}", "") for end in (piece.inf, piece.sup))
            line += [", that is ", _in_one_formula(piece, symbol, *digits)]
        blocks.append(Paragraph(line))
    for end, label in implicit.items():
        polynomial = end.poly.as_expr(symbol)
        blocks.append(
            Paragraph(["where ", label, f" is real root number {end.index + 1}, from the left, of ", polynomial])
        )
    return Document("Stable set", blocks)
