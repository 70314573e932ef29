"""No command or call replaces a file that the user did not name and that triadyn did not write."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import triadyn as td
from triadyn_reports import gan_folder
from triadyn_reports.audits import folder as audits
from triadyn_reports.documents.blocks import Paragraph, Picture
from triadyn_reports.documents.document import Document

COMMITTED = Path(__file__).parents[2] / "reports" / "paper"
GAN, PNM = ["gan", "vanilla", "--steps", "0", "--hidden", "2"], ["pnm", "--iterations", "0"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def png(shade, mode="P"):
    Image.new(mode, (2, 2), (shade, 0, 0)).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def document(shade):
    return Document(audits.GANS.title, [Paragraph(f"Shade {shade}"), Picture("figure1.png", png(shade), "")])


@pytest.fixture(scope="module", autouse=True)
def _without_attacks():
    """The verdict takes seconds, and these tests are about files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gan_folder, "judged", lambda _: {})
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    td.gans.write_results(td.gans.train("squid", steps=0, hidden=[2], folder=folder), folder)
    return folder


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((GAN, name) for name in ("samples.csv", "history.csv", "metrics.json", "samples.png", "curves.png")),
        (GAN, "data.npz"),
        (PNM, "samples.csv"),
        (["paper"], "README.md"),
        (["paper"], "index.html"),
        (["paper"], "figure3.png"),
        (["paper", "--gans"], "pnm-figure4.png"),
    ],
)
def test_a_users_file_stops_the_command_before_it_writes_anything(command, name, cli):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"mine": 1}')
    status, _, err = cli(*command, "-o", "mine")
    assert status == 2 and f"would replace {name}" in err and contents("mine") == {name: b'{"mine": 1}'}


@pytest.mark.parametrize("name", ["data.npz", "model.npz"])
def test_a_users_arrays_are_kept(name, trained, tmp_path):
    np.savez(tmp_path / name, points=np.eye(2))
    before = contents(tmp_path)
    for job in (td.gans.load(trained).save, lambda folder: td.gans.train(steps=0, hidden=[2], folder=folder)):
        with pytest.raises(td.InputError):
            job(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["samples.csv", "history.csv", "curves.png"])
def test_a_result_that_the_user_changed_is_kept(name, run):
    (run / name).write_bytes((run / name).read_bytes() + b"a note\n")
    before = contents(run)
    with pytest.raises(td.InputError, match=name):
        td.gans.write_results(td.gans.load(run), run)
    assert contents(run) == before


def test_a_users_exploitability_is_neither_replaced_nor_removed(run, cli):
    (run / "exploitability.json").write_text('{"model": "mine"}')
    (run / "exploitability.png").write_bytes(png(1))
    assert "would replace exploitability.json, exploitability.png" in cli("exploit", run)[2]
    td.gans.write_results(td.gans.load(run), run)
    assert (run / "exploitability.json").exists() and (run / "exploitability.png").read_bytes() == png(1)


def test_a_folder_without_checksums_is_known_by_its_form(run):
    facts = json.loads((run / "metrics.json").read_text())
    del facts["checksums"]
    (run / "metrics.json").write_text(json.dumps(facts))
    Figure().savefig(run / "curves.png")
    gan_folder.check_results(run)
    (run / "samples.csv").write_text("x1,x2,label\n" + "1,2,a\n" * 60)
    with pytest.raises(td.InputError, match=r"replace samples\.csv in"):
        gan_folder.check_results(run)


def test_a_figure_that_fails_costs_no_other_file(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(gan_folder, "samples_figure", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        td.gans.write_results(td.gans.load(trained), tmp_path)
    assert set(contents(tmp_path)) == {"curves.png", "metrics.json", "samples.csv", "history.csv"}


@pytest.mark.parametrize("suffix", [".md", ".tex", ".txt"])
def test_pictures_beside_a_document(suffix, tmp_path):
    page, picture = tmp_path / f"note{suffix}", tmp_path / "figure1.png"
    picture.write_bytes(png(1))
    with pytest.raises(td.InputError, match="figure1"):
        document(2).save(page)
    assert contents(tmp_path) == {"figure1.png": png(1)}
    picture.unlink()
    for shade in (2, 3):
        document(shade).save(page)
        with Image.open(picture) as image:
            assert image.convert("RGB").getpixel((0, 0)) == (shade, 0, 0)
    picture.write_bytes(png(1))  # As release 0.1.0 left it.
    document(4).save(page)
    picture.write_bytes(png(1, "RGB"))
    with pytest.raises(td.InputError, match="figure1"):
        document(5).save(page)


def test_an_audit_replaces_its_pages_until_they_are_edited(tmp_path):
    page = tmp_path / "gans.md"
    audits.GANS.write(document(1), tmp_path)
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))  # As git checks it out on Windows.
    audits.GANS.write(document(2), tmp_path)
    page.write_bytes(page.read_bytes().replace(b"Shade 2", b"My remark"))
    with pytest.raises(td.InputError, match=r"replace gans\.md in"):
        audits.GANS.write(document(3), tmp_path)


def test_the_committed_audits_can_be_rewritten():
    everything = (audits.SMOOTH_GAMES, audits.GANS, audits.PNM)
    for files in everything:
        files.check(COMMITTED)
    assert {name for files in everything for name in files.pictures} == {path.name for path in COMMITTED.glob("*.png")}
