"""A document that prints, saves and shows itself in Jupyter."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike

from triadyn_numeric.storage.files import as_path, check_folder, check_output, write_bytes
from triadyn_reports.documents.blocks import Block, Picture, Proposition
from triadyn_reports.documents.ownership import is_our_picture
from triadyn_reports.documents.writers import as_html, as_latex, as_markdown, as_text
from triadyn_reports.seals import sealed

WRITERS = {".txt": as_text, ".md": as_markdown, ".tex": as_latex, ".html": as_html}


@dataclass(frozen=True, repr=False)
class Document:
    title: str
    blocks: Sequence[Block]
    for_a_paper: Callable[[], Sequence[Block]] | None = field(default=None, compare=False)
    """Gives what a fragment holds instead."""

    def text(self) -> str:
        return as_text(self.title, self.blocks)

    def markdown(self) -> str:
        return as_markdown(self.title, self.blocks)

    def latex(self, standalone: bool = True, label: str = "stability") -> str:
        """A whole file for pdflatex; or a fragment for `\\input`, which fits a column and needs amsmath and graphicx.

        In a fragment, conditions are a proposition with its proof, labelled `prop:` and then `label`.
        """
        blocks = self.blocks if standalone or not self.for_a_paper else self.for_a_paper()
        name = re.sub(r"[^A-Za-z0-9]+", "-", label)
        return as_latex(
            self.title, [replace(b, label=name) if isinstance(b, Proposition) else b for b in blocks], standalone
        )

    def html(self) -> str:
        """A whole page with MathML, which loads nothing from elsewhere."""
        return as_html(self.title, self.blocks)

    def save(self, path: str | PathLike[str], standalone: bool = True) -> None:
        """Write .txt, .md, .tex or .html, as the name says. Unless `standalone`, a .tex file is a fragment.

        HTML holds its pictures. With the others they are written beside the file, but never over one of the user's own.
        """
        path = as_path(path)
        check_output(path, WRITERS)
        pictures = {} if path.suffix.lower() == ".html" else self.pictures()
        pages = [page for page in path.parent.iterdir() if page.suffix.lower() in WRITERS] if pictures else []
        check_folder(path.parent, pictures, partial(is_our_picture, title=self.title, pictures=pictures, pages=pages))
        for name, png in pictures.items():
            write_bytes(path.with_name(name), sealed(png))
        suffix = path.suffix.lower()
        content = self.latex(standalone, path.stem) if suffix == ".tex" else WRITERS[suffix](self.title, self.blocks)
        write_bytes(path, content.encode())

    def pictures(self) -> dict[str, bytes]:
        """Each as a PNG, by the name of its file."""
        return {block.name: block.png for block in self.blocks if isinstance(block, Picture)}

    __repr__ = text
    _repr_markdown_ = markdown
