"""The files that a finished GAN run leaves beside its model."""

import csv
import json
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from triadyn_numeric.datasets import FORMAT_VERSION
from triadyn_numeric.files import replacing
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.metrics import evaluate
from triadyn_numeric.gans.model import Model
from triadyn_numeric.tables import number_in

from triadyn_reports.figures.canvas import save_figure
from triadyn_reports.figures.gans import curves_figure, samples_figure

_SAMPLES = 6000


def write_results(model: Model, data: Data, folder: str | PathLike[str]) -> dict[str, Any]:
    """Write samples.csv, metrics.json, samples.png and curves.png, and return the metrics."""
    folder, metrics = Path(folder), evaluate(model, data)
    folder.mkdir(parents=True, exist_ok=True)
    points, labels = model.sample(max(_SAMPLES, 100 * len(model.labels)))
    with replacing(folder / "samples.csv") as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*map(_inert, model.columns), "label"])
        writer.writerows([*point, _inert(label)] for point, label in zip(points.tolist(), labels))
    with replacing(folder / "metrics.json") as temporary:
        about = {"format_version": FORMAT_VERSION, **metrics, "steps": model.step, "settings": model.settings}
        temporary.write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A label may be in any script.
        save_figure(samples_figure(model, data), folder / "samples.png")
    save_figure(curves_figure(model), folder / "curves.png")
    return metrics


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if len(text) > 1 and text[0] in "=+-@" and number_in(text) is None else text
