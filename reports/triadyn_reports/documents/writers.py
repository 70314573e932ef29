"""One writer for each format. Each escapes the text that it is given."""

import base64
import html
import re
import textwrap
from collections.abc import Callable, Sequence

import sympy as sp

from triadyn_core.display import columns, markdown_text
from triadyn_core.names import GREEK
from triadyn_reports.documents.blocks import (
    Block,
    Equation,
    Equations,
    Heading,
    Paragraph,
    Picture,
    Proposition,
    Prose,
    Table,
    parts,
)
from triadyn_reports.documents.mathematics import LINE_WIDTH, aligned, aligned_rows, printed_width
from triadyn_symbolic.typed.notation import latex, text

_TERMINAL_WIDTH = 110
_COLUMN_WIDTH = 40
_DEFINITIONS = {
    r"\triadynfit": r"\providecommand{\triadynfit}[1]"
    r"{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}",
    r"\begin{proposition}": r"\ifdefined\proposition\else\newtheorem{proposition}{Proposition}\fi",
}
_STYLE = """
body { font: 17px/1.5 Georgia, serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1a1a1a; }
h1, h2 { font-family: system-ui, sans-serif; line-height: 1.2; } h2 { margin-top: 2rem; }
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", math; }
.equations { display: grid; grid-template-columns: max-content 1fr; gap: .4em .3em; align-items: baseline;
  margin: 1em 2em; padding: .3em 0; overflow-x: auto; overflow-y: hidden; }
.equations > :nth-child(odd) { text-align: right; }
table { border-collapse: collapse; font-size: 15px; }
th, td { text-align: left; vertical-align: top; padding: .35em .7em; }
tr { border-bottom: 1px solid #ccc; } img { max-width: 100%; }
figure { margin: 1.5em 0; } figcaption { font-size: 15px; }
"""
_LATEX_CHARACTERS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{letter: f"$\\{name}$" for name, letter in GREEK.items() if name != "omicron"},
    **{character: f"${character}$" for character in "<>|"},
    **{raised: f"$^{digit}$" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "−": "$-$",
    "…": r"\dots{}",
    "×": r"$\times$",
    "≈": r"$\approx$",
    "·": r"$\cdot$",
    "≤": r"$\le$",
    "√": r"$\surd$",
    "“": "``",
    "”": "''",
}


def _joined(prose: Prose, words: Callable[[str], str], mathematics: Callable[[sp.Basic | str], str]) -> str:
    return "".join(words(part) if isinstance(part, str) else mathematics(part) for part in parts(prose))


def _text_equation(equation: Equation) -> str:
    relation = {"<=": "≤", ">=": "≥", "!=": "≠", "~": "≈"}.get(equation.relation, equation.relation)
    left = f"  {text(equation.left)} {relation} "
    if getattr(equation.right, "is_Matrix", False) and hasattr(equation.right, "tolist"):
        rows = [[text(entry) for entry in row] for row in equation.right.tolist()]
        lines = [f"[ {line} ]" for line in columns(rows, str.center)]
        return "\n".join(
            (left if i == (len(lines) - 1) // 2 else " " * len(left)) + line for i, line in enumerate(lines)
        )
    right = text(equation.right) + (f"    ({equation.note})" if equation.note else "")
    return textwrap.fill(right, _TERMINAL_WIDTH, initial_indent=left, subsequent_indent=" " * 8, break_long_words=False)


def _spelled_out(proposition: Proposition) -> list[Block]:
    return [Paragraph("Proposition."), *proposition.statement, Paragraph("Proof."), *proposition.proof]


def as_text(title: str, blocks: Sequence[Block]) -> str:
    def write(block: Block) -> str:
        match block:
            case Heading():
                return f"{block.text}\n{'─' * len(block.text)}"
            case Paragraph():
                return textwrap.fill(_joined(block.prose, str, text), _TERMINAL_WIDTH, break_long_words=False)
            case Equations():
                return "\n".join(map(_text_equation, block.rows))
            case Table():
                rows = [[_joined(cell, str, text) for cell in row] for row in (block.header, *block.rows)]
                return "\n".join(columns(rows))
            case Picture():
                return f"[{block.name}] {block.caption}"
            case Proposition():
                return "\n\n".join(map(write, _spelled_out(block)))

    return "\n\n".join([f"{title}\n{'═' * len(title)}", *map(write, blocks)])


def as_markdown(title: str, blocks: Sequence[Block]) -> str:
    escaped = markdown_text

    def prose(content: Prose) -> str:
        return _joined(content, escaped, lambda expression: f"${latex(expression).replace('|', chr(92) + 'vert ')}$")

    def write(block: Block) -> str:
        match block:
            case Heading():
                return f"## {escaped(block.text)}"
            case Paragraph():
                return prose(block.prose)
            case Equations():
                return f"$$\n\\begin{{aligned}}\n{aligned(block.rows)}\n\\end{{aligned}}\n$$"
            case Table():
                rows = [
                    list(map(prose, block.header)),
                    ["---"] * len(block.header),
                    *(map(prose, r) for r in block.rows),
                ]
                return "\n".join(f"| {' | '.join(row)} |" for row in rows)
            case Picture():
                return f"![{block.name}]({block.name})\n\n{escaped(block.caption)}"
            case Proposition():
                return "\n\n".join(map(write, _spelled_out(block)))

    return "\n\n".join([f"# {escaped(title)}", *map(write, blocks)]) + "\n"


def as_latex(title: str, blocks: Sequence[Block], standalone: bool = True) -> str:
    width = LINE_WIDTH if standalone else _COLUMN_WIDTH

    def escaped(words: str) -> str:
        return words.translate(str.maketrans(_LATEX_CHARACTERS))

    def prose(content: Prose) -> str:
        return _joined(content, escaped, lambda expression: f"${latex(expression)}$")

    def fitted(source: str) -> str:
        return f"\\begin{{center}}\\triadynfit{{{source}}}\\end{{center}}"

    def write(block: Block) -> str:
        match block:
            case Heading():
                return f"\\subsection*{{{escaped(block.text)}}}"
            case Paragraph():
                return prose(block.prose)
            case Equations():
                rows = aligned(block.rows, width)
                if r"\begin" in rows or max(map(printed_width, rows.splitlines())) > (85 if standalone else width - 6):
                    return fitted(f"$\\displaystyle\\begin{{aligned}}\n{rows}\n\\end{{aligned}}$")
                return f"\\begin{{align*}}\n{rows}\n\\end{{align*}}"
            case Table():
                header, *body = (" & ".join(map(prose, row)) + r" \\" for row in (block.header, *block.rows))
                layout = "l" * len(block.header)
                return fitted(
                    "\n".join([f"\\begin{{tabular}}{{{layout}}}", header, r"\hline", *body, r"\end{tabular}"])
                )
            case Picture():
                return f"{fitted(f'{chr(92)}includegraphics{{{block.name}}}')}\n{escaped(block.caption)}"
            case Proposition():
                statement, proof = (together(part) for part in (block.statement, block.proof))
                return (
                    f"\\begin{{proposition}}\\label{{prop:{block.label}}}\n{statement}\n\\end{{proposition}}\n\n"
                    f"\\noindent\\emph{{Proof.}} {proof}\\hfill\\rule{{1ex}}{{1ex}}"
                )

    def together(some: Sequence[Block]) -> str:
        """A display does not end its sentence."""
        joined = "\n\n".join(map(write, some)).replace("\n\n\\begin{align*}", "\n\\begin{align*}")
        return re.sub(r"(\\end\{(?:align\*|center)\})\n\n(?=[a-z])", r"\1\n", joined)

    body = together(blocks)
    definitions = [definition for name, definition in _DEFINITIONS.items() if name in body]
    if not standalone:
        return "\n".join(["% Needs amsmath and graphicx.", *definitions, body, ""])
    preamble = (
        r"\documentclass{article}",
        r"\usepackage{amsmath,amssymb,graphicx}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\allowdisplaybreaks\setlength{\parindent}{0pt}",
    )
    heading = f"\\section*{{{escaped(title)}}}\n"
    return "\n".join([*preamble, *definitions, r"\begin{document}", heading, body, r"\end{document}", ""])


def as_html(title: str, blocks: Sequence[Block]) -> str:
    from latex2mathml.converter import convert  # Its symbol table takes a while to load.

    def mathml(source: str) -> str:
        return re.sub(r' xmlns="[^"]*"', ' displaystyle="true"', convert(source)) if source else ""

    def prose(content: Prose) -> str:
        return _joined(
            content, html.escape, lambda expression: mathml(latex(expression)).replace('"true"', '"false"', 1)
        )

    def write(block: Block) -> str:
        match block:
            case Heading():
                return f"<h2>{html.escape(block.text)}</h2>"
            case Paragraph():
                return f"<p>{prose(block.prose)}</p>"
            case Equations():
                cells = (mathml(side) for row in aligned_rows(block.rows) for side in row)
                return f'<div class="equations">{"".join(f"<div>{cell}</div>" for cell in cells)}</div>'
            case Table():
                header = "".join(f"<th>{prose(cell)}</th>" for cell in block.header)
                rows = ("".join(f"<td>{prose(cell)}</td>" for cell in row) for row in block.rows)
                return f"<table>{''.join(f'<tr>{row}</tr>' for row in (header, *rows))}</table>"
            case Picture():
                data = base64.b64encode(block.png).decode()
                image = f'<img alt="{html.escape(block.name)}" src="data:image/png;base64,{data}">'
                return f"<figure>{image}<figcaption>{html.escape(block.caption)}</figcaption></figure>"
            case Proposition():
                return "\n".join(map(write, _spelled_out(block)))

    head = (
        f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{html.escape(title)}</title>'
    )
    body = "\n".join([f"<h1>{html.escape(title)}</h1>", *map(write, blocks)])
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head>\n<body>\n{body}\n</body></html>\n'
    )
