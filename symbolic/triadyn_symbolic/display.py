"""How results show themselves, in a terminal and in Jupyter."""

import re

from triadyn_symbolic.typed.notation import latex, text


class Shown:
    def lines(self) -> list[list[object]]:
        """Each line is a sequence of plain text and SymPy objects."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join("".join(p if isinstance(p, str) else text(p) for p in line) for line in self.lines())

    def _repr_markdown_(self) -> str:
        lines = ("".join(markdown_text(p) if isinstance(p, str) else f"${latex(p)}$" for p in line) for line in self.lines())
        return "  \n".join(lines)


def markdown_text(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$#&])", r"\\\1", words)
