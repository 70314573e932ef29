import pytest
import sympy as sp

import triadyn as td

GAME = td.Game({"x": "x*(y + z)", "y": "x*y", "z": "x*z"}, maximizers=["x"])
DUAL = td.Dynamics(GAME)


@pytest.mark.parametrize(
    ("order", "stages"),
    [
        ("simultaneous", "x, y, z"),
        ("alternating", "x > y > z"),
        ("maximizer-first", "x > y, z"),
        ("z>z>x,y", "z > z > x, y"),
        (["y", ["x", "z"]], "y > x, z"),
    ],
)
def test_orders(order, stages):
    assert td.Dynamics(GAME, order=order).order == stages


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: td.Dynamics(GAME, order="x > y"), "omits z"),
        (lambda: td.Dynamics(GAME, order="x > y > w"), "Unknown player 'w'"),
        (lambda: td.Dynamics(GAME, order="alternate"), "Did you mean 'alternating'"),
        (lambda: td.Dynamics(GAME, order="x, x > y, z"), "twice in one stage"),
        (lambda: td.Dynamics(td.Game({"x": "x^2"}), order="maximizer-first"), "needs a maximizer"),
        (lambda: td.Dynamics(GAME, td.HeavyBall(beta=[0, 1])), "2 entries for the 3 players"),
        (lambda: td.Dynamics(GAME, td.HeavyBall), "brackets"),
        (lambda: td.Dynamics(GAME, td.HeavyBall(eta="x")), "both a variable"),
        (lambda: td.Game({"x": "xy", "y": "x*y"}), r"Write x\*y"),
        (lambda: td.Game({"x": "x"}, maximizers=["w"]), "Unknown player"),
        (lambda: td.Game({f"p{i}": 0 for i in range(99)}), "limit"),
        (lambda: td.stability(DUAL, {"eta": 0.1}), "No value for beta_x, beta_y, beta_z"),
        (lambda: td.stability(DUAL, {"etta": 0.1, "beta": 0}), "Did you mean 'eta'"),
        (lambda: td.stability(DUAL, {"eta": "beta", "beta": "eta"}), "refer to each other"),
        (lambda: td.stability(GAME, {}), "Expected Dynamics"),
        (lambda: td.Recurrence("x[t+1] = x"), r"Write x\[t\]"),
        (lambda: td.Recurrence("x[t+1] = y[t]"), "no equation for y"),
        (lambda: td.Recurrence("x[t+1] = x[t+2]"), "future"),
        (lambda: td.Recurrence("x[t+1] = x[t]/t"), "depend on time"),
    ],
)
def test_bad_models_name_their_cause(attempt, message):
    with pytest.raises(td.InputError, match=message):
        attempt()


def test_a_players_own_value_wins_over_the_groups():
    matrix = td.update_matrix(DUAL, {"beta": 0.5, "beta_y": "beta_x/2"})
    assert [matrix[i, i + 3] for i in range(3)] == [-sp.S.Half, -sp.Rational(1, 4), -sp.S.Half]


def test_results_take_values_by_name():
    assert td.update_matrix(DUAL).subs({"eta": 2})[1, 2] == -4


def test_a_players_variables_move_together():
    joined = td.Game({"x": "-x*(u + v)", "G": "x*(u + v) + u*v"}, variables={"G": ["u", "v"]})
    apart = td.Game({"x": "-x*(u + v)", "u": "x*u + u*v", "v": "x*v + u*v"})
    together = td.update_matrix(td.Dynamics(joined, td.HeavyBall(beta=["a", "b"])))
    assert together == td.update_matrix(td.Dynamics(apart, td.HeavyBall(beta=["a", "b", "b"]), "x > u, v"))


@pytest.mark.parametrize(
    ("equations", "rows"),
    [
        (["x[t+1] = x[t] - h*y[t]", "y[t+1] = y[t] + h*x[t+1]"], "[[1, -h], [h, 1 - h**2]]"),
        (["y[k+1] = y[k] + h*x[k+1]", "x[k+1] = x[k] - h*y[k]"], "[[1 - h**2, h], [-h, 1]]"),
        (["x[t] = h*x[t-1] + x[t-3]"], "[[h, 0, 1], [1, 0, 0], [0, 1, 0]]"),
        (["x[t+1] = x[t] - h*x[t+1]"], "[[1/(h + 1)]]"),
    ],
)
def test_recurrences(equations, rows):
    assert td.update_matrix(td.Recurrence(equations)) == sp.Matrix(sp.sympify(rows))


def test_a_parameter_named_lambda_is_not_the_polynomials_variable():
    polynomial = td.characteristic_polynomial(td.Recurrence("x[t+1] = lambda*x[t]"))
    assert polynomial.as_expr() == sp.Symbol("z") - sp.Symbol("lambda")
