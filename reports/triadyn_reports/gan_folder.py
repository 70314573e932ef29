"""The files that training and attacks leave beside a model."""

import csv
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from triadyn_numeric.datasets import FORMAT_VERSION
from triadyn_numeric.files import as_path, replacing
from triadyn_numeric.gans.exploit import Exploitability
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.metrics import SAMPLES, evaluate
from triadyn_numeric.gans.model import Folder, Model
from triadyn_numeric.tables import number_in

from triadyn_reports.figures.canvas import save_figure
from triadyn_reports.figures.gans import curves_figure, exploitability_figure, samples_figure


def write_results(model: Model, folder: Folder) -> dict[str, Any]:
    """Write samples.csv, metrics.json, history.csv, samples.png and curves.png, and return the metrics."""
    folder, metrics, data = as_path(folder), evaluate(model), model.data
    folder.mkdir(parents=True, exist_ok=True)
    _drop_stale_attack(model, folder)
    header = list(map(_inert, data.columns))
    if isinstance(model, GanModel) and model.is_labelled:
        each = max(100, SAMPLES // len(data.labels))
        by_label = [[[*point, _inert(label)] for point in model.sample(each, label).tolist()] for label in data.labels]
        _write_table(folder / "samples.csv", [*header, "label"], (row for rows in zip(*by_label) for row in rows))
    else:
        _write_table(folder / "samples.csv", header, model.sample(SAMPLES).tolist())
    _write_table(folder / "history.csv", list(model.history), zip(*model.history.values()))
    _write_json(folder / "metrics.json", metrics | {"settings": model.settings})
    save_figure(samples_figure(model), folder / "samples.png")
    save_figure(curves_figure(model), folder / "curves.png")
    return metrics


def write_exploitability(result: Exploitability, model: Model, folder: Path) -> None:
    _write_json(folder / "exploitability.json", result.facts() | {"model": model.summary()})
    save_figure(exploitability_figure(result), folder / "exploitability.png")


def _drop_stale_attack(model: Model, folder: Path) -> None:
    """Results of an attack on the model as it was before training went on."""
    path = folder / "exploitability.json"
    with suppress(OSError, ValueError, KeyError):
        if json.loads(path.read_text(encoding="utf-8"))["model"] != model.summary():
            path.unlink()
            path.with_suffix(".png").unlink()


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _write_json(path: Path, facts: dict[str, Any]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps({"format_version": FORMAT_VERSION} | facts, indent=2) + "\n", encoding="utf-8")


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if len(text) > 1 and text[0] in "=+-@" and number_in(text) is None else text
