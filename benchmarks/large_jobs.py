"""A sweep of a minute on one and two Dask workers, and maps that stream to the disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import header, row
from distributed import LocalCluster

TRIADYN = Path(sys.executable).with_name("triadyn")
SWEEP = "sweep trilinear eta=1e-5 beta_theta=-0.6:0.3:70 beta_phi=-0.6:0.3:70 beta_psi=-0.6:0.3:60 --start 1,0.8,0.6"
MAP = "map dual-bilinear eta=0.02 beta_theta=-1:1:1000 beta_phi=-1:1:1000 beta_psi=-1:1:{}"


def seconds_and_megabytes(command):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(
            [TRIADYN, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 1024:,.0f}"


if __name__ == "__main__":
    header("command", "s", "peak memory, MB")
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
            command = f"{SWEEP} --steps 1e6 --scheduler {cluster.scheduler_address}"
            row(f"sweep of 3·10¹¹ steps, Dask workers: {workers}", *seconds_and_megabytes(command))
    row("map of 10⁸ cells", *seconds_and_megabytes(MAP.format(100)))
    row("map of 10⁸ cells, to a store", *seconds_and_megabytes(f"{MAP.format(100)} -o map.zarr"))
    row("map of 10⁹ cells, to a store", *seconds_and_megabytes(f"{MAP.format(1000)} -o map.zarr"))
