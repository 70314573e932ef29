"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from triadyn_symbolic.errors import InputError

DATA_SUFFIXES = (".csv", ".nc")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Expected the name of a file, not this {type(given).__name__}.")
    return Path(given)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` once the block succeeds."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_output(path: Path, suffixes: Collection[str]) -> None:
    """Refuse a path that could not be written, before any work is spent on it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write '{path}'. End its name in one of: {' '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write '{path}': the folder '{path.parent}' does not exist. Create it first.")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write '{path}': it is a folder, or in a read-only one. Choose another place.")
