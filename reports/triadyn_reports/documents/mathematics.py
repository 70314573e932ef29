"""Lays out displayed equations in LaTeX, broken into lines that fit a page."""

import re
from collections.abc import Sequence

from triadyn_reports.documents.blocks import Equation
from triadyn_symbolic.typed.notation import latex

LINE_WIDTH = 70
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
    lines = []
    depth = 0
    start = 0
    last = 0
    unbroken = re.sub(
        r"\([^()]*\)", lambda m: m[0].replace(" ", "~") if printed_width(m[0]) < width / 3 else m[0], source
    )
    for match in re.finditer(r"[{}()]| [-+] |$", unbroken):
        depth += {"{": 3, "}": -3, "(": 1, ")": -1}.get(match[0], 0)
        if depth < 3 and match[0] not in list("{}()"):  # Never inside braces, nor deep inside brackets.
            if last > start + 4 and printed_width(source[start : match.start()]) > width:
                lines.append(source[start:last])
                start = last
            last = match.start()
    return [*lines, source[start:]]


def aligned_rows(equations: Sequence[Equation], whole: float = LINE_WIDTH) -> list[tuple[str, str]]:
    """Two columns for each line. They meet at the relation, unless a left side is long; then the first is empty."""
    is_flush = any(printed_width(latex(equation.left)) > 16 for equation in equations)
    return [row for equation in equations for row in _rows(equation, is_flush, whole)]


def _rows(equation: Equation, is_flush: bool, whole: float) -> list[tuple[str, str]]:
    left = latex(equation.left)
    relation = _RELATIONS.get(equation.relation, equation.relation)
    right = latex(equation.right)
    width = whole - len(equation.note) / 2
    if not is_flush:
        first, *rest = _lines(right, width - printed_width(left))
        first = f"{relation} {first}"
    elif printed_width(left + right) <= width:
        left, first, rest = "", f"{left} {relation} {right}", []
    else:
        left, (first, *rest) = "", [*_lines(left, whole), *_lines(f"{relation} {right}", width)]
    note = rf" \qquad \text{{({equation.note.replace('–', '-').replace('−', '-')})}}" if equation.note else ""
    rows = [(left, first), *(("", rf"\quad {{}}{line}") for line in rest)]
    return [*rows[:-1], (rows[-1][0], rows[-1][1] + note)]


def aligned(equations: Sequence[Equation], width: float = LINE_WIDTH) -> str:
    return " \\\\\n".join(f"{left} &{right}" for left, right in aligned_rows(equations, width))
