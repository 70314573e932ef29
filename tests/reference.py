"""Expected values by routes that share no code with the product."""

import json
from pathlib import Path

import sympy as sp
from hypothesis import strategies as st

CASES = Path(__file__).parent / "cases"
HARD = json.loads((CASES / "hard.json").read_text())
LITERATURE = {case["id"]: case for case in json.loads((CASES / "literature.json").read_text())}
ORDERS = ("simultaneous", "alternating", "maximizer-first")


def formula(text, **extra):
    """Trusted text from the case files, through SymPy's own parser."""
    names = {name: sp.Symbol(name) for name in ("gamma", "beta", "lam", "S", "N")}
    return sp.sympify(str(text), locals=names | extra, rational=True)


def equation_8(start, eta, betas, steps):
    (theta, phi, psi), before, path = start, start, [tuple(start)]
    for _ in range(steps):
        new_theta = theta + eta * (phi + psi) + betas[0] * (theta - before[0])
        new_phi = phi - eta * new_theta + betas[1] * (phi - before[1])
        new_psi = psi - eta * new_theta + betas[2] * (psi - before[2])
        before, (theta, phi, psi) = (theta, phi, psi), (new_theta, new_phi, new_psi)
        path.append((theta, phi, psi))
    return path


def equation_15(start, eta, betas, steps):
    (theta, phi, psi), before, path = start, start, [tuple(start)]
    for _ in range(steps):
        new_theta = theta + eta * phi * psi + betas[0] * (theta - before[0])
        new_phi = phi - eta * new_theta * psi + betas[1] * (phi - before[1])
        new_psi = psi - eta * new_theta * new_phi + betas[2] * (psi - before[2])
        before, (theta, phi, psi) = (theta, phi, psi), (new_theta, new_phi, new_psi)
        path.append((theta, phi, psi))
    return path


def heavy_ball_matrix(jacobian, stages, eta, betas):
    """The product of one matrix for each stage."""
    size = jacobian.rows
    whole = sp.eye(2 * size)
    for stage in stages:
        move = sp.eye(2 * size)
        for i in stage:
            move[i, :size] = -eta * jacobian[i, :]
            move[i, i] += 1 + betas[i]
            move[i, size + i], move[size + i, i], move[size + i, size + i] = -betas[i], 1, 0
        whole = move * whole
    return whole


def margin_by_high_precision(matrix, neutral):
    """1 − radius from the roots of the irreducible factors at 80 digits; exactly 0 if it is below 1e-60."""
    root = sp.Symbol("root")
    polynomial = sp.Poly(matrix.charpoly(root).as_expr(), root).exquo(sp.Poly((root - 1) ** neutral, root))
    roots = [root for factor, _ in polynomial.factor_list()[1] for root in factor.nroots(80, 2000, cleanup=False)]
    margin = 1 - max(abs(root) for root in roots)
    return float(margin) if abs(margin) > 1e-60 else 0.0


@st.composite
def linear_games(draw, most_players=3):
    """Names, the Jacobian, the losses that give it, and stages. Small integers make degenerate cases common."""
    size = draw(st.integers(1, most_players))
    names = sp.symbols(f"p:{size}")
    jacobian = sp.Matrix(size, size, lambda i, j: draw(st.sampled_from([0, 0, 1, 1, -1, 2, -2, sp.S.Half])))
    losses = {p: sum(jacobian[i, j] * p * q / (1 + (i == j)) for j, q in enumerate(names)) for i, p in enumerate(names)}
    turns = [draw(st.integers(0, size - 1)) for _ in names]
    stages = [[i for i in range(size) if turns[i] == turn] for turn in sorted(set(turns))]
    stages += draw(st.lists(st.integers(0, size - 1).map(lambda i: [i]), max_size=1))
    return losses, jacobian, stages, [[names[i].name for i in stage] for stage in stages]
