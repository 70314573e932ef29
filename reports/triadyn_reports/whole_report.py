"""The whole analysis of one model, as a document and as a folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_numeric.analyses.check import check
from triadyn_numeric.analyses.radius_map import radius_map
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.analyses.stable_set import stable_set
from triadyn_numeric.storage.files import check_folder, write_bytes, write_each
from triadyn_numeric.support.grid import Axis, Grid
from triadyn_numeric.support.workers import Progress
from triadyn_reports.documents.blocks import Block, Heading, Paragraph, Picture, Table, listed
from triadyn_reports.documents.derivation import derive
from triadyn_reports.documents.document import Document
from triadyn_reports.documents.proposition import as_proposition
from triadyn_reports.documents.results import intervals, report, stable_set_document
from triadyn_reports.figures import canvas
from triadyn_reports.figures.plot import plot
from triadyn_reports.seals import is_intact, sealed
from triadyn_symbolic.closed_form.conditions import Conditions, conditions
from triadyn_symbolic.closed_form.normal_form import normal_form
from triadyn_symbolic.listing import equilibria
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

FILES = ("report.html", "report.tex", "region.png", "reproduce.sh")


@dataclass
class WholeReport:
    system: System
    values: Values
    holds: bool = True
    """False once simulation has disagreed with the map."""

    @cached_property
    def _grid(self) -> Grid:
        return Grid.of(self.values)

    @cached_property
    def _conditions(self) -> Conditions:
        return conditions(self.system, self._grid.fixed)

    def document(self, progress: Progress | None = None) -> Document:
        parts: dict[str, Callable[[], Sequence[Block]]] = {
            "Equilibria": lambda: report(equilibria(self.system, self._grid.fixed)).blocks,
            "Derivation": self._derivation,
            "Stability conditions": lambda: as_proposition(self._conditions),
            "Bifurcations": lambda: list(self._bifurcations()),
            "Region and check" if self._grid.axes else "Verdict": lambda: list(self._region()),
        }
        blocks: list[Block] = []
        for done, (name, part) in enumerate(parts.items(), 1):
            try:
                own = part()
            except InputError as error:
                own = [Paragraph(f"This part is left out. {' '.join(str(error).split())}")]
            blocks += own if isinstance(own[0], Heading) else [Heading(name), *own]
            if progress:
                progress(done, len(parts))
        return Document("Analysis", blocks)

    def _derivation(self) -> Sequence[Block]:
        blocks = list(derive(self.system, self._grid.fixed).blocks)
        return blocks[: blocks.index(last)] if (last := Heading("Stability conditions")) in blocks else blocks

    def _bifurcations(self) -> Iterator[Block]:
        """Along the first range, with the others at their middles."""
        if not self._grid.axes:
            raise InputError("Give a parameter a range, such as eta=0:1:101, to follow it.")
        (name, _), *others = self._grid.axes.items()
        middles = {other: _round_middle(axis) for other, axis in others}
        values = self._grid.fixed | middles
        found = stable_set(self.system, name, values)
        if middles:
            yield Paragraph(["Let ", *listed([sp.Eq(sp.Symbol(other), x) for other, x in middles.items()]), "."])
        yield from stable_set_document(found, name).blocks
        ends = dict.fromkeys(end for piece in intervals(found) for end in (piece.inf, piece.sup) if end.is_finite)
        if ends and self.system.has_formulas and not self.system.step_map.is_linear:
            rows = [[[sp.Symbol(name), f" = {float(end):.6g}"], self._at_end(values | {name: end})] for end in ends]
            yield Table(["End", "What happens there"], rows)

    def _at_end(self, values: Values) -> str:
        try:
            found = normal_form(self.system, values)
        except InputError as error:
            return " ".join(str(error).partition(". ")[0].split())
        words = ", ".join(str(word) for word in (found.kind, found.criticality) if word)
        return words.replace("neimark-sacker", "Neimark–Sacker").replace("hopf", "Hopf")

    def _region(self) -> Iterator[Block]:
        if not self._grid.axes:
            yield from report(stability(self.system, self.values)).blocks
            return
        canvas.check_drawable(self._grid.shape)
        region = radius_map(self.system, self.values)
        try:
            figure = plot(region, boundaries=self._conditions)
        except InputError:
            figure = plot(region)
        yield Picture(FILES[2], canvas.png(figure, 150), f"The radius and the verdict in {self._grid.size:,} cells.")
        try:
            measured = check(self.system, region)
        except InputError as error:
            yield Paragraph(f"The check is left out. {error}")
        else:
            self.holds = measured.holds
            yield Paragraph(" ".join(str(measured).split()))


def _round_middle(axis: Axis) -> sp.Expr:
    """As few digits as keep it within a tenth of the range from the middle."""
    middle = axis[len(axis) // 2]
    rounded = (sp.Rational(f"{float(middle):.{digits}g}") for digits in range(1, 8))
    return next((value for value in rounded if abs(value - middle) <= abs(axis[-1] - axis[0]) / 10), middle)


def check_report_folder(folder: Path) -> None:
    check_folder(folder, FILES, lambda path: is_intact(path.read_bytes()))


def write_report(document: Document, script: str, folder: Path) -> None:
    check_report_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    pages = {FILES[0]: document.html(), FILES[1]: document.latex(), FILES[3]: script}
    contents = document.pictures() | {name: page.encode() for name, page in pages.items()}
    write_each({folder / name: partial(write_bytes, folder / name, sealed(data)) for name, data in contents.items()})
    (folder / FILES[3]).chmod(0o755)
