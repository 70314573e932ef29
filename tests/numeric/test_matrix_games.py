import numpy as np
import pytest
import sympy as sp
from reference import ORDERS

import triadyn as td
from triadyn_reports.documents.block_derivation import block_matrices

RANDOM = np.random.default_rng(0)
A, B, C = RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(4, 2)), RANDOM.normal(size=4)
DUAL = td.Dynamics(td.games.dual_bilinear(A, B, C))


def corrected_equation_10(A, B, eta, a, b, c):
    (d, p), q = A.shape, B.shape[1]
    top = np.block(
        [
            [(1 + a) * np.eye(d), eta * A, eta * B, -a * np.eye(d), np.zeros((d, p + q))],
            [
                -(1 + a) * eta * A.T,
                (1 + b) * np.eye(p) - eta**2 * A.T @ A,
                -(eta**2) * A.T @ B,
                eta * a * A.T,
                -b * np.eye(p, p + q),
            ],
            [
                -(1 + a) * eta * B.T,
                -(eta**2) * B.T @ A,
                (1 + c) * np.eye(q) - eta**2 * B.T @ B,
                eta * a * B.T,
                -c * np.eye(q, p + q, p),
            ],
        ]
    )
    return np.vstack([top, np.eye(d + p + q, 2 * (d + p + q))])


def radius_without(matrix, neutral):
    roots = np.linalg.eigvals(matrix)
    return np.abs(roots[np.argsort(np.abs(roots - 1))[neutral:]]).max()


@pytest.mark.parametrize("betas", [(-0.5, -0.4, -0.4), (-0.5, -0.9, 0.1), (0.3, 0.2, 0.2), (-0.1, -0.999, -0.999)])
def test_the_rate_is_that_of_the_full_matrix(betas):
    values, expected = (
        {"eta": 0.1, **dict(zip(("beta_theta", "beta_phi", "beta_psi"), betas))},
        corrected_equation_10(A, B, 0.1, *betas),
    )
    found = td.stability(DUAL, values)
    assert td.update_matrix(DUAL, values) == pytest.approx(expected)
    assert (found.radius, found.neutral_roots, len(found.roots)) == (
        pytest.approx(radius_without(expected, 1), abs=1e-10),
        1,
        17,
    )
    assert A @ found.equilibrium["phi"] + B @ found.equilibrium["psi"] == pytest.approx(-C)


@pytest.mark.parametrize("order", [*ORDERS, "phi > theta > psi", "theta > phi > phi > psi"])
@pytest.mark.parametrize(
    "method", ["heavy-ball", "optimistic", "extragradient", "consensus", "cgd", "lola", "lookahead-minmax"]
)
def test_the_reduction_is_used_only_where_it_is_valid(method, order):
    dynamics = td.Dynamics(td.games.dual_bilinear(A[:, :1], B), method, order)
    values = dict.fromkeys((*dynamics.parameters, *dynamics.groups), 0.2)
    found = td.stability(dynamics, values)
    assert found.radius == pytest.approx(
        radius_without(td.update_matrix(dynamics, values), found.neutral_roots), abs=1e-8
    )


@pytest.mark.parametrize("psi", ["beta_phi", 0.1])
def test_maps_are_checked_by_running_the_matrices(psi):
    result = td.radius_map(
        DUAL, {"eta": 0.1, "beta_theta": td.span(-0.9, 0.9, 6), "beta_phi": td.span(-0.9, 0.9, 6), "beta_psi": psi}
    )
    assert td.check(DUAL, result).holds
    assert not td.check(td.Dynamics(td.games.dual_bilinear(A, 2 * B)), result).holds


@pytest.mark.parametrize("game", [td.games.bilinear(A), td.games.quadratic([[0, -2], [1, 0]], None, {"x": 1, "y": 1})])
def test_a_radius_within_its_error_of_one_is_inconclusive(game):
    assert td.stability(td.Dynamics(game), {"eta": 0.1, "beta": 0}).verdict == td.Verdict.INCONCLUSIVE


def test_a_boundary_within_the_error_of_a_singular_value_is_inconclusive():
    dynamics = td.Dynamics(td.games.bilinear(np.diag([1 + 2e-16, 0.5])))
    verdicts = td.radius_map(dynamics, {"eta": [0.999, 1, 1.001], "beta": -0.5}).verdict.values
    assert [str(td.Verdict(code)) for code in verdicts] == ["stable", "inconclusive", "unstable"]


def test_without_an_equilibrium_it_says_so():
    dynamics = td.Dynamics(td.games.dual_bilinear(A[:, :1], B, C))
    with pytest.raises(td.EquilibriumError, match="not in the range"):
        td.stability(dynamics, {"eta": 0.1, "beta": -0.5})
    assert td.simulate(dynamics, {"eta": 0.1, "beta": -0.5}, start=0, steps=100).outcome == "moving"


def test_the_trilinear_game():
    game, values = td.games.trilinear(A[:3], [1, 2]), {"eta": 0.1, "beta": -0.4}
    on_axis = td.stability(td.Dynamics(game, equilibrium={"psi": [1, 1]}), values)
    assert on_axis.radius == pytest.approx(td.stability(td.Dynamics(td.games.bilinear(3 * A[:3])), values).radius)
    assert td.stability(td.Dynamics(game, equilibrium={}), values).verdict == td.Verdict.INCONCLUSIVE
    for equilibrium, message in ((None, "several"), ({"psi": 1, "phi": 1}, "not an equilibrium")):
        with pytest.raises(td.EquilibriumError, match=message):
            td.stability(td.Dynamics(game, equilibrium=equilibrium), values)


@pytest.mark.slow
def test_dimension_1000():
    scales = np.linspace(0.5, 1.5, 1000)
    dynamics = td.Dynamics(
        td.games.bilinear(np.linalg.qr(RANDOM.normal(size=(1000, 1000))).Q * scales), td.Extragradient(), "simultaneous"
    )
    result = td.radius_map(dynamics, {"eta": td.span(0.1, 1, 10)})
    steps = np.outer(result.eta, scales)
    assert result.radius.values == pytest.approx(np.sqrt(1 - steps**2 + steps**4).max(axis=1))
    assert td.check(dynamics, result, samples=4).holds
    best = td.tune(dynamics, over={"eta": (0, 1)})
    assert best.values["eta"] == pytest.approx(1 / np.sqrt(0.25 + 2.25), abs=1e-5)
    path = td.simulate(dynamics, best.values, start=1, steps=100, every=50)
    assert path.theta.shape == (3, 1000) and path.distance[-1] <= best.radius**100 * path.distance[0]


def test_the_blocks_of_equations_10_and_11():
    eta, a, b = sp.symbols("eta beta_theta beta_phi")
    A, At, B, Bt, one = sp.symbols("A Aᵀ B Bᵀ I", commutative=False)
    _, matrix, offset, _ = block_matrices(DUAL)
    expected = [-(1 + a) * eta * At, (1 + b) * one - eta**2 * At * A, -(eta**2) * At * B, eta * a * At, -b * one, 0]
    assert all(sp.expand(found - entry) == 0 for found, entry in zip(matrix.row(1), expected, strict=True))
    assert list(offset) == [eta * one, -(eta**2) * At, -(eta**2) * Bt, 0, 0, 0]
    assert r"\eta^{2} A^{\top} B" in td.derive(DUAL).latex()


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n-3,4\n",
        "\ufeff1.5,2\r\n\r\n-3,4\r\n",
        "1,5;2\n-3;4\n;\n",
        "My matrix\n1.5\t2\n-3\t4",
        "1.5  2\n-3 4\n",
        '"1,5",2\n-3,4',
    ],
)
def test_matrices_from_files(text, tmp_path):
    (tmp_path / "A.csv").write_bytes(text.encode())
    np.save(tmp_path / "B.npy", [[1.0], [2.0]])
    (tmp_path / "study.toml").write_text('game = {name = "dual-bilinear", A = "A.csv", B = "B.npy"}')
    assert td.load_study(tmp_path / "study.toml").system.game.coupling.tolist() == [[1.5, 2, 1], [-3, 4, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("1,2\n3,x", "row 2, column 2"),
        ("1,2\n3,4,5", "row 2 has 3"),
        ("0,1,2\n4,5,6", "column numbers"),
        ("1,nan", "not finite"),
    ],
)
def test_bad_files_name_the_place(text, message, tmp_path):
    (tmp_path / "A.csv").write_text(text)
    with pytest.raises(td.InputError, match=message):
        td.games.bilinear(tmp_path / "A.csv")


def test_an_ill_conditioned_radius_shows_its_error():
    game = td.games.quadratic(np.eye(30) + np.eye(30, k=1), sizes={f"p{i}": 1 for i in range(30)})
    found = td.stability(td.Dynamics(game, td.HeavyBall(0.5, 0.5), "simultaneous"))
    assert found.verdict == td.Verdict.STABLE and abs(found.radius - 0.5**0.5) <= found.error and "±" in str(found)


@pytest.mark.slow
def test_tuning_on_the_full_spectrum_of_a_large_game():
    """The players' rules differ, so no structure spares the full matrix."""
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(200, 200))).Q
    game, reports = td.games.quadratic(turn * np.linspace(1, 9, 200) @ turn.T, sizes={"x": 150, "y": 50}), []
    dynamics = td.Dynamics(game, [td.Nesterov(beta=0), td.HeavyBall(beta=0)], "simultaneous")
    best = td.tune(dynamics, over={"eta": (0, 1)}, progress=lambda *done: reports.append(done))
    assert (best.values["eta"], best.radius) == pytest.approx((0.2, 0.8), abs=1e-5)
    assert 20 < len(reports) <= reports[-1][1]


def descent(H, b=None, sizes=None, method="gradient-descent"):
    sizes = sizes or {f"p{i}": 1 for i in range(len(H))}
    return td.Dynamics(td.games.quadratic(H, b, sizes), method, "simultaneous")


@pytest.mark.parametrize(
    ("H", "neutral"),
    [
        (np.diag([1e8, -1e-8]), 0),
        (np.diag([1e8, -1e-30, 0]), 1),
        (np.diag([1e4, -1e-4]).astype("f4"), 0),
        (np.array([[1e8, 1], [1, 0.5e-8]]), 0),  # Its determinant is −1/2.
        (np.array([[1, 1e20, 0], [0, 1, 1e20], [0, 0, -1]]), 0),
    ],
)
def test_a_small_negative_curvature_is_not_taken_for_a_neutral_direction(H, neutral):
    found = td.stability(descent(H), {"eta": 1 / H[0, 0]})
    assert found.verdict != td.Verdict.STABLE and found.neutral_roots == neutral


def test_unlike_scales_with_steps_to_match():
    rule = td.GradientDescent(eta=[0.5e-8, 0.25e12, 1])
    found = td.stability(descent(np.diag([1e8, 1e-12, 0]), [1e8, -2e-12, 0], method=rule))
    assert (found.verdict, found.radius, found.neutral_roots) == (td.Verdict.STABLE, pytest.approx(0.75), 1)
    assert np.ravel(list(found.equilibrium.values())) == pytest.approx([-1, 2, 0])
    saddle = descent(np.diag([1e8, -1e-8]), sizes={"x": 2})
    assert td.stability(saddle, {"eta": 1e-8}).nash == "no"
    assert td.stability(descent(np.diag([1e9, 1e-9]), sizes={"x": 2}, method="best-response")).radius < 1e-9


def test_a_small_singular_value_is_not_taken_for_zero():
    found = td.stability(td.Dynamics(td.games.bilinear(np.diag([1e8, 1e-9]))), {"eta": 5e-9, "beta": -0.5})
    assert (found.verdict, found.neutral_roots) == (td.Verdict.INCONCLUSIVE, 0)


def test_a_small_drift_is_not_hidden_by_a_large_constant():
    with pytest.raises(td.EquilibriumError, match="not in the range"):
        td.stability(descent(np.diag([1.0, 0]), [1e8, 1e-8]), {"eta": 0.5})


@pytest.mark.parametrize("size", [3, 10, 100])
def test_single_precision_keeps_its_null_space(size, tmp_path):
    random = np.random.default_rng(size)
    basis = np.linalg.qr(random.normal(size=(size, size))).Q.astype("f4")[:, :2]
    H = basis * np.array([2, 1], "f4") @ basis.T
    np.save(tmp_path / "H.npy", H)
    dynamics = descent(tmp_path / "H.npy", H @ random.normal(size=size).astype("f4"), {"x": size})
    found = td.stability(dynamics, {"eta": 0.5})
    assert (found.neutral_roots, found.nash) == (size - 2, "weak") and abs(found.radius - 0.5) <= found.error < 1e-5
    assert td.stability(dynamics, {"eta": 1}).verdict == td.Verdict.INCONCLUSIVE

    bilinear = td.Dynamics(td.games.bilinear(H), td.Extragradient(), "simultaneous")
    result = td.radius_map(bilinear, {"eta": [0.25, 0.5, 0.6]})
    assert [str(td.Verdict(code)) for code in result.verdict.values] == ["stable", "inconclusive", "unstable"]
    assert result.radius[0] == pytest.approx(np.sqrt(1 - 0.25**2 + 0.25**4)) and td.check(bilinear, result).holds


def test_a_mode_at_its_boundary_counts_though_another_is_slower():
    dynamics = td.Dynamics(td.games.bilinear(np.diag([1, 1e-5]).astype("f4")), td.Extragradient(), "simultaneous")
    assert td.stability(dynamics, {"eta": 1 - 1e-8}).verdict == td.Verdict.INCONCLUSIVE


def test_a_run_is_judged_and_measured_from_its_own_equilibrium():
    game = td.games.quadratic(np.eye(2), -np.ones(2), {"x": 2})
    descent = td.Dynamics(game, td.GradientDescent(eta=0.5), equilibrium={"x": 1})
    far, near = (td.simulate(descent, start={"x": 2.0**50}, steps=steps) for steps in (40, 100))
    assert float(far.distance[-1]) == pytest.approx(1024 * np.sqrt(2))
    assert (far.outcome, near.outcome) == ("moving", "settled")
