"""The files of each audit, which are known before the minutes that it takes to run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from triadyn_numeric.storage.files import check_folder, write_bytes, write_each
from triadyn_reports.documents.document import Document
from triadyn_reports.documents.ownership import is_our_page, is_our_picture
from triadyn_reports.seals import sealed


@dataclass(frozen=True)
class AuditFiles:
    title: str
    markdown: str
    html: str
    pictures: tuple[str, ...]

    def check(self, folder: Path) -> None:
        def is_ours(path: Path) -> bool:
            if path.name in self.pictures:
                return is_our_picture(path, self.title, self.pictures, [folder / self.markdown])
            return is_our_page(path, self.title)

        check_folder(folder, [self.markdown, self.html, *self.pictures], is_ours)

    def write(self, document: Document, folder: Path) -> None:
        assert document.pictures().keys() <= set(self.pictures)
        self.check(folder)
        folder.mkdir(parents=True, exist_ok=True)
        pages = {self.markdown: document.markdown().encode(), self.html: document.html().encode()}
        contents = {folder / name: sealed(content) for name, content in (document.pictures() | pages).items()}
        write_each({path: partial(write_bytes, path, content) for path, content in contents.items()})


SMOOTH_GAMES = AuditFiles(
    "Three-Player Game Training Dynamics: a reproduction, with corrections",
    "README.md",
    "index.html",
    (
        "region.png",
        "figure3.png",
        "figure4.png",
        "figure5.png",
        "figure6.png",
        "figure8.png",
        "averaged.png",
        "axes.png",
    ),
)
GANS = AuditFiles(
    "Three-Player Game Training Dynamics: the GANs",
    "gans.md",
    "gans.html",
    ("figure1.png", "figure7.png", "spectrum.png"),
)
PNM = AuditFiles(
    "Beyond Local Nash Equilibria for Adversarial Networks: a reproduction",
    "pnm.md",
    "pnm.html",
    ("pnm-figure2.png", "pnm-figure3.png", "pnm-figure4.png"),
)
