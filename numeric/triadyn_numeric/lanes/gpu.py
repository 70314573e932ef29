"""Runs a kernel on a GPU, through CuPy, which compiles it and keeps its own cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import cycle
from math import prod
from threading import Lock
from types import ModuleType
from typing import Any, cast

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, missing_extra, shorten
from triadyn_numeric.lanes.base import Kernel
from triadyn_numeric.lanes.cuda_c import Source, trace

_BLOCK = 128
_STREAMS = 16
_COMPILING = Lock()
_OPTIONS = ("--fmad=false",)
"""The error bounds behind exact verdicts count every rounding, so the compiler must not fuse any on its own."""
_EMPTY_KERNEL = 'extern "C" __global__ void kernel(long long lanes, double *memory) {}'


def usable_cupy() -> ModuleType:
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            raise missing_extra("The cuda engine", "CuPy", "cuda") from None
        raise InputError(f"CuPy does not load ({shorten(error.__cause__ or error)}). Check the CUDA toolkit.") from None
    _check_device(cupy)
    return cast(ModuleType, cupy)


@cache
def _check_device(cupy: ModuleType) -> None:
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise InputError(
            f"CuPy finds no GPU ({shorten(error, 80)}). Check the driver, or leave the engine out."
        ) from None
    # CuPy loads NVRTC only when it first compiles, and each of its versions fails there with another error.
    try:
        cupy.RawKernel(_EMPTY_KERNEL, "kernel", options=_OPTIONS)((1,), (1,), (np.int64(1), cupy.empty(1, np.float64)))
    except Exception as error:
        raise InputError(
            f"CuPy cannot compile for the GPU ({shorten(error)}). Install the CUDA toolkit, which has the compiler "
            "NVRTC, or leave the engine out."
        ) from None


@lru_cache(maxsize=256)
def _compiled(cupy: ModuleType, kernel: Kernel, buffers: int) -> tuple[Callable[..., None], Source]:
    source = trace(kernel, buffers)
    function = cupy.RawKernel(source.text, "kernel", options=_OPTIONS)
    function.compile()
    return function, source


@cache
def _streams(cupy: ModuleType) -> Iterator[Any]:
    """Calls from several threads take one each, so that their copies and kernels overlap."""
    return cycle([cupy.cuda.Stream(non_blocking=True) for _ in range(_STREAMS)])


def pinned(shape: tuple[int, ...]) -> Floats:
    """Host memory that the GPU writes to directly."""
    count = prod(shape)
    return np.frombuffer(usable_cupy().cuda.alloc_pinned_memory(8 * count), float, count).reshape(shape)


def run(kernel: Kernel, width: int, buffers: Sequence[Floats]) -> None:
    """A memory that the kernel only writes must be written in full."""
    cupy = usable_cupy()
    with _COMPILING:
        function, source = _compiled(cupy, kernel, len(buffers))
        stream = next(_streams(cupy))
    with stream:
        read = {id(buffers[index]): buffers[index] for index in source.read}
        uploaded = {key: cupy.asarray(memory) for key, memory in read.items()}
        on_device = [uploaded[id(m)] if id(m) in uploaded else cupy.empty(m.shape, np.float64) for m in buffers]
        function((-(-width // _BLOCK),), (_BLOCK,), (np.int64(width), *on_device))
        for index in source.written:
            on_device[index].get(out=buffers[index])
