"""Training dynamics of multi-player games: exact stability, fast maps and simulation.

The public names are listed in `__init__.pyi` and load on first use, so that `import triadyn` is instant.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

_LISTING = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: module for module, name in re.findall(r"from (\S+) import \(?\s*(\w+)", _LISTING)}
__all__ = sorted(_HOMES.keys() - {"gans"})  # `import *` must work without JAX.


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'triadyn' has no attribute '{name}'", name=name)
    return import_module(f"triadyn.{name}") if _HOMES[name] == "triadyn" else getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
