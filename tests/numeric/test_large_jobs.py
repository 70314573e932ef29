import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import triadyn as td
from triadyn_numeric.analyses import sweep
from triadyn_numeric.storage import datasets
from triadyn_numeric.support import memory_limit

DUAL, TRILINEAR = td.Dynamics(td.games.dual_bilinear()), td.Dynamics(td.games.trilinear())
TRIADS = {"eta": 0.02, "beta_theta": td.span(-1, 1, 7), "beta_phi": td.span(-1, 1, 41), "beta_psi": td.span(-1, 1, 21)}
RUN = {"start": [1, 0.8, 0.6], "steps": 5000}


def stopping_at(share):
    def progress(done, total):
        if done > share * total:
            raise KeyboardInterrupt

    return progress


def test_a_map_streams_resumes_and_loads(tmp_path, monkeypatch):
    store, seen = tmp_path / "map.zarr", []
    with pytest.raises(KeyboardInterrupt):
        td.radius_map(DUAL, TRIADS, store=store, progress=stopping_at(0.5))
    with pytest.raises(td.InputError, match="Run its job again"):
        td.load(store)
    assert (xr.open_zarr(store, consolidated=False, chunks=None).verdict[-1] == -1).all()
    resumed = td.radius_map(DUAL, TRIADS, store=store, progress=lambda done, total: seen.append(done / total))
    assert seen[0] > 0.5 and seen[-1] == 1

    whole = td.radius_map(DUAL, TRIADS)
    assert resumed.attrs == whole.attrs and list(resumed) == list(whole) and (resumed.verdict == whole.verdict).all()
    xr.testing.assert_allclose(resumed, whole, rtol=4e-3)
    td.save(td.load(store), tmp_path / "map.nc")
    xr.testing.assert_identical(td.load(tmp_path / "map.nc"), resumed)
    td.radius_map(DUAL, TRIADS, store=store, progress=stopping_at(0))
    in_one_piece = td.check(DUAL, resumed, samples=9)
    monkeypatch.setattr(datasets, "_PIECE", 500)
    assert in_one_piece.holds and td.check(DUAL, resumed, samples=9).cells == in_one_piece.cells


def test_a_streamed_sweep_equals_one_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "_CHUNK_BYTES", 3000)
    values = {"eta": [0.1, 0.3], "beta": td.span(-1, 1, 11)}
    run = {"start": [1, td.span(0, 1, 3), 0.6], "steps": 2000, "tail": 2, "lyapunov": True}
    with pytest.raises(KeyboardInterrupt):
        td.sweep(TRILINEAR, values, **run, store=tmp_path / "runs.zarr", progress=stopping_at(0.4))
    streamed = td.sweep(TRILINEAR, values, **run, store=tmp_path / "runs.zarr")
    xr.testing.assert_identical(streamed, td.sweep(TRILINEAR, values, **run))


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_chunk_is_noticed_and_made_again(damage, tmp_path):
    whole = td.radius_map(DUAL, TRIADS, store=tmp_path / "map.zarr").load()
    damage(tmp_path / "map.zarr/radius/c/5/1/0")
    with pytest.raises(td.InputError, match="are whole"):
        td.load(tmp_path / "map.zarr")
    xr.testing.assert_identical(td.radius_map(DUAL, TRIADS, store=tmp_path / "map.zarr"), whole)


def custom(factor):
    class Scaled(td.Method):
        eta: object = "eta"

        def update(self, x, direction, memory):
            return x - factor * self.eta * direction, {}

    return td.Dynamics(td.games.bilinear(), Scaled())


def test_another_study_is_refused(tmp_path):
    def from_file(scale):
        np.save(tmp_path / "A.npy", scale * np.eye(2))
        return td.Dynamics(td.games.bilinear(tmp_path / "A.npy"), "gradient-descent")

    steps, long = {"eta": [0.1, 0.2]}, np.linspace(0.1, 0.2, 1001)
    pairs = [
        ("values", (custom(1), steps), (custom(1), {"eta": [0.1, 0.3]})),
        ("order", (DUAL, steps | {"beta": 0}), (td.Dynamics(DUAL.game, order="simultaneous"), steps | {"beta": 0})),
        ("updates", (custom(1), steps), (custom(2), steps)),
        ("updates", (from_file(1), steps), (from_file(2), steps)),
        ("axes", (custom(1), {"eta": long}), (custom(1), {"eta": 2 * long})),
    ]
    for number, (difference, first, second) in enumerate(pairs):
        td.radius_map(*first, store=tmp_path / f"{number}.zarr")
        with pytest.raises(td.InputError, match=f"another study.*{difference}"):
            td.radius_map(*second, store=tmp_path / f"{number}.zarr")
    with pytest.raises(td.InputError, match="its kind"):
        td.sweep(custom(1), steps, start=[1, 1], steps=1, store=tmp_path / "0.zarr")


def test_what_cannot_be_done_is_refused_up_front(cli):
    huge = ["map", "dual-bilinear", *(f"{name}=-1:1:10000" for name in TRIADS)]
    assert "-o name.zarr" in cli(*huge)[2] and "GB free" in cli(*huge, "-o", "map.zarr")[2]
    Path("mine.zarr").mkdir()
    Path("mine.zarr/notes.txt").write_text("keep")
    status, _, err = cli("map", "bilinear", "eta=0:1:5", "beta=0", "-o", "mine.zarr")
    assert (
        status == 2
        and "not a store" in err
        and os.listdir() == ["mine.zarr"]
        and os.listdir("mine.zarr") == ["notes.txt"]
    )


KILLED_MID_CHUNK = """
import os, signal
from triadyn.cli import main
from triadyn_numeric.storage.stores import _Record

def size_of(record, *place, counted=_Record.size_of):  # It is asked between writing a chunk and recording it.
    return os.kill(os.getpid(), signal.SIGKILL) if len(record.sizes) == 3 else counted(record, *place)

_Record.size_of = size_of
main()
"""


@pytest.mark.slow
def test_a_killed_command_resumes_without_redoing_chunks(cli):
    command = ["map", "dual-bilinear", "eta=0.02", "beta_psi=0", "beta_theta=-1:1:2001", "beta_phi=-1:1:2001", "--json"]
    assert (
        subprocess.run([sys.executable, "-c", KILLED_MID_CHUNK, *command, "-o", "map.zarr"]).returncode
        == -signal.SIGKILL
    )
    written = Path("map.zarr/margin/c/2/0").stat().st_mtime_ns
    status, out, _ = cli(*command, "-o", "map.zarr", "-o", "map.png")
    assert status == 0 and json.loads(out) == json.loads(cli(*command)[1])
    assert Path("map.zarr/margin/c/2/0").stat().st_mtime_ns == written


def test_other_processes_give_the_same_results():
    matrices = td.Dynamics(td.games.dual_bilinear(np.eye(2), np.ones((2, 1))))
    few = {"eta": 0.1, "beta_theta": [-0.5, 0.5], "beta_phi": -0.5, "beta_psi": [-0.4, 0]}
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        xr.testing.assert_identical(td.radius_map(DUAL, TRIADS, executor=executor), td.radius_map(DUAL, TRIADS))
        xr.testing.assert_identical(td.radius_map(matrices, few, executor=executor), td.radius_map(matrices, few))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.slow
def test_a_dask_cluster_survives_the_loss_of_a_worker(cli):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())

        def kill_one(done, total):
            if done == 1:
                os.kill(victim, signal.SIGKILL)

        found = td.sweep(TRILINEAR, TRIADS, **RUN, executor=client.get_executor(), progress=kill_one)
        xr.testing.assert_identical(found, td.sweep(TRILINEAR, TRIADS, **RUN))
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()

        command = ["map", "dual-bilinear", "eta=0.02", "beta_psi=0", "beta_theta=-1:1:301", "beta_phi=-1:1:301"]
        assert cli(*command, "--scheduler", cluster.scheduler_address, "-o", "there.nc")[0] == 0
    assert cli(*command, "-o", "here.nc")[0] == 0
    xr.testing.assert_identical(td.load("there.nc"), td.load("here.nc"))


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "100000000"}),
        ("0::/job/step", {"job/memory.max": "100000000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "100000000"}),
    ],
)
def test_a_containers_memory_limit_counts(membership, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory_limit, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory_limit, "_CGROUPS", tmp_path)
    td.radius_map(DUAL, TRIADS)
    with pytest.raises(td.LimitError, match="Stream it"):
        td.radius_map(DUAL, TRIADS | {"eta": td.span(0.1, 1, 1000)})


def test_names_that_differ_only_in_case_get_their_own_folders(tmp_path):
    system = td.Recurrence(["x[t+1] = l*L*x[t]", "X[t+1] = L_*X[t]"])
    values, run = {"l": [0.1, 0.2], "L": [1, 2, 3], "L_": [0.5, 0.25]}, {"start": [1, 2], "steps": 3, "tail": 2}
    stored = td.sweep(system, values, **run, store=tmp_path / "runs.zarr")
    folders = [name.lower() for name in os.listdir(tmp_path / "runs.zarr")]
    assert len(set(folders)) == len(folders)
    xr.testing.assert_identical(stored, td.sweep(system, values, **run))
    assert stored.x.sel(l=0.2, L=3, L_=0.5) == pytest.approx(0.6**3)
