"""Maps, paths and sweeps as CSV and netCDF files, and the way back from those and from stores."""

import json
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import mpmath
import numpy as np
import pandas as pd
import xarray as xr
from triadyn_symbolic.analysis.stability import Verdict
from triadyn_symbolic.errors import InputError, LimitError, shorten

from triadyn_numeric.datasets import check_version, kind_of, settings_of
from triadyn_numeric.files import DATA_SUFFIXES, STORE_SUFFIX, as_path, check_output, replacing
from triadyn_numeric.runs.outcome import Outcome

_ABOUT = "_about"
"""The last column of a CSV. Its first row holds the attributes as percent-encoded JSON, so any CSV reader copes."""
_WORDS = {"verdict": [str(verdict) for verdict in Verdict], "outcome": [str(outcome) for outcome in Outcome]}
_VALUES_AT_ONCE = 1 << 20
_MOST_NETCDF_CELLS = 2**31 // 8


def save(result: xr.Dataset, path: str | PathLike[str]) -> None:
    """Write a map, a path or a sweep as .csv or .nc. The file is replaced only once the new one is whole."""
    kind_of(result)
    path = as_path(path)
    check_output(path, DATA_SUFFIXES)
    result = result.assign({name: _as_text(field, result) for name, field in result.items() if field.dtype == object})
    with replacing(path) as temporary:
        if path.suffix.lower() == ".csv":
            _write_csv(result, temporary)
        elif max(field.size for field in result.values()) >= _MOST_NETCDF_CELLS:
            raise LimitError(
                f"A netCDF file holds under {_MOST_NETCDF_CELLS:,} cells. Stream to a .zarr store instead."
            )
        else:
            result.assign_coords({n: c.astype(float) for n, c in result.coords.items()}).to_netcdf(
                temporary, engine="scipy"
            )


def load(path: str | PathLike[str]) -> xr.Dataset:
    """A result that `save` or the command line wrote, as it was. A Zarr store is read only as it is used."""
    path = as_path(path)
    if path.suffix.lower() == STORE_SUFFIX and path.is_dir():
        from triadyn_numeric.stores import open_store  # Zarr is slow to load.

        return open_store(path)
    if path.suffix.lower() not in DATA_SUFFIXES or not path.is_file():
        raise InputError(f"'{path}' is not a .csv, .nc or .zarr that exists. Check the name.")
    try:
        result = _read_csv(path) if path.suffix.lower() == ".csv" else xr.load_dataset(path, engine="scipy")
        check_version(result.attrs)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"'{path}' is not a result that triadyn saved, or it has been altered ({shorten(error, 80)}). Make it "
            "again."
        ) from None
    result.attrs["format_version"] = int(result.attrs["format_version"])
    if result.attrs["kind"] == "path":
        result = result.assign_coords(step=result["step"].astype(np.int64))
        if digits := settings_of(result)["digits"]:
            parse = np.frompyfunc(lambda word: _from_text(str(word), digits), 1, 1)
            result = result.assign({n: (f.dims, parse(f.values)) for n, f in result.items() if n != "distance"})
    return result


def _as_text(field: xr.DataArray, result: xr.Dataset) -> xr.DataArray:
    digits = settings_of(result)["digits"] + 4  # Enough to come back to the same bits.
    return field.copy(data=np.frompyfunc(lambda value: mpmath.nstr(value, digits), 1, 1)(field.values))


def _from_text(word: str, digits: int) -> mpmath.mpf:
    return mpmath.mp.make_mpf(mpmath.libmp.from_str(word, mpmath.libmp.dps_to_prec(digits), "n"))


def _write_csv(result: xr.Dataset, path: Path) -> None:
    """One row for each cell or step. A field with a further dimension has a column `name[i]` for each entry."""
    main = result["margin" if result.attrs["kind"] == "map" else "distance"]
    sizes, columns = dict(main.sizes), dict[Any, Any]()
    along = [name for name, coordinate in result.coords.items() if set(coordinate.dims) <= set(sizes)]
    for name in [*sorted(along, key=lambda name: [*sizes, name].index(name)), *result]:
        variable: Any = result.variables[name]
        values = variable.set_dims(sizes | dict(variable.sizes)).values
        is_wide = values.ndim > main.ndim
        columns |= {f"{name}[{i}]": values[..., i] for i in range(values.shape[-1])} if is_wide else {name: values}
    about = {
        "attrs": result.attrs,
        "sizes": sizes,
        "coords": {name: result[name].dims for name in along},
        "others": {name: result[name].values.tolist() for name in result.coords if name not in along},
        "fields": {name: field.dims for name, field in result.items()},
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        for first in range(0, main.size, step := max(1, _VALUES_AT_ONCE // len(columns))):
            chunk = {name: values.flat[first : first + step] for name, values in columns.items()}
            for name in _WORDS.keys() & set(result):  # A masked cell has no word.
                chunk[name] = np.array([*_WORDS[name], ""])[np.nan_to_num(chunk[name], nan=-1).astype(int)]
            frame = pd.DataFrame(chunk | {_ABOUT: ""})
            if first == 0:
                frame.loc[0, _ABOUT] = quote(json.dumps(about, separators=(",", ":")), safe="{}[]:()*/")
            frame.to_csv(file, index=False, header=first == 0, lineterminator="\n")


def _read_csv(path: Path) -> xr.Dataset:
    frame = pd.read_csv(path, dtype=str, encoding="utf-8-sig").dropna(how="all")
    about = json.loads(unquote(frame[_ABOUT].dropna().iloc[0]))
    check_version(about["attrs"])
    sizes = about["sizes"]
    if len(frame) != prod(sizes.values()):
        raise InputError(
            f"'{path}' has {len(frame):,} rows, but was saved with {prod(sizes.values()):,}. Make it again."
        )
    is_precise = json.loads(about["attrs"]["settings"]).get("digits")

    def field(name: str, dimensions: list[str]) -> tuple[list[str], Any]:
        is_wide = len(dimensions) > len(sizes)
        words = frame[[column for column in frame if column.startswith(f"{name}[")] if is_wide else name]
        values = (words.map(_WORDS[name].index, na_action="ignore") if name in _WORDS else words).to_numpy(object)
        if not (is_precise and name != "distance"):
            values = values.astype(np.int8 if name in _WORDS and words.notna().all() else float)
        return dimensions, values.reshape([*sizes.values(), *([-1] if is_wide else [])])

    def coordinate(name: str, dimensions: list[str]) -> tuple[list[str], Any]:
        full = frame[name].to_numpy(object).astype(float).reshape(tuple(sizes.values()))
        kept = full[tuple(slice(None) if dimension in dimensions else slice(1) for dimension in sizes)]
        if (kept != full).any():
            raise InputError(f"The rows of '{path}' are no longer in the order they were saved in. Make it again.")
        return dimensions, kept.reshape([sizes[dimension] for dimension in dimensions])

    coordinates = {name: coordinate(name, dimensions) for name, dimensions in about["coords"].items()} | about["others"]
    return xr.Dataset(
        {name: field(name, dimensions) for name, dimensions in about["fields"].items()}, coordinates, about["attrs"]
    )
