"""Maps and sweeps that stream to a Zarr store chunk by chunk, and resume there."""

import hashlib
import json
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from triadyn_symbolic.errors import InputError, LimitError, shorten

from triadyn_numeric.datasets import check_version
from triadyn_numeric.files import STORE_SUFFIX, as_path, check_output, replacing
from triadyn_numeric.grid import Grid, Region, chunk_shape, regions
from triadyn_numeric.workers import Progress

_RECORD = "streaming"
"""The attribute that holds the chunks' shape, how many are finished, and the job's fingerprint."""
_UNFINISHED_CODE = -1


@dataclass(frozen=True)
class ChunkedJob:
    system: Any
    grid: Grid
    attrs: dict[str, Any]
    bytes_per_cell: int
    cells_per_chunk: int
    compute: Callable[[Region, Progress], xr.Dataset]

    def fingerprint(self) -> str:
        """The attributes only name a custom method, a file of arrays or a long axis, and any of them may change."""
        digest = hashlib.sha256(self.system.fingerprint())
        for name, axis in self.grid.axes.items():
            digest.update(name.encode() + axis.floats.tobytes())
        return digest.hexdigest()


def streamed(job: ChunkedJob, store: str | PathLike[str], progress: Progress | None) -> xr.Dataset:
    """Chunks are finished in order, and each is counted only once it is written, so a kill at any time is safe."""
    path, size = as_path(store), job.grid.size
    check_output(path, [STORE_SUFFIX])
    record = _resumed(job, path) or {
        "shape": chunk_shape(job.grid.shape, job.cells_per_chunk),
        "finished": 0,
        "fingerprint": job.fingerprint(),
    }
    done = record.get("cells", 0)
    if (needed := (size - done) * job.bytes_per_cell) > (free := shutil.disk_usage(path.parent).free):
        raise LimitError(
            f"This needs {needed / 1e9:,.1f} GB more in '{path}', and its disk has {free / 1e9:,.1f} GB free. Use "
            "fewer "
            "points, or another disk."
        )

    def report(before: int, cells: int, part: int, whole: int) -> None:
        if progress:
            progress(before + cells * part // whole, size)

    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:  # One chunk is written while the next is computed.
        for region in regions(job.grid.shape, record["shape"], record["finished"]):
            cells = prod(piece.stop - piece.start for piece in region)
            chunk = job.compute(region, partial(report, done, cells))
            if writing:
                writing.result()
            record = record | {"finished": record["finished"] + 1, "cells": (done := done + cells)}
            writing = writer.submit(_write, job, path, region, chunk, record)
    if writing:
        writing.result()
    return open_store(path)


def _opened(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The result's attributes, and the record."""
    try:
        attrs: dict[str, Any] = dict(zarr.open_group(path, mode="r").attrs)
        record = attrs.pop(_RECORD)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"'{path}' is not a store that triadyn wrote, or it is damaged ({shorten(error, 60)}). Choose another name."
        ) from None
    check_version(attrs)
    return attrs, record


def _resumed(job: ChunkedJob, path: Path) -> dict[str, Any] | None:
    if not path.exists() or not any(path.iterdir()):
        return None
    attrs, record = _opened(path)
    ours, theirs = (
        json.loads(a["study"]) | json.loads(a["settings"]) | {"kind": a["kind"]} for a in (job.attrs, attrs)
    )
    changed = sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))
    if changed or record["fingerprint"] != job.fingerprint():
        what = "kind" if "kind" in changed else ", ".join(changed) or "updates or axes"
        raise InputError(f"'{path}' holds another study: it differs in its {what}. Choose another name, or remove it.")
    for leftover in path.rglob("*.partial"):  # Zarr's own temporary files, if it was killed while writing.
        leftover.unlink()
    return record


def _write(job: ChunkedJob, path: Path, region: Region, chunk: xr.Dataset, record: dict[str, Any]) -> None:
    if record["finished"] == 1:
        with replacing(path) as temporary:
            _create(job, temporary, chunk, record)
            _fill(temporary, region, chunk, record)
    else:
        _fill(path, region, chunk, record)


def _create(job: ChunkedJob, path: Path, chunk: xr.Dataset, record: dict[str, Any]) -> None:
    group, count = zarr.open_group(path, mode="w", attributes=job.attrs), len(job.grid.axes)
    for name, field in chunk.items():
        dimensions, others, is_code = list(map(str, field.dims)), field.shape[count:], field.dtype.kind == "i"
        group.create_array(
            str(name),
            shape=(*job.grid.shape, *others),
            chunks=(*record["shape"], *others),
            dtype=field.dtype,
            fill_value=_UNFINISHED_CODE if is_code else np.nan,
            compressors="auto" if is_code else None,  # Compressing floats would take longer than finding them.
            dimension_names=dimensions,
        )
    coordinates = {str(name): coordinate.values for name, coordinate in chunk.coords.items()}
    for name, values in (coordinates | dict(zip(dimensions, (axis.floats for axis in job.grid.axes.values())))).items():
        group.create_array(name, data=values, dimension_names=[name], fill_value=np.nan)


def _fill(path: Path, region: Region, chunk: xr.Dataset, record: dict[str, Any]) -> None:
    group: Any = zarr.open_group(path, mode="r+")
    for name, field in chunk.items():
        group[name][region] = field.values
    group.attrs[_RECORD] = record | {"fields": list(chunk)}


def open_store(path: Path) -> xr.Dataset:
    """Its fields stay on the disk until they are used."""
    attrs, record = _opened(path)
    result: xr.Dataset = xr.open_zarr(path, chunks=None, consolidated=False)[record["fields"]]
    size = min(field.size for field in result.values())
    if record["cells"] < size:
        raise InputError(f"'{path}' holds only {record['cells']:,} of {size:,} cells. Run its job again to finish it.")
    return result.drop_encoding().drop_attrs().assign_attrs(attrs)
