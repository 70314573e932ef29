"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from triadyn_symbolic.errors import InputError

DATA_SUFFIXES = (".csv", ".nc")
STORE_SUFFIX = ".zarr"
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Expected the name of a file, not this {type(given).__name__}.")
    return Path(given)


def names_a_file(value: object) -> bool:
    return isinstance(value, str | Path) and str(value).lower().endswith((".npy", ".csv"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` once the block succeeds."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


def check_output(path: Path, suffixes: Collection[str]) -> None:
    """Refuse a path that could not be written, before any work is spent on it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write '{path}'. End its name in one of: {' '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write '{path}': the folder '{path.parent}' does not exist. Create it first.")
    if path.exists() and path.is_dir() != (path.suffix.lower() == STORE_SUFFIX):
        raise InputError(
            f"Cannot write '{path}': it is a {'folder' if path.is_dir() else 'file'}. Choose another name."
        )
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write '{path}': its folder is read-only. Choose another place.")
