"""Whole commands, with an empty kernel cache and then a filled one.

Give the path of a triadyn program to time another.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import header, row

PROGRAM = sys.argv[1] if len(sys.argv) > 1 else Path(sys.executable).with_name("triadyn")
MAP = "map dual-bilinear eta=0.02 beta_psi=0"
TRIADS = "beta_theta=-1:1:20 beta_phi=-1:1:20 beta_psi=-1:1:20"
COMMANDS = {
    "--help": "--help",
    "derive": "derive dual-bilinear",
    "stability": "stability dual-bilinear eta=0.02 beta=-0.5",
    "map, 201², PNG and CSV": f"{MAP} beta_theta=-1:1:201 beta_phi=-1:1:201 -o a.png -o a.csv",
    "map, 10⁸ cells": f"{MAP} beta_theta=-1:1:10000 beta_phi=-1:1:10000",
    "sweep, a panel of Figure 6": f"sweep trilinear eta=0.02 {TRIADS} --start 1,0.8,0.6 --steps 1e5 -o a.png",
    "conditions, any triad": "conditions dual-bilinear --assume 'eta > 0, -1 < beta < 1'",
    "tune, three parameters": "tune bilinear eta=0:2 beta_theta=-1:1 beta_phi=-1:1",
    "paper": "paper -o paper",
}


def seconds_and_megabytes(command, folder):
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [PROGRAM, *shlex.split(command)], cwd=folder, env=os.environ | {"TRIADYN_CACHE": folder}, **quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    header("command", "first time, s", "warm, s", "peak memory, MB")
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            (cold, _), (warm, memory) = (seconds_and_megabytes(command, folder) for _ in range(2))
        row(name, f"{cold:.2f}", f"{warm:.2f}", f"{memory:,.0f}")
