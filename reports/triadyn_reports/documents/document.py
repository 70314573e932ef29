"""A document that prints, saves and shows itself in Jupyter."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from triadyn_numeric.files import as_path, check_output, replacing

from triadyn_reports.documents.blocks import Block, Picture
from triadyn_reports.documents.writers import as_html, as_latex, as_markdown, as_text

WRITERS = {".txt": as_text, ".md": as_markdown, ".tex": as_latex, ".html": as_html}


@dataclass(frozen=True, repr=False)
class Document:
    title: str
    blocks: Sequence[Block]

    def text(self) -> str:
        return as_text(self.title, self.blocks)

    def markdown(self) -> str:
        return as_markdown(self.title, self.blocks)

    def latex(self) -> str:
        """A whole file for pdflatex; its equations need only amsmath."""
        return as_latex(self.title, self.blocks)

    def html(self) -> str:
        """A whole page with MathML, which loads nothing from elsewhere."""
        return as_html(self.title, self.blocks)

    def save(self, path: str | PathLike[str]) -> None:
        """Write .txt, .md, .tex or .html, as the name says."""
        path = as_path(path)
        check_output(path, WRITERS)
        files = {path: WRITERS[path.suffix.lower()](self.title, self.blocks).encode()}
        if path.suffix.lower() != ".html":
            files |= {path.with_name(block.name): block.png for block in self.blocks if isinstance(block, Picture)}
        for target, content in files.items():
            with replacing(target) as temporary:
                temporary.write_bytes(content)

    __repr__ = text
    _repr_markdown_ = markdown
