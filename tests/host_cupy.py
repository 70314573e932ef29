"""Stands in for CuPy: the host's C compiler builds the CUDA source, and the threads run one after another."""

import ctypes
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceCount=lambda: 1),
    Stream=lambda non_blocking: nullcontext(),
    alloc_pinned_memory=bytearray,
)
_PRELUDE = """
#include <math.h>
#include <string.h>
#define __global__ static
static _Thread_local struct { unsigned x; } blockIdx, blockDim, threadIdx;
static double __longlong_as_double(long long n) { double x; memcpy(&x, &n, 8); return x; }
static long long __double_as_longlong(double x) { long long n; memcpy(&n, &x, 8); return n; }
"""
_LAUNCH = """
void launch(int blocks, int threads, long long lanes, double **m) {
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) %s(lanes, %s);
}
"""


class DeviceArray:
    def __init__(self, values):
        self.values = values

    def get(self, out):
        out[:] = self.values


def asarray(array):
    return DeviceArray(array.copy())


def empty(shape, dtype):
    return DeviceArray(np.full(shape, -12345, dtype))


class RawKernel:
    def __init__(self, code, name, options):
        memories = ", ".join(f"m[{index}]" for index in range(code.count("double *")))
        fusing = "-ffp-contract=off" if "--fmad=false" in options else "-ffp-contract=fast"
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
            source.write_text(_PRELUDE + code.replace('extern "C"', "") + _LAUNCH % (name, memories))
            subprocess.run(["cc", "-O1", fusing, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
            self.launch = ctypes.CDLL(str(library)).launch

    def compile(self):
        pass

    def __call__(self, grid, block, arguments):
        lanes, *arrays = arguments
        assert isinstance(lanes, np.int64) and all(array.values.dtype == np.float64 for array in arrays)
        pointers = (ctypes.c_void_p * len(arrays))(*(array.values.ctypes.data for array in arrays))
        self.launch(*grid, *block, ctypes.c_longlong(lanes), pointers)
