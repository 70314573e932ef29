"""The built-in scalar games. Each constant may be a number, or a name that becomes a parameter."""

from itertools import combinations

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError
from triadyn_core.json_types import JsonObject
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.reader import read

_THETA, _PHI, _PSI = sp.symbols("theta phi psi")


def _zero_sum(payoff: sp.Expr) -> Game:
    return Game({"theta": payoff, "phi": payoff}, maximizers=["theta"])


def bilinear(A: object = 1) -> Game:
    return _zero_sum(_THETA * read(A) * _PHI)


def dual_bilinear(A: object = 1, B: object = 1, c: object = None) -> Game:
    first = read(A) * _PHI
    second = read(B) * _PSI
    objectives = {"theta": _THETA * (read(c or 0) + first + second), "phi": _THETA * first, "psi": _THETA * second}
    return Game(objectives, maximizers=["theta"])


def trilinear(A: object = 1, b: object = 1) -> Game:
    return Game(dict.fromkeys(["theta", "phi", "psi"], _THETA * read(A) * _PHI * read(b) * _PSI), maximizers=["theta"])


def dirac_gan(penalty: object = 0) -> Game:
    """A point generator θ against a linear discriminator ψ, who pays penalty·ψ²/2. After Mescheder et al. (2018).

    Args:
        penalty: The weight of the gradient penalty.

    Returns:
        The game of `theta` and `psi`.

    >>> str(td.stability(td.Dynamics(td.games.dirac_gan(1), td.GradientDescent(0.1))).verdict)
    'stable'
    """
    value = -sp.log(1 + sp.exp(-_THETA * _PSI))
    return Game({"theta": value, "psi": value - read(penalty) * _PSI**2 / 2}, maximizers=["psi"])


def quadratic_minmax(mu: object = "mu", sigma: object = "sigma") -> Game:
    """min over x, max over y, of μ·x²/2 + σ·x·y − μ·y²/2.

    Args:
        mu: Each player's own curvature μ.
        sigma: The coupling σ.

    Returns:
        The game of `x` and `y`.

    >>> td.games.quadratic_minmax().gradients["x"]
    (mu*x + sigma*y,)
    """
    x, y = sp.symbols("x y")
    return Game(dict.fromkeys("xy", read(mu) * (x**2 - y**2) / 2 + read(sigma) * x * y), maximizers=["y"])


class _EigenvalueGame(Game):
    is_one_eigenvalue = True

    def __init__(self, real: sp.Expr, imaginary: sp.Expr) -> None:
        x, y = sp.symbols("x y")
        super().__init__({"x": real * x**2 / 2 - imaginary * x * y, "y": real * y**2 / 2 + imaginary * x * y})
        self._parts = {"re": source(real), "im": source(imaginary)}

    def description(self) -> JsonObject:
        return {"game": {"name": "complex-eigenvalue", **self._parts}}


def complex_eigenvalue(re: object = "re", im: object = "im") -> Game:
    """The game whose Jacobian has the eigenvalues re ± i·im, so that a map over both is a method's stability region.

    Play in it is simultaneous, with one rule for both players, since only then does an eigenvalue decide the rate.
    Consensus and SGA also need the Jacobian to be normal, and CGD, LookAhead and LOLA depend on its blocks.

    Args:
        re: The real part.
        im: The imaginary part.

    Returns:
        The game of `x` and `y`, the two parts of one complex mode.

    >>> td.conditions(td.Dynamics(td.games.complex_eigenvalue(), td.GradientDescent(1))).inequalities
    (im**2 + re**2 < 2*re,)
    """
    return _EigenvalueGame(read(re), read(im))


def four_player(epsilon: object = "epsilon") -> Game:
    """Zero-sum between each pair of four players, with a little curvature ε each. After Balduzzi et al. (2018).

    Args:
        epsilon: Each player's own curvature ε.

    Returns:
        The game of `w`, `x`, `y` and `z`.

    >>> td.games.four_player(0).gradients["w"]
    (x + y + z,)
    """
    losses = {player: read(epsilon) * player**2 / 2 for player in sp.symbols("w x y z")}
    for first, second in combinations(list(losses), 2):
        losses[first] += first * second
        losses[second] -= first * second
    return Game(losses)


def tandem() -> Game:
    """Two riders who each gain from pushing, and share the cost (x + y)². After Letcher et al. (2019).

    Returns:
        The game of `x` and `y`, whose equilibria form a line.

    >>> td.stability(td.Dynamics(td.games.tandem(), td.GradientDescent(0.1))).neutral_roots
    1
    """
    return Game({"x": "(x + y)^2 - 2*x", "y": "(x + y)^2 - 2*y"})


def cournot(firms: object = 2, a: object = "a", b: object = "b", c: object = "c", lowest: object = None) -> Game:
    """Firms q1, q2, … maximise profit at the price a − b·Σq and the unit cost c.

    Args:
        firms: How many.
        a: The price when nothing is sold.
        b: Its fall for each unit sold.
        c: One cost for all, or a list of one for each.
        lowest: A bound under every output, such as 0. By default there is none.

    Returns:
        The game.

    >>> td.equilibria(td.Dynamics(td.games.cournot(2, 10, 1, 1)))[0]
    {'q1': 3, 'q2': 3}
    """
    count = read(firms)
    if not (count.is_Integer and 1 <= count <= limits.VARIABLES):
        raise InputError(f"firms must be a whole number from 1 to {limits.VARIABLES}, not {count}.")
    costs = list(c) if isinstance(c, list | tuple) else [c] * int(count)
    if len(costs) != count:
        raise InputError(f"There are {len(costs)} costs for {count} firms. Give one for each, or one for all.")
    outputs = sp.symbols(f"q1:{count + 1}")
    profits = {q: q * (read(a) - read(b) * sum(outputs) - read(cost)) for q, cost in zip(outputs, costs)}
    return Game(profits, outputs, bounds=None if lowest is None else dict.fromkeys(outputs, (lowest, None)))
