import csv
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import triadyn as td
from triadyn_numeric.functions.with_jax import NetworkField
from triadyn_numeric.gans import verdict
from triadyn_numeric.gans.losses import GANS, Minibatch, Terms
from triadyn_numeric.gans.metrics import Scorer
from triadyn_numeric.gans.networks import LabelledNetworks, UnlabelledNetworks
from triadyn_numeric.gans.training import dependencies
from triadyn_reports.audits import gan_spectrum
from triadyn_reports.audits import gans as audit

SIX = td.gans.task("six")


def network(weights, sizes, values):
    for layer, (m, n) in enumerate(itertools.pairwise(sizes)):
        values = np.where(values > 0, values, 0.2 * values) if layer else values
        values, weights = values @ weights[: m * n].reshape(m, n) + weights[m * n : m * n + n], weights[m * n + n :]
    return values


def direct_losses(point, x, y, z, y_z):
    """The losses in probabilities, as the paper writes them."""

    def D(points, labels):
        return 1 / (1 + np.exp(-network(point["D"], (5, 4, 1), np.hstack([points, labels]))))

    def C(points):
        odds = np.exp(network(point["C"], (2, 4, 3), points))
        return odds / odds.sum(axis=1, keepdims=True)

    def log(probabilities):
        return np.log(probabilities).mean()

    f = network(point["G"], (5, 4, 2), np.hstack([z, y_z]))
    real, fake = -log((C(x) * y).sum(axis=1)), -log((C(f) * y_z).sum(axis=1))
    return {
        "squid": (-log(1 - D(x, y)) - log(D(f, C(f))), real + fake + log(D(f, C(f))), fake + log(D(f, y_z))),
        "triple": (
            -log(1 - D(x, y)) - log(D(f, y_z)) / 2 - log(D(x, C(x))) / 2,
            real - log(1 - D(x, C(x))) / 2 + fake / 10,
            -log(1 - D(f, y_z)),
        ),
        "three-player": (-log(1 - D(x, y)) - log(D(f, y_z)), real + fake, -log(1 - D(f, y_z)) - fake / 10),
    }


@pytest.mark.parametrize("gan", ["squid", "triple", "three-player"])
@pytest.mark.slow
def test_losses_and_gradients_against_a_direct_computation(gan):
    generator, networks = np.random.default_rng(0), LabelledNetworks(2, 3, (4,), 2)
    point = {player: generator.normal(0, 0.5, len(networks.of(player).initial(generator))) for player in "DCG"}
    batch = Minibatch(
        generator.normal(size=(9, 2)),
        np.eye(3)[np.arange(9) % 3],
        generator.normal(size=(9, 2)),
        np.eye(3)[np.arange(9) // 3],
    )
    field = NetworkField(lambda point: GANS[gan].losses(Terms(networks, point, batch, 0)))
    assert [float(loss) for loss in field.losses(point).values()] == pytest.approx(
        direct_losses(point, *batch[:4])[gan], rel=1e-5
    )
    for index, player in enumerate("DCG"):
        way = generator.normal(size=len(point[player]))
        ahead, behind = (
            direct_losses(point | {player: point[player] + h * way}, *batch[:4])[gan][index] for h in (1e-6, -1e-6)
        )
        assert float(field.gradient(player, point) @ way) == pytest.approx((ahead - behind) / 2e-6, rel=1e-3, abs=1e-5)


def test_the_baselines_losses_against_a_direct_computation():
    random = np.random.default_rng(0)
    x, z, which = random.normal(size=(9, 2)), random.normal(size=(9, 2)), np.arange(9) % 3

    def losses(gan, count):
        networks = UnlabelledNetworks(2, count, (4,), 2)
        point = {player: random.normal(0, 0.5, networks.of(player).parameters) for player in "DG"}
        found = GANS[gan].losses(Terms(networks, point, Minibatch(x, None, z, np.eye(count)[which % count]), 0.3))
        return point, [float(found[player]) for player in "DG"]

    def plain(real, fake):
        return np.array([np.log1p(np.exp(real)).mean() + np.log1p(np.exp(-fake)).mean(), np.log1p(np.exp(fake)).mean()])

    for gan, weight in (("vanilla", 0), ("r1", 0.3)):
        point, found = losses(gan, 1)
        fake = network(point["G"], (2, 4, 2), z)
        real, fake, *moved = (network(point["D"], (2, 4, 1), p) for p in (x, fake, *(x + 1e-7 * np.eye(2)[:, None])))
        penalty = weight / 2 * sum(((scores - real) / 1e-7) ** 2 for scores in moved).mean()
        assert found == pytest.approx(plain(real, fake) + np.array([penalty, 0]), rel=1e-4)

    point, found = losses("mgan", 3)
    first, bias, shared = point["G"][:36].reshape(9, 4), point["G"][36:40], point["G"][40:]
    own = [np.concatenate([first[2 * k : 2 * k + 2].ravel(), first[6 + k] + bias, shared]) for k in which]
    fake = np.array([network(weights, (2, 4, 2), noise) for weights, noise in zip(own, z)])
    real, fake = (network(point["D"], (2, 4, 4), points) for points in (x, fake))
    naming = np.mean(np.log(np.exp(fake[:, 1:]).sum(axis=1)) - fake[np.arange(9), 1 + which])
    assert found == pytest.approx(plain(real[:, 0], fake[:, 0]) + naming * np.array([1, 0.3]), rel=1e-5)


@pytest.mark.slow
def test_a_baseline_trains_and_loads(cli):
    status, out, _ = cli(
        "gan", "mgan", "--task", "six", "eta=1e-3", "--steps", "3000", "--hidden", "24,24", "-o", "run", "--json"
    )
    assert status == 0 and json.loads(out)["modes_covered"] >= 5
    assert td.gans.load("run").realness([[2, 0], [0, 0]]).shape == (2,)


@pytest.mark.slow
def test_squid_learns_and_its_printed_signs_do_not(tmp_path):
    metrics = td.gans.evaluate(td.gans.train("squid", SIX, steps=6000))
    assert metrics["classes_covered"] == 6 and metrics["within_3_sigma"] > 0.9 and metrics["accuracy"] > 0.99
    with pytest.raises(td.DivergenceError, match="checkpoint from step"):
        td.gans.train("squid-as-printed", SIX, steps=6000, folder=tmp_path)
    kept = td.gans.load(tmp_path)
    assert np.isfinite(kept.sample(60)).all() and td.gans.evaluate(kept)["classes_covered"] == 0


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    td.gans.train(steps=130, folder=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        td.gans.train(steps=1200, folder=tmp_path, progress=interrupt)
    assert td.gans.load(tmp_path).step == 500
    resumed, straight = td.gans.train(steps=1200, folder=tmp_path), td.gans.train(steps=1200)
    assert resumed.history == straight.history and (resumed.sample(50) == straight.sample(50)).all()
    with pytest.raises(td.InputError, match="its seed"):
        td.gans.train(steps=1200, seed=1, folder=tmp_path)


@pytest.mark.slow
def test_the_order_and_the_method_are_the_catalogues():
    def weights(order, method):
        return td.gans.train(steps=1, order=order, method=method, hidden=[4]).state.point

    together, first = (weights(order, td.GradientDescent(0.5)) for order in ("simultaneous", "maximizer-first"))
    assert np.allclose(together["D"], first["D"], atol=1e-6) and not np.allclose(together["G"], first["G"], atol=1e-4)
    plain, turned = (weights("simultaneous", td.SGA(td.HeavyBall(0.5, [-0.5, 0, 0.5]), weight)) for weight in (0, 1))
    assert np.allclose(plain["G"], together["G"], atol=1e-6) and not np.allclose(turned["G"], together["G"], atol=1e-4)


def test_the_metrics_on_known_samples():
    scorer, by_class = Scorer(SIX), np.stack([SIX.standard[SIX.classes == number] for number in range(6)])
    centres = by_class.mean(axis=1, keepdims=True)
    true, tight, swapped = (
        scorer.of_classes(s) for s in (by_class, centres + (by_class - centres) / 2, by_class[[1, 0, 2, 3, 4, 5]])
    )
    assert (true["within_3_sigma"], true["spread"], true["distance"]) == pytest.approx(
        (1 - np.exp(-4.5), 1, 0), abs=2e-3
    )
    assert tight["spread"] == pytest.approx(0.5, abs=1e-3)
    assert tight["distance"] == pytest.approx(0.1 * np.sqrt(2 / np.pi) / SIX.scale[0], rel=0.03)
    assert swapped["classes_covered"] == 4


@pytest.mark.slow
def test_who_depends_on_whom():
    assert len(dependencies("squid")) == 6
    assert dependencies("three-player") == {("D", "G"), ("G", "D"), ("C", "G"), ("G", "C")}


@pytest.mark.slow
def test_a_users_own_data_comes_back_in_its_units(cli):
    generator, labels = np.random.default_rng(0), ["cat, wild", "$x_1$", "=1+1"]
    centres = np.array([[5000, 0.001, 7], [9000, 0.002, 7], [7000, 0.004, 7]])
    points = centres[np.arange(900) % 3] + generator.normal(size=(900, 3)) * [200, 1e-4, 0]
    rows = [f"{labels[i % 3]};" + ";".join(map(str, point)).replace(".", ",") for i, point in enumerate(points)]
    Path("points.csv").write_text(
        "\r\n".join(["My points", "Label;mass;$rate;constant", "", *rows]), encoding="utf-8-sig"
    )
    status, out, err = cli("gan", "squid", "--data", "points.csv", "--steps", "6000", "-o", "run", "--json")
    assert status == 0, err
    assert (
        json.loads(out)["classes_covered"] == json.loads(Path("run/metrics.json").read_text())["classes_covered"] == 3
    )
    assert {path.name for path in Path("run").iterdir()} == {
        "model.npz",
        "data.npz",
        "history.csv",
        "samples.csv",
        "metrics.json",
        "samples.png",
        "curves.png",
    }
    header, *samples = csv.reader(Path("run/samples.csv").read_text().splitlines())
    assert header == ["mass", "$rate", "constant", "label"] and {row[3] for row in samples} == {*labels[:2], "'=1+1"}
    model = td.gans.load("run")
    assert model.sample(500, "$x_1$").mean(axis=0) == pytest.approx(centres[1], rel=0.1)
    assert model.classify(centres) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n", "no column named label"),
        ("x,label\n", "no points"),
        ("x,y,label\n1,2,a\n1,oops,a\n", "row 3, column 2 (y): 'oops'"),
        ("x,y,label\n1,2,a\n\n1,nan,a\n", "row 4, column 2"),
        ("x,y,label\n1,2\n", "row 2, column 3 (label): the cell is empty"),
        ('x,label\n950,a\n"1,833",a\n', "row 3: the comma in '1,833'"),
        ("x;y;label\n0,5;1.833;a\n", "decimals or thousands"),
        ("x,label\n1,a\n2,a\n", "a class needs 5"),
    ],
)
def test_bad_data_is_named_by_row_and_column(text, message, cli):
    Path("points.csv").write_text(text)
    status, _, err = cli("gan", "squid", "--data", "points.csv", "-o", "run")
    assert status == 2 and message in err and not Path("run").exists()


@pytest.mark.slow
def test_hyperparameters_and_divergence_at_the_command_line(cli):
    assert cli("gan", "triple", "beta1=[0.5,0,-0.5]", "--steps", "0", "-o", "run")[0] == 0
    assert [method["beta1"] for method in td.gans.load("run").settings["method"].values()] == ["0.5", "0.0", "-0.5"]
    status, _, err = cli("gan", "squid", "eta=50", "beta=0.9", "--method", "heavy-ball", "--hidden", "4")
    assert status == 1 and "diverged" in err


def test_without_jax_the_command_says_how_to_install_it():
    program = "import sys; sys.modules['jax'] = None; from triadyn.cli import main; main(['gan', 'squid'])"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 2 and '".[gan]"' in run.stderr


@pytest.mark.slow
def test_a_short_audit(monkeypatch):
    monkeypatch.setattr(audit, "_MOMENTA", audit._MOMENTA[:1])  # Each setting takes seconds to compile.
    monkeypatch.setattr(gan_spectrum, "_STEPS", (1.0, 3.0))
    monkeypatch.setattr(gan_spectrum, "_MOMENTA", (0.5,))
    monkeypatch.setattr(verdict, "_POINTS", 300)
    text = audit.gan_audit(steps=900, seeds=1).markdown()
    assert "the utilities of the classifier and the generator | fails" in text and "SquidGAN has 6" in text
    assert "Three-Player GAN as two coupled games | holds" in text and "C also depends on G, because" in text
    assert text.count("| maximizer-first |") == 3 and "6 settings that are predicted to blow up, 6 do" in text
