import random
from collections import Counter

import mpmath
import numpy as np
import pytest
import sympy as sp

import triadyn as td
from triadyn_numeric.runs.setup import evaluate
from triadyn_symbolic.algebra.overflow import record_without_overflow
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.typed.reader import read

X, Y, Z = NAMES = sp.symbols("x y z")
PLACES = [-5000, -800, -400, -45, -1.25, 0, 0.5, 45, 400, 800, 5000]
BOUNDED = [
    "log(cosh(x))",
    "log(cosh(x - y))*z",
    "sigmoid(x)",
    "sigmoid(x)*sigmoid(y)",
    "softplus(x)",
    "softplus(x - y)^2",
    "log(sigmoid(x))",
    "log(1 - sigmoid(x))",
    "log(1 - tanh(x))",
    "(1 - sigmoid(x))*(2 + exp(x))",
    "log(1 - tanh(x)^2)",
    "sigmoid(x)*log(sigmoid(x)) + (1 - sigmoid(x))*log(1 - sigmoid(x))",
    "log(exp(x) + exp(-x))",
    "log(exp(x) + exp(y) + exp(z))",
    "log(exp(x)/(exp(x) + exp(y) + exp(z)))",
    "(exp(x) + 2*exp(y))/(exp(x) + exp(y) + exp(z))",
    "log(exp(-(x - 1)^2/50) + exp(-(x + 1)^2/50))",
    "(exp(x) - 1)/(exp(x) + 1)",
    "sinh(x)/(2 + cosh(x))",
    "1/cosh(x)",
    "atan(exp(x))",
    "atan(sinh(x))",
    "exp(x)/sqrt(1 + exp(2*x))",
    "log(1 + 2^x)",
    "cosh(x)*exp(-x^2)",
]


def assert_matches_mpmath(expressions, points, digits):
    found = evaluate(record_without_overflow(NAMES, expressions), list(np.array(points, float).T), len(points))
    with mpmath.workdps(digits):
        for expression, row in zip(expressions, found):
            exact = sp.lambdify(NAMES, expression, "mpmath")
            expected = [float(exact(*map(mpmath.mpf, point))) for point in points]
            assert row == pytest.approx(expected, rel=1e-9, abs=1e-9), expression


@pytest.mark.parametrize("loss", BOUNDED)
@pytest.mark.slow
def test_values_and_two_derivatives_far_out(loss):
    generator, value = random.Random(0), read(loss)
    points = [(x, generator.choice(PLACES), generator.choice(PLACES)) for x in PLACES]
    digits = 4500 if "1 -" in loss else 60  # The reference must survive the cancellation.
    assert_matches_mpmath([value, value.diff(X), value.diff(Y), value.diff(X, 2)], points, digits)


def test_random_expressions_keep_their_values():
    generator = random.Random(1)

    def positive(depth):
        exponent = generator.choice([X, -X, 2 * X, Y, X - Y, X * Z, Z + 1, -Y / 2])
        if not depth:
            return generator.choice([sp.exp(exponent), sp.cosh(exponent), 3**exponent, sp.S(2), 1 + Z**2])
        a, b = positive(depth - 1), positive(generator.randrange(depth))
        return generator.choice([a + b, a + b, a * b, a / b, a / (a + b), sp.sqrt(a), sp.log(2 + a), b**Y])

    for _ in range(40):
        value = positive(3) - generator.choice([0, sp.sinh(X)]) / positive(1)
        points = [[generator.uniform(-1, 1) for _ in NAMES] for _ in range(4)]
        assert_matches_mpmath([value, value.diff(X)], points, 30)


def operations(loss):
    tape = td.Dynamics(td.Game({"x": loss}), td.GradientDescent()).step_map.tape
    return Counter(name for name, _ in tape.operations if name != "negate")


def test_the_cost_of_common_losses():
    assert operations("softplus(x)") == {"exp": 1, "add": 1, "divide": 1, "muladd": 1}
    assert operations("log(cosh(x))") == {"tanh": 1, "muladd": 1}
    assert operations("sigmoid(x)")["exp"] == operations("log(exp(x) + exp(-x))")["exp"] == 1
    softmax = [read("log(exp(x) + exp(y) + exp(z))").diff(name) for name in NAMES]
    assert [name for name, _ in record_without_overflow(NAMES, softmax).operations].count("exp") == 3


@pytest.mark.parametrize("text", ["x*exp(y - x)", "(1 - exp(-x))*exp(-x)", "sinh(x)*cosh(x)", "y*sigmoid(x)", "x/y"])
def test_what_is_not_at_risk_is_left_alone(text):
    assert record_without_overflow(NAMES, [read(text)]) == record(NAMES, [read(text)])


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_runs_come_in_from_far_away(engine):
    game = td.Game({"x": "log(exp(x) + exp(-x) + exp(y))", "y": "sigmoid(y) + log(cosh(y))"})
    dynamics = td.Dynamics(game, td.Optimistic(0.5) if engine == "numpy" else td.GradientDescent(0.5))
    result = td.sweep(dynamics, start=[[-900, 900], [-800, 800]], steps=2500, engine=engine, lyapunov=True)
    y = mpmath.findroot(lambda y: 1 / (2 + 2 * mpmath.cosh(y)) + mpmath.tanh(y), 0)
    assert (result.outcome == td.Outcome.SETTLED).all() and (result.lyapunov < 0).all()
    assert result.y.values == pytest.approx(float(y))
