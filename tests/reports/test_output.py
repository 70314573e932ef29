import csv
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.collections import QuadMesh

import triadyn as td

DUAL, TRILINEAR = td.Dynamics(td.games.dual_bilinear()), td.Dynamics(td.games.trilinear())
LOGISTIC, FEW = td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])"), td.span(-1, 1, 5)
RUN = {"start": [1, 0.8, 0.6], "steps": 300}
RESULTS = {
    "curve": lambda: td.radius_map(DUAL, {"eta": td.span(1e-4, 2, 9, log=True), "beta": -0.5}),
    "region": lambda: td.radius_map(DUAL, {"eta": "1/3", "beta_theta": FEW, "beta_phi": [0.5, 0, -0.5], "beta_psi": 0}),
    "slices": lambda: td.radius_map(DUAL, {"eta": [0.1, 1], "beta_theta": FEW, "beta_phi": FEW, "beta_psi": FEW}),
    "slice": lambda: RESULTS["region"]().isel(beta_phi=1),
    "undefined": lambda: td.radius_map(td.Recurrence("x[t+1] = sqrt(a)*b*x[t]"), {"a": FEW, "b": FEW}),
    "path": lambda: td.simulate(TRILINEAR, {"eta": 0.1, "beta": -0.5}, **RUN),
    "overflow": lambda: td.simulate(TRILINEAR, {"eta": 0.1, "beta": 0.9}, **RUN),
    "precise": lambda: td.simulate(LOGISTIC, {"r": 3.9}, start=[0.3], steps=20, digits=40),
    "vectors": lambda: td.simulate(
        td.Dynamics(td.games.bilinear(np.eye(2, 3))), {"eta": 0.1, "beta": 0}, start=1, steps=9
    ),
    "cube": lambda: td.sweep(TRILINEAR, {"eta": 0.1, "beta_theta": FEW, "beta_phi": FEW, "beta_psi": FEW}, **RUN),
    "distances": lambda: td.sweep(TRILINEAR, {"eta": [0.1, 0.2], "beta": FEW}, **RUN),
    "bifurcation": lambda: td.sweep(LOGISTIC, {"r": td.span(2, 4.2, 9)}, start=[0.3], steps=300, tail=3, lyapunov=True),
    "basins": lambda: td.sweep(TRILINEAR, {"eta": 0.3, "beta": -0.4}, start=[FEW, FEW, 1], steps=3000),
}


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
@pytest.mark.parametrize("name", RESULTS)
def test_results_load_as_they_were_saved(name, suffix, tmp_path):
    result = RESULTS[name]()
    td.save(result, tmp_path / f"result{suffix}")
    assert td.load(tmp_path / f"result{suffix}").identical(result)
    assert [path.name for path in tmp_path.iterdir()] == [f"result{suffix}"]


def test_a_csv_is_a_plain_table_that_can_still_be_checked(tmp_path):
    td.save(RESULTS["region"](), tmp_path / "map.csv")
    lines = (tmp_path / "map.csv").read_text().splitlines()
    assert {line.count(",") for line in lines} == {5}
    row = list(csv.DictReader(lines))[7]
    assert (row["beta_theta"], row["beta_phi"], row["verdict"]) == ("0.0", "0.0", "marginal")
    assert td.check(DUAL, td.load(tmp_path / "map.csv")).holds


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "14 rows"),
        (lambda lines: [lines[0], *lines[:0:-1][1:], lines[-1]], "order"),
        (lambda lines: ["a,b", "1,2"], "not a result"),
        (lambda lines: [line.replace("version%22:1", "version%22:2") for line in lines], "later triadyn"),
    ],
)
def test_an_altered_file_is_refused(damage, message, tmp_path):
    td.save(RESULTS["region"](), path := tmp_path / "map.csv")
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    with pytest.raises(td.InputError, match=message):
        td.load(path)


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.slow
def test_every_result_can_be_drawn(name):
    assert td.plot(RESULTS[name]())._repr_png_().startswith(b"\x89PNG")


def test_radii_on_either_side_of_one_look_different():
    system = td.Recurrence("x[t+1] = a*b*x[t]")

    def colours(values):
        figure = td.plot(td.radius_map(system, {"a": values, "b": [-1, 1]}))
        return next(c for c in figure.axes[0].collections if isinstance(c, QuadMesh)).get_array()[0][:, :3]

    stable, unstable = colours([0.5, 0.99988, 1.0003, 2])[1:3]
    marginal = colours([0.5, 1])[1]
    assert stable[2] - stable[0] > 0.1 and unstable[0] - unstable[2] > 0.3
    assert min(np.abs(marginal - other).max() for other in (stable, unstable)) > 0.4


def test_the_derivation_follows_the_paper():
    text = td.derive(DUAL).text()
    assert "φ[t+1] = φ[t] − η·θ[t+1] + β_φ·(φ[t] − φ[t−1])" in text
    assert "(λ − 1)² + η²·λ³·(2·λ − β_φ − β_ψ)" in text
    assert "c_0 = β_φ·β_ψ·β_θ" in text
    assert "η·k < 2" in td.derive(td.Recurrence("x[t+1] = x[t] - eta*k*x[t]", assume="eta > 0, k > 0")).text()


def test_html_stands_alone():
    page = td.derive(DUAL).html()
    assert "<mtable>" in page and not re.search(r"https?:|<script|<link|\\[a-z]", page)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    odd = td.Game(
        {"my_G": "u_1_a^2*cost_ + u_1_a*Omega2", "D": "exp(Omega2) - Omega2*(1 + u_1_a)"},
        variables={"my_G": ["u_1_a"], "D": ["Omega2"]},
    )
    documents = [
        td.derive(DUAL),
        td.derive(td.Dynamics(odd, td.SGA(td.Nesterov()), "D > D > my_G", equilibrium={})),
        td.derive(td.Dynamics(td.games.dual_bilinear(np.eye(2), np.eye(2)))),
        td.report(td.conditions(td.Dynamics(td.games.bilinear(), assume="eta > 0, -1 < beta < 1"))),
        td.report(td.stable_set(DUAL, "eta", {"beta": -0.5})),
        td.report(td.verify(DUAL, polynomial="z^6 - 1")),
        td.report(td.stability(DUAL, {"eta": 0.1, "beta": 0})),
    ]
    for document in documents:
        document.save(tmp_path / "out.tex")
        run = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "out.tex"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0 and "Overfull" not in run.stdout, run.stdout[-1500:]


@pytest.mark.slow
def test_the_library_is_quiet_and_loads_lazily():
    program = """
import sys, triadyn as td
assert "sympy" not in sys.modules
td.derive(dynamics := td.Dynamics(td.games.dual_bilinear()))
assert "numpy" not in sys.modules
td.plot(td.stability(dynamics, {"eta": 1, "beta": 0}))
assert "matplotlib.pyplot" not in sys.modules and all(getattr(td, name) for name in td.__all__)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_a_masked_map_saves_and_loads(tmp_path):
    masked = RESULTS["region"]().pipe(lambda result: result.where(result.radius < 1))
    td.save(masked, tmp_path / "map.csv")
    assert td.load(tmp_path / "map.csv").equals(masked)


def test_a_long_axis_stays_out_of_the_attributes(tmp_path):
    td.save(td.radius_map(DUAL, {"eta": np.linspace(0, 1, 9000), "beta": -0.5}), tmp_path / "map.csv")
    assert len(list(csv.reader((tmp_path / "map.csv").read_text().splitlines()))) == 9001
    assert td.check(DUAL, td.load(tmp_path / "map.csv").isel(eta=slice(None, None, 7)), samples=9).holds


@pytest.mark.parametrize(
    "altered",
    [
        lambda result: result.max("b"),
        lambda result: result.min("b"),
        lambda result: result.mean("b"),
        lambda result: result.sel(a=[0.1, 0.2]).max("b"),
        lambda result: result.assign(radius=result.radius**2),
        lambda result: result.assign(verdict=result.verdict.max("b")),
        lambda result: result[["radius"]],
    ],
)
def test_a_map_whose_fields_disagree_is_not_drawn(altered):
    result = td.radius_map(td.Recurrence("x[t+1] = a*b*x[t]"), {"a": [0.1, 0.2, 0.9], "b": [0.5, 2]})
    with pytest.raises(td.InputError, match=r"disagree|lost its"):
        td.plot(altered(result).assign_attrs(result.attrs))


def test_whole_cells_of_a_map_can_be_drawn():
    result = td.radius_map(td.Recurrence("x[t+1] = a*b*x[t]"), {"a": [0.1, 0.5, 0.9], "b": [0.5, 2]})
    worst = td.plot(result.isel(b=result.margin.fillna(-np.inf).argmin("b")))
    assert worst.axes[0].lines[1].get_ydata() == pytest.approx([0.2, 1, 1.8])
    td.plot(result.where(result.radius < 1))


def test_a_pipe_gets_utf8_whatever_the_code_page():
    command = [sys.executable, "-m", "triadyn", "derive", "bilinear"]
    run = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert run.returncode == 0 and "θ[t+1]" in run.stdout.decode()


def test_a_derivation_and_a_list_say_that_they_rest_on_assumptions():
    system = td.Recurrence("x[t+1] = sqrt(c*x[t]) + k*(x[t] - c)", assume="c > 0, 0 < k < 1/4, x > c/2")
    assert "We assume c > 0, x > c/2, 0 < k < 1/4." in td.derive(system).text()
    assert "We assume 0 < k < 1/4, x > 1." in td.derive(system, {"c": 2}).text()
    assert "complete under the assumptions" in str(td.equilibria(system, {"c": 2, "k": 0.1}))
    assert "assume" not in td.derive(td.Recurrence("x[t+1] = c*x[t]")).text()
