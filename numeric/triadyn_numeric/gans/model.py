"""What every trained model offers, and its files."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self, TypeVar
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.storage.datasets import FORMAT_VERSION, check_version
from triadyn_numeric.storage.files import as_path, check_folder, replacing
from triadyn_numeric.support.arguments import whole

ROUNDED = {"rounded": True}
"""The setting of every new model. Those of release 0.1.0 lack it, and sample as they did."""
Folder = str | PathLike[str]
_MODEL_FILE = "model.npz"
_DATA_FILE = "data.npz"
_CHECKPOINT_SECONDS = 2


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A generator and a judge of what is real, with the data that they learnt and all that training resumes from.

    It has `sample`, `realness` and `save`, and its `data`, `settings` and `history`.

    >>> td.gans.train(steps=0).realness([[0, 0]]).shape
    (1,)
    """

    result_kind = "model"
    kind: ClassVar[str]
    data: Data
    settings: JsonObject
    history: dict[str, list[float]]

    def generate(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Standardised points."""
        raise NotImplementedError

    def real_probability(self, standard: np.ndarray) -> np.ndarray:
        """The probability that each standardised point is real."""
        raise NotImplementedError

    @property
    def parameters(self) -> int:
        raise NotImplementedError

    def summary(self) -> JsonObject:
        """Its size, and how far it has trained."""
        raise NotImplementedError

    def stored(self) -> tuple[JsonObject, JsonObject]:
        """What a subclass adds to the file: plain values, and arrays."""
        raise NotImplementedError

    @classmethod
    def restored(cls, data: Data, about: JsonObject, arrays: JsonObject) -> Self:
        raise NotImplementedError

    def sample(self, count: int, *, seed: int = 0) -> Floats:
        """`count` points in the data's own units."""
        random = np.random.default_rng(whole(seed, "seed"))
        return self._in_units(self.generate(whole(count, "count", 1, 10**8), random))

    def _in_units(self, standard: np.ndarray) -> Floats:
        points = self.data.restored(standard)
        return self.data.on_its_values(points) if self.settings.get("rounded") else points

    def realness(self, points: ArrayLike) -> Floats:
        """The probability of being real that the model gives each row of `points`, in the data's own units."""
        return np.asarray(self.real_probability(self._standardised(points)), dtype=float)

    def _standardised(self, points: ArrayLike) -> Floats:
        points = np.atleast_2d(np.asarray(points, dtype=float))
        columns = self.data.columns
        if points.shape[1:] != (len(columns),) or not np.isfinite(points).all():
            raise InputError(f"Each point needs {len(columns)} finite numbers: {shorten(', '.join(columns))}.")
        return self.data.standardised(points)

    def save(self, folder: Folder) -> None:
        """Replaces any other model in `folder`, but no other file."""
        data = self.data
        _check_model_files(as_path(folder))
        as_path(folder).mkdir(parents=True, exist_ok=True)
        names = {"labels": data.labels, "columns": data.columns}
        _write(Path(folder) / _DATA_FILE, names, {"points": data.points, "classes": data.classes})
        _save_weights(self, Path(folder))


def _check_model_files(folder: Path) -> None:
    check_folder(folder, [_MODEL_FILE, _DATA_FILE], _is_ours)


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file, NpzFile(file) as stored:
            about = json.loads(str(stored["about"]))
        return "format_version" in about and ("kind" if path.name == _MODEL_FILE else "labels") in about
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        return False


def _save_weights(model: Model, folder: Path) -> None:
    about, arrays = model.stored()
    _write(
        folder / _MODEL_FILE, {"kind": model.kind, "settings": model.settings, "history": model.history} | about, arrays
    )


def _write(path: Path, about: JsonObject, arrays: JsonObject) -> None:
    with replacing(path) as temporary:
        np.savez(temporary, allow_pickle=False, about=json.dumps({"format_version": FORMAT_VERSION} | about), **arrays)


def _read(path: Path) -> tuple[JsonObject, JsonObject]:
    if not path.is_file():
        raise InputError(f"There is no model file '{path}'. Give the folder that training wrote to.")
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        about = json.loads(str(stored["about"]))
        arrays = dict(stored)
    check_version(about)
    return about, arrays


def load(folder: Folder) -> Model:
    """Opens a trained model. Its files hold only arrays and JSON.

    Args:
        folder: Where training, or `model.save`, left it.

    Returns:
        The model.

    >>> td.gans.train(steps=0).save("untrained")
    >>> td.gans.load("untrained").step
    0
    """
    folder = Path(folder).parent if as_path(folder).is_file() else Path(folder)
    try:
        (about, arrays) = _read(folder / _MODEL_FILE)
        (names, stored) = _read(folder / _DATA_FILE)
        data = Data(stored["points"], stored["classes"], tuple(names["labels"]), tuple(names["columns"]))
        if data.checksum != about["settings"]["data"]:
            raise InputError(f"'{folder / _DATA_FILE}' is not the data that the model learnt. Put the original back.")
        return {kind.kind: kind for kind in Model.__subclasses__()}[about["kind"]].restored(data, about, arrays)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise InputError(
            f"The model in '{folder}' is damaged, or is not one that triadyn saved. Move it away and train again."
        ) from None


def is_from_first_release(folder: Folder | None) -> bool:
    return folder is not None and (as_path(folder) / _MODEL_FILE).exists() and "rounded" not in load(folder).settings


M = TypeVar("M", bound=Model)


def resumed(folder: Folder | None, kind: type[M], settings: JsonObject) -> M | None:
    """The model in `folder`, if there is one. It must come from the same settings."""
    if folder is None or not (as_path(folder) / _MODEL_FILE).exists():
        return None
    model = load(folder)
    changed = [name for name, value in settings.items() if model.settings.get(name) != value]
    if changed or not isinstance(model, kind):
        what = " and ".join(changed) if isinstance(model, kind) else "kind of model"
        raise InputError(
            f"'{folder}' holds another run: it differs in its {what}. Choose another folder, or remove it."
        )
    return model


@contextmanager
def checkpoints(model: Model, folder: Folder | None) -> Iterator[Callable[[Model], None]]:
    """Gives a function to call with each new model. The latest is saved now and then, and however the block ends."""
    if folder is None:
        yield lambda _: None
        return
    model.save(folder)
    saved_at = time.monotonic()

    def keep(latest: Model) -> None:
        nonlocal model, saved_at
        model = latest
        if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            _save_weights(model, Path(folder))
            saved_at = time.monotonic()

    try:
        yield keep
    finally:
        _save_weights(model, Path(folder))
