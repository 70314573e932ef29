"""The parts of a document. Strings are always plain text, and SymPy objects are always mathematics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

Prose = str | Sequence[sp.Basic | str]
"""Text, or a sequence of text and inline mathematics."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    prose: Prose


@dataclass(frozen=True)
class Equation:
    left: sp.Basic
    right: sp.Basic
    relation: str = "="
    """One of =, <, <=, >, >=, != and ~ (approximately)."""
    note: str = ""


@dataclass(frozen=True)
class Equations:
    rows: Sequence[Equation]


@dataclass(frozen=True)
class Table:
    header: Sequence[Prose]
    rows: Sequence[Sequence[Prose]]


@dataclass(frozen=True)
class Picture:
    """Markdown and LaTeX refer to the file `name`, which is written beside them; HTML embeds it."""

    name: str
    png: bytes
    caption: str


@dataclass(frozen=True)
class Proposition:
    label: str
    statement: Sequence["Block"]
    proof: Sequence["Block"]


Block = Heading | Paragraph | Equations | Table | Picture | Proposition


class Chain(sp.Basic):  # type: ignore[misc]
    """Relations that share their sides, such as −1 < β < 1, as one formula."""

    def _written(self, printer: Any, signs: dict[str, str]) -> str:
        further = (f" {signs.get(r.rel_op, r.rel_op)} {printer._print(r.rhs)}" for r in self.args)
        return str(printer._print(self.args[0].lhs)) + "".join(further)

    def _latex(self, printer: Any) -> str:
        return self._written(printer, {"<=": r"\le"})

    def _sympystr(self, printer: Any) -> str:
        return self._written(printer, {"<=": "≤"})


def parts(prose: Prose) -> Sequence[sp.Basic | str]:
    return [prose] if isinstance(prose, str) else prose


def listed(items: Sequence[sp.Basic | str], separator: str = ", ") -> list[sp.Basic | str]:
    return [part for item in items for part in (separator, item)][1:]
