"""The cuda engine, on a GPU if there is one, and otherwise compiled for the host."""

import sys
from importlib.util import find_spec
from types import ModuleType

import host_cupy
import numpy as np
import pytest
import xarray as xr

import triadyn as td
from triadyn_numeric.lanes import engine

MOMENTA = {"beta_theta": td.span(-1, 1, 41), "beta_phi": td.span(-1, 1, 41)}
CURVED = td.Game(
    {"x": "softplus(x*y) + k*cosh(x) + x*sin(y)", "y": "-x*tanh(y) + sqrt(k)*y^2 + atan(x*y) + y*log(1 + x^2)"}
)


@pytest.fixture(autouse=True)
def cupy(monkeypatch):
    if find_spec("cupy") is None:
        monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    monkeypatch.setattr(engine, "GPU_THREADS", 150)  # So that each thread takes several cells or runs.


@pytest.mark.parametrize(
    ("system", "values"),
    [
        (td.Dynamics(td.games.dual_bilinear()), {"eta": 0.02, **MOMENTA, "beta_psi": 0}),
        (td.Dynamics(td.games.dual_bilinear()), {"eta": 1e-8, **MOMENTA, "beta_psi": 0}),
        (td.Dynamics(td.games.bilinear()), {"eta": td.span(0, 3, 31), **MOMENTA}),
        (td.Dynamics(CURVED).at({}), {"eta": 0.3, "k": td.span(-1, 2, 31), "beta": td.span(-1, 1, 31)}),
    ],
)
def test_maps_have_the_exact_verdicts(system, values):
    found, expected = (td.radius_map(system, values, engine=name) for name in ("cuda", "numba"))
    assert (found.verdict == expected.verdict).all() and len(np.unique(found.verdict)) > 1
    np.testing.assert_allclose(found.radius, expected.radius, rtol=2e-9)
    assert td.check(system, found, samples=12).holds


@pytest.mark.parametrize("extras", [{}, {"lyapunov": True, "tail": 3}])
def test_sweeps_agree_with_the_cpu(extras):
    def swept(name):
        values = {"eta": td.span(0.01, 1.5, 23), "k": 0.5, "beta": td.span(-0.9, 0.5, 11)}
        return td.sweep(td.Dynamics(CURVED), values, start=[[0.1, 3], 0.2], steps=301, engine=name, **extras)

    found, expected = swept("cuda"), swept("numba")
    assert {td.Outcome.SETTLED, td.Outcome.MOVING, td.Outcome.DIVERGED} <= set(np.unique(found.outcome))
    xr.testing.assert_allclose(found, expected, rtol=1e-9)


def test_without_cupy_the_command_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    status, _, err = cli("map", "bilinear", "eta=0:1:5", "beta=0", "--engine", "cuda")
    assert status == 2 and '".[cuda]"' in err


@pytest.mark.parametrize("error", [RuntimeError, OSError, ImportError])
def test_without_nvrtc_the_command_says_what_to_install(error, cli, monkeypatch):
    def launch(*arguments):
        raise error("libnvrtc.so.12: cannot open shared object file")

    broken = ModuleType("cupy")
    vars(broken).update(cuda=host_cupy.cuda, empty=host_cupy.empty, RawKernel=lambda *_, **__: launch)
    monkeypatch.setitem(sys.modules, "cupy", broken)
    status, _, err = cli("map", "bilinear", "eta=0:1:5", "beta=0", "--engine", "cuda")
    assert status == 2 and "libnvrtc" in err and "Install the CUDA toolkit" in err
