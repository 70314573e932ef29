"""Figures in the user's own axes, propositions, and the whole report."""

import shutil
import subprocess
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from matplotlib.text import Text

import triadyn as td

EXAMPLES = Path(__file__).parents[2] / "examples"
PREY = td.Recurrence(
    ["x[t+1] = r*x[t]*(1 - x[t]) - x[t]*y[t]", "y[t+1] = b*x[t]*y[t]"], assume="x > 0, y > 0, r > 0, b > 0"
)
BALL = td.Dynamics(td.Game({"x": "x^2/2"}), td.HeavyBall(beta="b"))
GRID = {"eta": td.span(0.1, 4, 40), "b": td.span(-0.9, 0.9, 19)}
RESULTS = {
    "roots": lambda: td.stability(BALL, {"eta": 1, "b": 0.5}),
    "region": lambda: td.radius_map(BALL, GRID),
    "curve": lambda: td.radius_map(BALL, {**GRID, "b": 0}),
    "path": lambda: td.simulate(PREY, {"r": 2, "b": 3}, start=[0.3, 0.3], steps=50),
    "bifurcation": lambda: td.sweep(PREY, {"r": td.span(2, 3, 9), "b": 3}, start=[0.3, 0.3], steps=50),
    "counts": lambda: td.equilibrium_map(PREY, {"r": td.span(1, 3, 5), "b": [2, 3]}),
    "comparison": lambda: td.compare(BALL.game, methods=["gd"]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_figure_goes_into_the_given_axes_and_no_others(name):
    figure = Figure(figsize=(8, 3))
    other, own = figure.subplots(1, 2)
    result = RESULTS[name]()
    assert td.plot(result, ax=own, title="(b)", ylabel="mine") is figure
    assert own.has_data() and not other.has_data() and own.get_xlabel() and not figure.get_suptitle()
    assert (own.get_title(), own.get_ylabel(), *figure.get_size_inches()) == ("(b)", "mine", 8, 3)
    column = td.plot(result, size="column")
    assert column.get_figwidth() == 3.4 and all(7 <= text.get_fontsize() <= 8 for text in column.findobj(Text))


def test_figures_follow_the_style_and_refuse_what_does_not_fit():
    with mpl.rc_context({"font.size": 20}):
        assert min(text.get_fontsize() for text in td.plot(RESULTS["region"]()).findobj(Text) if text.get_text()) > 15
    with pytest.raises(td.InputError, match="slices"):
        td.plot(
            td.radius_map(td.Dynamics(td.games.bilinear()), dict.fromkeys(["eta", "beta_theta", "beta_phi"], (0, 1))),
            size="column",
        )
    with pytest.raises(td.InputError, match="same one or two axes"):
        td.plot({"a": RESULTS["region"](), "b": RESULTS["curve"]()})


def test_an_overlay_has_each_region_s_edge_and_keeps_labels_as_text():
    steep = td.Dynamics(td.Game({"x": "x^2"}), td.HeavyBall(beta="b"))
    figure = td.plot({"$one": RESULTS["region"](), "_two": td.radius_map(steep, GRID)})
    edges = [lines.get_paths()[0].vertices for lines in figure.axes[0].collections if not lines.filled]
    for curvature, (eta, b) in zip((1, 2), map(np.transpose, edges)):
        assert curvature * eta == pytest.approx(2 + 2 * b, abs=0.1)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["$one", "_two"]


def test_a_boundary_is_the_exact_curve_and_changes_where_its_criticality_does():
    """The flip of x ↦ −a·x + c·x³ is at a = 1, and supercritical for c > 0."""
    cubic = td.Recurrence("x[t+1] = -a*x[t] + c*x[t]^3", equilibrium={"x": 0})
    region = td.radius_map(cubic, {"a": td.span(0, 2, 8), "c": td.span(-1, 2, 8)})
    figure = td.plot(region, boundaries=td.conditions(cubic))
    lines = {line.get_color(): line.get_xydata() for line in figure.axes[0].lines}
    assert all(points[:, 0] == pytest.approx(1) for points in lines.values())
    assert [lines["black"][:, 1].min(), lines["black"][:, 1].max()] == pytest.approx([0, 2], abs=0.05)
    assert {"subcritical flip", "supercritical flip"} <= {text.get_text() for text in figure.legends[0].get_texts()}
    with pytest.raises(td.InputError, match="disagree"):
        td.plot(region, boundaries=td.conditions(td.Recurrence("x[t+1] = -2*a*x[t] + c*x[t]^3", equilibrium={"x": 0})))


def test_a_landscape_marks_the_optimum():
    best = td.tune(BALL, {"b": 0}, over={"eta": (0, 2)})
    assert td.plot(best, "landscape").axes[0].lines[-1].get_xydata()[0] == pytest.approx([1, 0], abs=1e-4)


def test_a_fragment_is_a_proposition_that_says_training_only_of_training():
    fragment = td.report(td.conditions(PREY)).latex(standalone=False)
    assert r"\begin{proposition}\label{prop:stability}" in fragment and "documentclass" not in fragment
    assert "raining" not in fragment + td.derive(PREY).text()
    dual = td.Dynamics(td.games.dual_bilinear(), assume="eta > 0, -1 < beta < 1")
    fragment = td.report(td.conditions(dual, {"beta": "beta"})).latex(standalone=False)
    assert r"$-1 < \beta < 1$" in fragment and "follows from the first and second inequalities" in fragment


@pytest.mark.parametrize("firms", [6, pytest.param(32, marks=pytest.mark.slow)])
def test_identical_firms_have_short_conditions(firms):
    market = td.Dynamics(td.games.cournot(firms), td.HeavyBall(beta="m"), "simultaneous", assume="b > 0, -1 < m < 1")
    b, eta, m = sp.symbols("b eta m")
    assert {sp.expand(r.gts - r.lts) for r in td.conditions(market).inequalities} == {
        eta,
        2 + 2 * m - (firms + 1) * b * eta,
    }


def test_the_polynomial_of_two_classes_of_players_is_that_of_their_matrix():
    losses = {f"q{i}": f"q{i}*({1 + (i > 2)}*q{i} + sum_)" for i in range(5)}
    game = td.Game(losses, where="sum_ = q0 + q1 + q2 + 3*q3 + 3*q4")
    play = td.Dynamics(game, td.HeavyBall(0.1, [0.2, 0.2, 0.5, 0.3, 0.3]), "simultaneous")
    assert td.characteristic_polynomial(play).all_coeffs() == td.update_matrix(play).charpoly().all_coeffs()


def compiles(name):
    return subprocess.run(["pdflatex", "-halt-on-error", name], capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_report_and_a_fragment_compile_and_no_file_of_the_user_s_is_replaced(cli, monkeypatch):
    for _ in range(2):
        assert cli("report", EXAMPLES / "puu.toml", "c=1:20:20", "-o", "out")[0] == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Neimark–Sacker, subcritical" in page and "Simulation agrees" in page and "left out" not in page
    assert cli("report", "trilinear", "eta=0.1", "beta=0", "-o", "open")[0] == 0
    assert "left out. There are several equilibria" in Path("open/report.tex").read_text(encoding="utf-8")
    assert cli("conditions", EXAMPLES / "puu.toml", "--fragment", "-o", "part.tex")[0] == 0
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{amsmath,graphicx}\begin{document}\input{part}\end{document}"
    )
    assert (run := compiles("paper.tex")).returncode == 0 and "Overfull" not in run.stdout
    Path("out/report.tex").write_text(Path("out/report.tex").read_text(encoding="utf-8") + "% mine", encoding="utf-8")
    assert cli("report", EXAMPLES / "puu.toml", "-o", "out")[0] == 2
    for folder in ("out", "../open"):
        monkeypatch.chdir(folder)
        assert compiles("report.tex").returncode == 0


def test_a_statement_has_what_is_assumed_of_the_equilibrium(tmp_path):
    """At a = −0.1 the same point is stable, but negative."""
    document = td.report(td.conditions(td.Recurrence("x[t+1] = a - x[t]^2", assume="x > 0")))
    document.save(tmp_path / "my map.tex", standalone=False)
    statement = (tmp_path / "my map.tex").read_text("utf-8").partition("Proof")[0]
    assert "equilibrium with $x > 0$" in statement and r"\label{prop:my-map}" in statement
    assert "equilibrium with x > 0" in document.text()


def test_a_check_does_not_claim_to_have_simulated_undefined_cells():
    system = td.Recurrence("x[t+1] = x[t]^2 + a")
    assert "none was simulated" in str(td.check(system, td.radius_map(system, {"a": [1, 2]})))


@pytest.mark.parametrize("options", [{"rates": ["a"]}, {"rates": -1}, {"ax": []}, {"boundaries": True}])
def test_bad_options_are_refused(options):
    with pytest.raises(td.InputError):
        td.plot(td.radius_map(BALL, GRID), **options)
