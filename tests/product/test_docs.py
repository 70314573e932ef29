"""Every Python block, triadyn command and study in the manual runs, and every link leads somewhere."""

import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {"methods.md", "gans.md", "pnm.md", "nonlinear.md", "simulation.md", "closed-forms.md", "noise.md"}
SLOW_PAGES |= {"finite-games.md", "own-models.md", "gallery.md", "papers.md"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.name, marks=[pytest.mark.slow] if p.name in SLOW_PAGES else []) for p in PAGES]
)
def test_examples_and_links(page, cli):
    if "import torch" in page.read_text(encoding="utf-8"):
        pytest.importorskip("torch")
    shutil.copytree(ROOT / "examples", "examples")
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": __name__})
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("triadyn "):
            status, _, errors = cli(*shlex.split(line)[1:])
            assert status == 0, errors
    for link in re.findall(r'\]\(([^)#:]+)\)|src="([^"]+)"', page.read_text(encoding="utf-8")):
        assert (page.parent / "".join(link)).exists()


@pytest.mark.parametrize("study", sorted((ROOT / "examples").glob("*.toml")), ids=lambda study: study.name)
@pytest.mark.slow
def test_each_example_study_derives_and_maps(study, cli):
    for command in (["derive", "-o", "a.tex"], ["map", "--check", "-o", "a.png"]):
        status, _, errors = cli(command[0], study, *command[1:])
        assert status == 0, errors


def test_the_notebook_runs():
    cells = json.loads((ROOT / "examples" / "tour.ipynb").read_text(encoding="utf-8"))["cells"]
    names = {}
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), names)
    assert names["best"].radius < 0.5


def test_the_tutorial_shows_the_example_as_it_is():
    (shown,) = blocks(ROOT / "docs" / "tutorial.md", "toml")
    assert tomllib.loads(shown) == tomllib.loads((ROOT / "examples" / "cournot.toml").read_text())


@pytest.mark.slow
def test_the_table_of_methods_is_current(cli):
    page = ROOT / "docs" / "methods.md"
    (command,) = (line for line in "".join(blocks(page, "sh")).splitlines() if "table.md" in line)
    assert cli(*shlex.split(command)[1:])[0] == 0

    def radii(text):
        rows = re.findall(r"^\| (\S+) \| (simultaneous|alternating) \| \w+ \| ([\d.]+)", text, re.MULTILINE)
        return {(method, order): float(radius) for method, order, radius in rows}

    fresh = radii(Path("table.md").read_text(encoding="utf-8"))
    assert len(fresh) > 20 and radii(page.read_text(encoding="utf-8")) == pytest.approx(fresh, abs=2e-3)
