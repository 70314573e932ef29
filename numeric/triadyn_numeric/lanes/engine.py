"""Chooses how kernels run."""

from collections.abc import Sequence
from enum import StrEnum
from math import gcd

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import unknown
from triadyn_numeric.lanes import gpu
from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.lanes.base import Kernel

GPU_THREADS = 1 << 16
"""Those of one launch. A few launches at a time fill a large GPU, while the host prepares others."""
_EXTENSIONS = np.show_config("dicts")["SIMD Extensions"].get("found", ())
VECTOR = 8 if {"AVX512F", "X86_V4"}.intersection(_EXTENSIONS) else 4
"""How many lanes fill one of the CPU's registers."""
HAS_FEW_REGISTERS = VECTOR == 4 and bool({"AVX2", "X86_V3"}.intersection(_EXTENSIONS))
"""AVX2 has 16, where AVX-512 and Arm have 32."""


class Engine(StrEnum):
    NUMPY = "numpy"
    NUMBA = "numba"
    CUDA = "cuda"

    @staticmethod
    def choose(name: str | None, repays_compiling: bool, runs_here: bool) -> "Engine":
        if name is None:
            return Engine.NUMBA if repays_compiling else Engine.NUMPY
        if name not in list(Engine):
            raise unknown("engine", str(name), Engine)
        if name == Engine.CUDA and runs_here:
            gpu.usable_cupy()
        return Engine(name)

    @property
    def on_cpu(self) -> "Engine":
        """The engine for a job's small remainders, which would not repay a trip to the GPU."""
        return Engine.NUMBA if self is Engine.CUDA else self

    def width(self, kernel: Kernel, items: int) -> int:
        """How many of `items` go through `kernel` side by side."""
        if self is Engine.CUDA:
            passes = -(-items // GPU_THREADS)
            return -(-items // passes)
        return items if self is Engine.NUMPY else kernel.width

    def pieces(self, kernel: Kernel, lines: int, length: int) -> int:
        """Into how many parts to cut each of some lines of work, so that no lane is idle."""
        if self is Engine.NUMBA:
            return min(length, kernel.width // gcd(lines, kernel.width) if lines < 4 * kernel.width else 1)
        return length if self is Engine.NUMPY else max(1, min(length, GPU_THREADS // lines))

    def empty(self, *shape: int) -> Floats:
        """For a kernel's results."""
        return gpu.pinned(shape) if self is Engine.CUDA else np.empty(shape)

    def run(self, kernel: Kernel, width: int, buffers: Sequence[Floats]) -> None:
        if self is Engine.NUMPY:
            with np.errstate(all="ignore"):
                kernel(ArrayLanes(width), buffers)
        elif self is Engine.CUDA:
            gpu.run(kernel, width, buffers)
        else:
            from triadyn_numeric.lanes.native import native  # Small jobs never pay for loading LLVM.

            native(kernel, len(buffers))(buffers)
