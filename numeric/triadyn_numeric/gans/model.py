"""A trained GAN, and its file."""

import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from triadyn_symbolic.errors import InputError, shorten, unknown
from triadyn_symbolic.methods.play import State

from triadyn_numeric.datasets import FORMAT_VERSION, check_version
from triadyn_numeric.files import replacing
from triadyn_numeric.gans.data import standardised
from triadyn_numeric.gans.networks import PLAYERS, Networks
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.runs.setup import whole

MODEL_FILE = "model.npz"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """It holds the optimiser's memory too, so the file is also the checkpoint that training resumes from."""

    networks: Networks
    state: State
    average: Any
    """The generator's weights averaged over recent steps, which is what samples come from."""
    centre: Floats
    scale: Floats
    labels: tuple[str, ...]
    columns: tuple[str, ...]
    settings: dict[str, Any]
    step: int
    history: dict[str, list[float]]
    """`step`, each player's loss, `within_3_sigma` and `distance`, a few hundred steps apart."""

    def generate(self, classes: Any, seed: int) -> Floats:
        """Standardised points of the given class numbers."""
        noise = np.random.default_rng(seed).standard_normal((len(classes), self.networks.noise), np.float32)
        one_hot = np.eye(len(self.labels), dtype=np.float32)[classes]
        return np.asarray(self.networks.generate({"G": self.average}, noise, one_hot), dtype=float)

    def sample(self, count: int, label: object = None, *, seed: int = 0) -> tuple[Floats, list[str]]:
        """`count` points in the data's own units, and their labels: all `label`, or each label in turn."""
        classes = np.arange(whole(count, "count", 1, 10**8)) % len(self.labels)
        if label is not None:
            if str(label) not in self.labels:
                raise unknown("label", str(label), self.labels)
            classes[:] = self.labels.index(str(label))
        return self.centre + self.scale * self.generate(classes, seed), [self.labels[number] for number in classes]

    def classify(self, points: Any) -> list[str]:
        """The classifier's label for each row of `points`, which are in the data's own units."""
        points = np.atleast_2d(np.asarray(points, dtype=float))
        if points.shape[1:] != self.centre.shape or not np.isfinite(points).all():
            raise InputError(f"Each point needs {len(self.centre)} finite numbers: {shorten(', '.join(self.columns))}.")
        logits = self.networks.logits(
            self.state.point, standardised(points, self.centre, self.scale).astype(np.float32)
        )
        return [self.labels[number] for number in np.asarray(logits).argmax(axis=1)]

    def save(self, folder: str | PathLike[str]) -> None:
        about = {name: getattr(self, name) for name in ("labels", "columns", "settings", "step", "history")}
        about |= {"format_version": FORMAT_VERSION, "networks": asdict(self.networks)}
        arrays = {f"{player}.{name}": np.asarray(array) for player, name, array in self.state.slots()}
        arrays["average"] = np.asarray(self.average)
        with replacing(Path(folder) / MODEL_FILE) as temporary:
            np.savez(
                temporary, allow_pickle=False, about=json.dumps(about), centre=self.centre, scale=self.scale, **arrays
            )

    def __repr__(self) -> str:
        return f"<{self.settings['gan']} GAN after {self.step:,} steps, {len(self.labels)} classes>"


def load(folder: str | PathLike[str]) -> Model:
    """The model that training left in `folder`. The file holds only arrays and JSON."""
    path = Path(folder) / MODEL_FILE if Path(folder).is_dir() else Path(folder)
    if not path.is_file():
        raise InputError(f"There is no model '{path}'. Give the folder that training wrote to.")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about, arrays = json.loads(str(stored["about"])), dict(stored)
        check_version(about)
        memory = {
            p: {key[2:]: array for key, array in arrays.items() if key[:2] == f"{p}." and key[2:]} for p in PLAYERS
        }
        return Model(
            Networks(**about["networks"] | {"hidden": tuple(about["networks"]["hidden"])}),
            State({player: arrays[f"{player}."] for player in PLAYERS}, memory),
            arrays["average"],
            arrays["centre"],
            arrays["scale"],
            tuple(about["labels"]),
            tuple(about["columns"]),
            *(about[name] for name in ("settings", "step", "history")),
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise InputError(
            f"'{path}' is damaged, or is not a model that triadyn saved. Move it away and train again."
        ) from None
