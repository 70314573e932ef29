import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pytest

import triadyn as td
from triadyn_numeric.gans import attackers, exploit, forgers
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.pnm.flows import Flow
from triadyn_numeric.gans.pnm.game import Gang
from triadyn_numeric.gans.pnm.settings import Settings, read_settings
from triadyn_numeric.gans.pnm.strategies import Strategies
from triadyn_reports.audits import pnm_runs
from triadyn_reports.audits.pnm import document
from triadyn_reports.audits.pnm_runs import Trials

GRID = td.gans.task("grid9")
CENTRES = np.array([(x, y) for x in (-2, 0, 2) for y in (-2, 0, 2)])


@dataclass(frozen=True, eq=False, repr=False)
class Known(td.gans.Model):
    """Draws from the first `modes` true modes at this σ. Its classifier has one narrow peak, away from the data."""

    kind = "known"
    modes: int = 9
    sigma: float = 0.1
    peak: float = 0

    def generate(self, count, random):
        points = CENTRES[random.integers(self.modes, size=count)] + self.sigma * random.normal(size=(count, 2))
        return self.data.standardised(points)

    def real_probability(self, standard):
        return 0.5 + self.peak * np.exp(-((self.data.restored(standard) - [1, -1]) ** 2).sum(axis=1) / 0.02**2)


def known(**changes):
    return Known(GRID, {}, {}, **changes)


@pytest.mark.slow
def test_true_data_cannot_be_exploited():
    attacks = td.gans.exploit(known(), []).attacks
    assert attacks[0].parameters == 453 and all(abs(a.total.value) < 3 * a.total.error < 0.02 for a in attacks)


@pytest.mark.slow
def test_a_missing_mode_and_a_hidden_peak_are_found():
    result = td.gans.exploit(known(modes=8, peak=0.3), [])
    assert result.by(16).on_generator.value == pytest.approx(1 / 9, abs=0.015)
    assert result.strongest.total.value == pytest.approx(1 / 9 + 0.3, abs=0.015)


@pytest.mark.slow
def test_the_strongest_attack_nears_the_total_variation():
    """Between plane Gaussians whose variances have the ratio r, it is r^(r/(1 − r)) − r^(1/(1 − r))."""
    ratio, model = 0.7**2, known(sigma=0.07)
    truth = ratio ** (ratio / (1 - ratio)) - ratio ** (1 / (1 - ratio))
    result = td.gans.exploit(model, [64])
    assert truth - 0.03 < result.by(64).total.value <= result.strongest.total.value < truth + 0.02
    assert Scorer(GRID).of_model(model, 50_000)["total_variation"] == pytest.approx(truth, abs=0.02)


def test_the_metrics_of_unlabelled_samples():
    true, lacking = (Scorer(GRID).of_model(model, 50_000) for model in (known(), known(modes=6)))
    assert true["modes_covered"] == 9 and true["total_variation"] < 0.04
    assert true["within_3_sigma"] == pytest.approx(1 - np.exp(-4.5), abs=3e-3)
    assert lacking["modes_covered"] == 6 and lacking["total_variation"] == pytest.approx(1 / 3, abs=0.01)


@pytest.fixture(scope="module")
def mixture():
    return td.gans.pnm(GRID, preset="blobs", iterations=35, seed=5)


@pytest.mark.slow
def test_blobs_learn_and_their_payoffs_are_the_games(mixture):
    offsets = mixture.sample(5000)[:, None] - CENTRES
    nearest, distances = np.linalg.norm(offsets, axis=2).argmin(axis=1), np.linalg.norm(offsets, axis=2).min(axis=1)
    assert np.bincount(nearest).min() > 400 and np.mean(distances < 0.3) > 0.95
    assert td.gans.evaluate(mixture)["total_variation"] < 0.15

    memory, strategies, random = mixture.memory, mixture.strategies, np.random.default_rng(0)
    for row, column in zip(random.integers(1, 30, 5), random.integers(100, size=5)):
        classifier, generator = memory.maximizer.strategies[row].weights, memory.minimizer.strategies[column].weights
        fakes = np.asarray(strategies.generator(generator, random.normal(size=(50_000, 2))))
        real, fake = (strategies.realness(classifier, points).mean() for points in (GRID.standard, fakes))
        bonus = Settings().width_bonus * np.log(np.linalg.det(np.cov(fakes.T))) / 4
        assert memory.payoffs[row, column] == pytest.approx(float(real - fake) - bonus, abs=0.015)


def test_the_bounded_logarithm():
    game = Gang(GRID, Strategies(2, Settings(measure="log", generator="tanh")), 0)
    (flat, _), *_ = game.opening().maximizer
    values = [
        game.strategies.measured(flat.weights + np.eye(513)[-1] * bias, GRID.held_out[:1]) for bias in (-99, 0, 99)
    ]
    assert np.ravel(values) == pytest.approx([0, 1 - np.log(2) / np.log(1e5), 1], abs=1e-5)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        td.gans.pnm(GRID, iterations=5, folder=tmp_path, progress=interrupt)
    assert td.gans.load(tmp_path).iterations == 3
    resumed, straight = td.gans.pnm(GRID, iterations=5, folder=tmp_path), td.gans.pnm(GRID, iterations=5)
    assert resumed.history == straight.history and (resumed.sample(50) == straight.sample(50)).all()
    for other in (lambda: td.gans.pnm(GRID, sharpness=2, folder=tmp_path), lambda: td.gans.train(folder=tmp_path)):
        with pytest.raises(td.InputError, match="holds another run"):
            other()


@pytest.mark.slow
def test_a_users_points_from_training_to_attack(cli):
    random, centres = np.random.default_rng(0), np.array([[5000, 0.001], [9000, 0.002], [7000, 0.004]])
    points = centres[np.arange(1500) % 3] + random.normal(size=(1500, 2)) * [200, 1e-4]
    rows = "".join(f"{x},id{index},{y}\n" for index, (x, y) in enumerate(points))
    Path("points.csv").write_text(f"$mass,label,=rate\n{rows}")
    status, out, err = cli("pnm", "--data", "points.csv", "--iterations", "12", "-o", "run", "--json")
    assert status == 0, err
    assert json.loads(out)["ended_by"] == "budget" and json.loads(out)["samples_near_data"] > 0.9
    header, *samples = csv.reader(Path("run/samples.csv").read_text().splitlines())
    assert header == ["$mass", "'=rate"]
    is_near = (abs(np.array(samples, float)[:, None] - centres) < [800, 4e-4]).all(axis=2)
    assert is_near.any(axis=1).mean() > 0.9 and is_near.mean(axis=0).min() > 0.05
    assert len(Path("run/history.csv").read_text().splitlines()) == 13

    status, out, _ = cli("exploit", "run", "--widths", "16")
    stored = json.loads(Path("run/exploitability.json").read_text())
    assert status == 0 and out.startswith(f"Exploitability {stored['exploitability']:.3f}") and "453" in out
    assert stored["exploitability"] == max(attack["total"]["value"] for attack in stored["attacks"])
    for iterations, is_kept in ((12, True), (13, False)):
        assert cli("pnm", "--data", "points.csv", "--iterations", iterations, "-o", "run")[0] == 0
        assert Path("run/exploitability.json").exists() == Path("run/exploitability.png").exists() == is_kept


@pytest.mark.slow
def test_equal_values_get_their_shares():
    random = np.random.default_rng(0)
    corners = random.choice(4, 3000, p=(shares := [0.55, 0.25, 0.15, 0.05]))
    points = np.column_stack([corners // 2, corners % 2])
    samples = td.gans.pnm(points, iterations=15).sample(20_000)
    assert np.unique(samples, axis=0, return_counts=True)[1] / 20_000 == pytest.approx(shares, abs=0.025)


@pytest.mark.slow
def test_the_default_bends_along_a_thin_curve_and_is_stored_whole(tmp_path):
    random = np.random.default_rng(1)
    angles = random.uniform(0, 2 * np.pi, 8000)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.01, (8000, 2))
    model = td.gans.pnm(points, iterations=20, team_size=8, folder=tmp_path)
    samples = td.gans.load(tmp_path).sample(20_000)
    assert (samples == model.sample(20_000)).all()
    # Eight straight pieces would miss the circle by up to 0.04.
    assert np.mean(abs(np.hypot(*samples.T) - 1) < 0.02) == pytest.approx(0.954, abs=0.03)
    assert np.histogram(np.arctan2(*samples.T), 8)[0] / 20_000 == pytest.approx(np.full(8, 1 / 8), abs=0.02)


@pytest.mark.parametrize("dimensions", [1, 3])
def test_a_flows_density_is_that_of_its_samples(dimensions):
    """By the change of variables, with a Jacobian from JAX."""
    flow, random = Flow(dimensions), np.random.default_rng(dimensions)
    weights = flow.around(random.normal(size=(30, dimensions))) + random.normal(0, 0.2, flow.parameters).astype("f")
    noise = random.normal(0, 0.7, (5, dimensions)).astype("f")
    slopes = jax.jit(jax.vmap(jax.jacfwd(lambda z: flow(weights, z[None])[0])))(noise)
    expected = -(noise**2).sum(axis=1) / 2 - np.linalg.slogdet(slopes)[1]
    assert flow.likelihood(weights[None], jax.jit(flow)(weights, noise)) == pytest.approx(expected, abs=2e-3)


def test_spread_values_snap_back():
    random = np.random.default_rng(0)
    smooth = random.normal(size=2000)
    columns = [random.choice([0, 1, 10], 2000), smooth.clip(0), (50 * smooth).round(1), np.full(2000, 7), smooth]
    data = td.gans.Data.of(np.column_stack(columns))
    spread = data.dequantised(data.points, random)
    assert all(len(np.unique(column)) > 1900 for column in spread.T)
    assert np.isclose(data.on_its_values(data.restored(spread)), data.points, atol=1e-6).mean(axis=0).min() > 0.99


def test_a_setting_of_tanh_generators_chooses_them():
    assert read_settings("default", {"refinements": 5}) == read_settings("blobs", {"refinements": 5})
    with pytest.raises(td.InputError, match="Flows do not take"):
        read_settings("default", {"refinements": 5, "generator": "flow"})


@pytest.mark.parametrize("header", ["", "a,b\n", "My points\na,b\n", "My points\n\n", "0,1\n"])
def test_unlabelled_files_need_no_header(header, tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 2))
    (tmp_path / "points.csv").write_text(header + "".join(f"{x},{y}\n" for x, y in points))
    assert np.array_equal(td.gans.read_data(tmp_path / "points.csv", labelled=False).points, points)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pnm", "--task", "grid8"], "Did you mean 'grid9'"),
        (["pnm", "sharpnes=2"], "Did you mean 'sharpness'"),
        (["pnm", "seed=2"], "Unknown setting"),
        (["pnm", "refinements=0.5"], "whole number"),
        (["pnm", "measure=sqrt"], "identity, log"),
        (["gan", "vanilla", "--weight", "1"], "r1 or mgan"),
        (["exploit", "."], "no model file"),
    ],
)
def test_bad_input(arguments, message, cli):
    status, _, err = cli(*arguments)
    assert status == 2 and message in err


@pytest.mark.slow
def test_the_literal_preset_stops_at_an_equilibrium_that_lacks_modes():
    model = td.gans.pnm(GRID, preset="paper", classifier_steps=200)
    assert model.memory.ended_by == "equilibrium" and td.gans.evaluate(model)["total_variation"] > 0.5


@pytest.mark.slow
def test_a_short_audit_judges_every_claim(monkeypatch):
    monkeypatch.setattr(attackers, "_STEPS", 20)
    monkeypatch.setattr(forgers, "_STEPS", 1)
    monkeypatch.setattr(exploit, "_TRIES", exploit._TRIES[:1])
    monkeypatch.setattr(exploit, "SAMPLES_ATTACKED", 600)
    monkeypatch.setattr(exploit, "TREES", exploit.NEIGHBOURS[0])
    monkeypatch.setattr(pnm_runs, "_MIXTURE_SAMPLES", 600)
    text = document(Trials(1, 0.02, ["random9"])).markdown()
    findings = re.findall(
        r"^\| (.+?) \| (?:(not reproduced|reproduced|holds|fails)(?: in some runs)?) \|", text, re.MULTILINE
    )
    committed = (Path(__file__).parents[2] / "reports" / "paper" / "pnm.md").read_text(encoding="utf-8")
    assert len(findings) == 16 and all(f"| {claim} |" in committed for claim, _ in findings)
    assert dict(findings)["It leaves out no mode"] == "not reproduced"  # After two iterations.
