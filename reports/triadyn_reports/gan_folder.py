"""The files that training and attacks leave beside a model.

None replaces a file of the user's. Pictures are sealed, and metrics.json holds the checksums of the tables.
"""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.exploit import Exploitability
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.metrics import SAMPLES, evaluate
from triadyn_numeric.gans.model import Folder, Model
from triadyn_numeric.gans.verdict import judged
from triadyn_numeric.storage.datasets import FORMAT_VERSION
from triadyn_numeric.storage.files import as_path, check_folder, write_bytes, write_each
from triadyn_numeric.storage.tables import number_in
from triadyn_reports.figures import canvas
from triadyn_reports.figures.gans import curves_figure, exploitability_figure, samples_figure
from triadyn_reports.figures.sheets import Sheet
from triadyn_reports.seals import checksum, has_seal, is_intact, sealed

_RESULTS = ("metrics.json", "samples.csv", "history.csv", "samples.png", "curves.png")
_ATTACK = ("exploitability.json", "exploitability.png")
_FEWEST_PER_LABEL = 100


def check_results(folder: Path) -> None:
    check_folder(folder, _RESULTS, _is_ours)


def check_attack(folder: Path) -> None:
    check_folder(folder, _ATTACK, _is_ours)


def write_results(model: Model, folder: Folder) -> JsonObject:
    """Writes samples.csv, metrics.json, history.csv, samples.png and curves.png.

    Args:
        model: A trained model.
        folder: If the user has a file of one of those names there, nothing is written.

    Returns:
        The metrics, with a `verdict` in words.

    >>> "distance" in td.gans.write_results(td.gans.train(steps=500), "results")
    True
    """
    check_results(folder := as_path(folder))
    folder.mkdir(parents=True, exist_ok=True)
    _drop_stale_attack(model, folder)
    metrics = evaluate(model) | judged(model)
    write_each(
        {
            folder / "samples.png": partial(
                _write_picture, folder / "samples.png", partial(samples_figure, Sheet(), model)
            ),
            folder / "curves.png": partial(
                _write_picture, folder / "curves.png", partial(curves_figure, Sheet(), model)
            ),
            folder / "samples.csv": partial(_write_tables, model, metrics, folder),
        }
    )
    return metrics


def write_exploitability(result: Exploitability, model: Model, folder: Path) -> None:
    check_attack(folder)
    facts, picture = (folder / name for name in _ATTACK)
    record = result.facts() | {"model": model.summary(), "checksums": []}
    write_each(
        {
            picture: partial(_write_picture, picture, partial(exploitability_figure, Sheet(), result)),
            facts: partial(_write_json, facts, record),
        }
    )


def _write_tables(model: Model, metrics: JsonObject, folder: Path) -> None:
    tables = {"samples.csv": _samples(model), "history.csv": _table(list(model.history), zip(*model.history.values()))}
    old = [checksum((folder / name).read_bytes()) for name in tables if (folder / name).exists()]
    new = list(map(checksum, tables.values()))
    facts = metrics | {"settings": model.settings}
    # Both are listed meanwhile, so that a kill at any time leaves tables that are known to be ours.
    _write_json(folder / "metrics.json", facts | {"checksums": old + new})
    for name, content in tables.items():
        write_bytes(folder / name, content)
    _write_json(folder / "metrics.json", facts | {"checksums": new})


def _samples(model: Model) -> bytes:
    header = list(map(_inert, model.data.columns))
    labels = model.data.labels
    if not (isinstance(model, GanModel) and model.is_labelled):
        return _table(header, model.sample(SAMPLES).tolist())
    each = _samples_per_label(len(labels))
    by_label = [[[*point, _inert(label)] for point in model.sample(each, label).tolist()] for label in labels]
    return _table([*header, "label"], (row for rows in zip(*by_label) for row in rows))


def _samples_per_label(labels: int) -> int:
    return max(_FEWEST_PER_LABEL, SAMPLES // labels)


def _is_ours(path: Path) -> bool:
    record = _record(path.with_name(_ATTACK[0] if path.name in _ATTACK else _RESULTS[0]))
    if path.suffix == ".json":
        return bool(record)
    content = path.read_bytes()
    if path.suffix == ".png" and has_seal(content):
        return is_intact(content)
    if "checksums" in record:  # Even an empty list shows that the folder is not from release 0.1.0.
        return checksum(content) in record["checksums"]
    return bool(record) and _is_from_first_release(path.name, content)


def _record(path: Path) -> JsonObject:
    """What triadyn wrote in metrics.json or exploitability.json; empty if it did not."""
    try:
        facts = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return facts if "format_version" in facts and ("settings" in facts or "attacks" in facts) else {}


def _is_from_first_release(name: str, content: bytes) -> bool:
    """Release 0.1.0 kept no checksums, so its files are known by their form."""
    if name.endswith(".png"):
        return b"Software\0Matplotlib" in content
    if name == "history.csv":
        return content == b"\n" or content.startswith((b"step,", b"iteration,gain,"))
    header, *rows = content.split(b"\n")[:-1] or [b""]
    labels = len({row.split(b",", header.count(b","))[-1] for row in rows}) if header.endswith(b",label") else 1
    return b"\r" not in header and labels > 0 and len(rows) == labels * _samples_per_label(labels)


def _drop_stale_attack(model: Model, folder: Path) -> None:
    """Results of an attack on the model as it was before training went on."""
    facts, picture = (folder / name for name in _ATTACK)
    if (record := _record(facts)) and record.get("model") != model.summary():
        if picture.is_file() and _is_ours(picture):
            picture.unlink()
        facts.unlink()


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue().encode()


def _write_json(path: Path, facts: JsonObject) -> None:
    write_bytes(path, (json.dumps({"format_version": FORMAT_VERSION} | facts, indent=2) + "\n").encode())


def _write_picture(path: Path, draw: Callable[[], Figure]) -> None:
    write_bytes(path, sealed(canvas.png(draw(), canvas.SAVED_DPI)))


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if len(text) > 1 and text[0] in "=+-@" and number_in(text) is None else text
