import json
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import host_cupy
import numpy as np
import pytest
import scipy.stats
import xarray as xr

import triadyn as td
from triadyn.study import study_from

DESCENT = td.Dynamics(td.Game({"x": "k*x^2/2"}), td.GradientDescent(), noise={"k": [3, -1]})
MIXED = td.Dynamics(
    td.Game({"x": "x^2 + k*x*y + e*x", "y": "y^2 - x*y"}),
    td.HeavyBall(td.Periodic([0.1, "h"]), 0.2),
    "shuffled",
    noise={"k": {1: 0.25, 2: 0.75}, "e": "normal"},
    resample="stage",
)


def test_the_same_numbers_everywhere(monkeypatch, tmp_path):
    if find_spec("cupy") is None:
        monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    run = {"start": [1, 1], "steps": 50, "seed": 7, "repeats": 3}
    values = {"h": td.span(0.1, 0.2, 40)}
    first = td.sweep(MIXED, values, **run, engine="numba")
    with ThreadPoolExecutor(2) as executor:
        ways = [{"engine": "numpy"}, {"engine": "cuda"}, {"executor": executor}, {"store": tmp_path / "a.zarr"}]
        for way in ways:
            assert td.sweep(MIXED, values, **run, **way).x.values == pytest.approx(first.x.values, abs=1e-12)
    for digits in (None, 30):
        path = td.simulate(MIXED, {"h": 0.2}, **run, digits=digits)
        assert path.x[-1].values.astype(float) == pytest.approx(first.x[-1].values, abs=1e-12)
    assert len(np.unique([*first.x[-1], *td.sweep(MIXED, {"h": 0.2}, **run | {"seed": 8}).x])) == 6


def test_runs_that_share_their_draws_get_the_same_bits():
    run = {"start": [1, 1], "steps": 700, "repeats": 2, "engine": "numba"}
    many = td.sweep(MIXED, {"h": td.span(0.1, 0.2, 101)}, **run).isel(h=-1, drop=True)
    xr.testing.assert_equal(many, td.sweep(MIXED, {"h": 0.2}, **run))


def test_draws_have_their_laws_and_are_independent():
    noise = {"e": "normal", "u": "uniform(1, 3)", "k": {0: 0.2, 1: 0.5, 2: 0.3}}
    system = td.Recurrence("x[t+1] = e; y[t+1] = u; z[t+1] = k", noise=noise)
    path = td.simulate(system, start=[0, 0, 0], steps=20_000, repeats=2).isel(step=slice(1, None))
    assert scipy.stats.kstest(path.x.values.ravel(), "norm").pvalue > 0.01
    assert scipy.stats.kstest(path.y.values.ravel(), "uniform", (1, 2)).pvalue > 0.01
    assert np.bincount(path.z.values.astype(int).ravel()) / 40_000 == pytest.approx([0.2, 0.5, 0.3], abs=0.01)
    columns = np.hstack([path[name].values[shift:][:19_000] for name in "xyz" for shift in (0, 1)])
    assert np.abs(np.corrcoef(columns.T) - np.eye(12)).max() < 0.03


def test_shuffled_runs_have_the_exact_second_moments():
    system = td.Dynamics(td.games.cournot(3, 0, 1, 0), td.BestResponse(), "shuffled")
    ends = td.sweep(system, start=[1, 0, 0], steps=2, repeats=50_000)
    moments = np.linalg.matrix_power(np.array(td.update_matrix(system), float), 2)[:, 0]
    assert [(ends.q1 * ends[name]).mean() for name in ("q1", "q2", "q3")] == pytest.approx(moments[:3], abs=1e-3)


def test_the_almost_sure_rate_can_differ_from_the_mean_square_one():
    runs = td.sweep(DESCENT, {"eta": [0.5, 1.5]}, start=[1], steps=20_000, repeats=8)
    assert runs.almost_sure_rate.median("repeat").values == pytest.approx([0.75**0.5, 8.75**0.5], rel=0.01)
    assert (runs.outcome[0] == "settled").all() and td.stability(DESCENT, {"eta": 0.5}).verdict == "unstable"
    assert td.simulate(DESCENT, {"eta": 1.5}, start=[0], steps=100).outcome == "stalled"


def test_a_line_of_equilibria_does_not_hide_the_rate():
    system = td.Dynamics(td.games.dual_bilinear(), td.HeavyBall(0.3, -0.5), "shuffled")
    path = td.simulate(system, start=[1, 1, 2], steps=600)
    assert float(path.almost_sure_rate) == pytest.approx(np.abs(path.theta.values[-20:]).max() ** (1 / 590), abs=3e-3)


def test_an_idle_player_is_not_at_rest():
    system = td.Dynamics(td.Game({"x": "x^2", "y": "y^2"}), td.GradientDescent(1e-3), "random")
    assert (td.sweep(system, start=[0, 1], steps=10, repeats=20).outcome == "moving").all()


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
def test_results_say_how_to_make_them_again(suffix, tmp_path):
    path = td.simulate(MIXED, {"h": 0.2}, start=[1, 1], steps=5, repeats=2)
    td.save(path, tmp_path / f"a{suffix}")
    loaded = td.load(tmp_path / f"a{suffix}")
    study = study_from(json.loads(loaded.attrs["study"]))
    xr.testing.assert_allclose(td.simulate(study.system, study.values, start=[1, 1], steps=5, repeats=2), loaded)


def test_the_command_line(cli):
    Path("a.toml").write_text(
        'method = "gd"\nplayers.x.loss = "k*x^2/2"\nvalues = { eta = 0.5 }\nnoise.k = [3, -1]\n', encoding="utf-8"
    )
    assert json.loads(cli("stability", "a.toml", "--json")[1])["radius"] == pytest.approx(1.25**0.5)
    assert json.loads(cli("stability", "a.toml", "k=1", "--json")[1])["radius"] == 0.5
    assert json.loads(cli("stability", "a.toml", "--schedule", "k=[1,3]", "--json")[1])["radius"] == 0.5
    assert "almost-sure" in cli("simulate", "a.toml", "x=1", "--repeats", 3, "--steps", 50, "-o", "a.png")[1]
    assert cli("sweep", "a.toml", "x=1", "eta=0:1:5", "--repeats", 3, "--steps", 50, "-o", "b.png")[0] == 0
    assert "Second moments" in cli("derive", "bilinear", "--noise", "A=normal(mean=1,variance=v)")[1]
