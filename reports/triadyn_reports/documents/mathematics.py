"""Lays out displayed equations in LaTeX, broken into lines that fit a page."""

import re

from triadyn_reports.documents.blocks import Equation
from triadyn_symbolic.typed.notation import latex

LINE_WIDTH = 62
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "~": r"\approx"}


def printed_width(source: str) -> float:
    """Roughly, in characters."""
    bare = re.sub(r"\\(left|right|frac|math[a-z]+|operatorname)", "", source)
    bare = re.sub(r"[{} ]", "", re.sub(r"\\[A-Za-z]+", "x", bare))
    return len(bare) - 1.3 * (bare.count("_") + bare.count("^")) + 1.2 * len(re.findall(r" [-+] ", source))


def _lines(source: str, width: float) -> list[str]:
    if printed_width(source) <= width or r"\begin" in source:
        return [source]
    # A \left and its \right must share a line, so a long expression gets plain brackets.
    source = re.sub(r"\\(left|right)(?![a-z])", "", source)
    lines, depth, start, last = [], 0, 0, 0
    for match in re.finditer(r"[{}]| [-+] |$", source):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0 and match[0] != "}":
            if last > start and printed_width(source[start : match.start()]) > width:
                lines.append(source[start:last])
                start = last
            last = match.start()
    return [*lines, source[start:]]


def aligned_rows(equation: Equation) -> list[tuple[str, str]]:
    """The two columns of each line: the left side, and the relation with the right side."""
    left, relation = latex(equation.left), _RELATIONS.get(equation.relation, equation.relation)
    first, *rest = _lines(latex(equation.right), LINE_WIDTH - min(printed_width(left), 20) - len(equation.note) / 2)
    note = rf" \qquad \text{{({equation.note.replace('–', '-')})}}" if equation.note else ""
    rows = [(left, f"{relation} {first}"), *(("", rf"\quad {{}}{line}") for line in rest)]
    return [*rows[:-1], (rows[-1][0], rows[-1][1] + note)]


def aligned(equations: list[Equation]) -> str:
    return " \\\\\n".join(f"{left} &{right}" for equation in equations for left, right in aligned_rows(equation))
