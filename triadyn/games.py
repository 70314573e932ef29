"""The built-in games. A constant may be a number or a name; an array, or a .npy or .csv file, makes a matrix game."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral

from triadyn_core.errors import InputError
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical_keys
from triadyn_numeric.storage.files import names_a_file
from triadyn_symbolic.model import games as scalar
from triadyn_symbolic.model.finite import FiniteGame, jordan, matching_pennies, rock_paper_scissors, shapley
from triadyn_symbolic.model.game import AbstractGame
from triadyn_symbolic.model.games import complex_eigenvalue, cournot, dirac_gan, four_player, quadratic_minmax, tandem

__all__ = [
    "bilinear",
    "complex_eigenvalue",
    "cournot",
    "dirac_gan",
    "dual_bilinear",
    "finite",
    "four_player",
    "jordan",
    "matching_pennies",
    "quadratic",
    "quadratic_minmax",
    "rock_paper_scissors",
    "shapley",
    "tandem",
    "trilinear",
]
_VECTORS = ("b", "c")


def _has_arrays(*constants: object) -> bool:
    return any(
        names_a_file(value) or isinstance(value, list | tuple) or getattr(value, "shape", ()) != ()
        for value in constants
    )


def _arrays(game: str, **constants: object) -> tuple[JsonObject, JsonObject, dict[str, float]]:
    """The arrays, a description that names their files or else their shapes and checksums, and their precisions."""
    from triadyn_numeric.matrices.arrays import read_with_precision

    arrays = dict.fromkeys(constants)
    description = JsonObject(name=game)
    precisions = {}
    for name, given in constants.items():
        if given is not None:
            if not _has_arrays(given):
                raise InputError(f"In a matrix game, {name} must be an array or a .npy or .csv file too, not {given}.")
            array, precisions[name] = read_with_precision(given, name, 1 if name in _VECTORS else 2)
            arrays[name] = array
            checksum = hashlib.sha256(array.tobytes()).hexdigest()[:16]
            description[name] = (
                str(given) if names_a_file(given) else f"array of shape {array.shape}, SHA-256 {checksum}"
            )
    return arrays, description, precisions


def bilinear(A: object = 1) -> AbstractGame:
    """max over θ, min over φ, of θᵀA·φ.

    Args:
        A: The coupling: a number, a name, or a matrix.

    Returns:
        The game of `theta` and `phi`.

    >>> td.games.bilinear("k").losses
    {'theta': -k*phi*theta, 'phi': k*phi*theta}
    """
    if not _has_arrays(A):
        return scalar.bilinear(A)
    from triadyn_numeric.matrices.quadratic import bilinear_game

    arrays, description, precisions = _arrays("bilinear", A=A)
    return bilinear_game({"phi": arrays["A"]}, None, description, precisions)


def dual_bilinear(A: object = 1, B: object = 1, c: object = None) -> AbstractGame:
    """θ maximises θᵀ(c + A·φ + B·ψ) against two minimisers that do not interact: Eq. 6 of the three-player paper.

    Args:
        A: The coupling with φ: a number, a name, or a matrix.
        B: That with ψ.
        c: The constant term, which is 0 by default.

    Returns:
        The game of `theta`, `phi` and `psi`.

    >>> td.games.dual_bilinear(np.eye(2), np.ones((2, 3))).sizes
    {'theta': 2, 'phi': 2, 'psi': 3}
    """
    if not _has_arrays(A, B, c):
        return scalar.dual_bilinear(A, B, c)
    from triadyn_numeric.matrices.quadratic import bilinear_game

    arrays, description, precisions = _arrays("dual-bilinear", A=A, B=B, c=c)
    return bilinear_game({"phi": arrays["A"], "psi": arrays["B"]}, arrays["c"], description, precisions)


def trilinear(A: object = 1, b: object = 1) -> AbstractGame:
    """max over θ, min over φ and ψ, of θᵀA·φ · bᵀψ: Eq. 13 of the three-player paper.

    Args:
        A: A number, a name, or a matrix.
        b: A number, a name, or a vector.

    Returns:
        The game of `theta`, `phi` and `psi`.

    >>> td.games.trilinear().gradients["psi"]
    (phi*theta,)
    """
    if not _has_arrays(A, b):
        return scalar.trilinear(A, b)
    from triadyn_numeric.matrices.trilinear import TrilinearGame

    arrays, description, precisions = _arrays("trilinear", A=A, b=b)
    return TrilinearGame(arrays["A"], arrays["b"], description, max(precisions.values()))


def quadratic(H: object = None, b: object = None, sizes: Mapping[str, int] | None = None) -> AbstractGame:
    """The matrix game whose players' gradients, stacked, are H·w + b.

    Player i's loss is ½·wᵢᵀHᵢᵢwᵢ + Σⱼ wᵢᵀHᵢⱼwⱼ + bᵢᵀwᵢ.

    Args:
        H: A square matrix, whose diagonal blocks are symmetric.
        b: A vector, which is 0 by default.
        sizes: Each player's number of entries.

    Returns:
        The game.

    >>> game = td.games.quadratic(np.diag([1, 2, 3]), sizes={"x": 2, "y": 1})
    >>> td.stability(td.Dynamics(game, td.GradientDescent(0.5))).radius
    0.5
    """
    from triadyn_numeric.matrices.quadratic import quadratic_game

    counts = canonical_keys(sizes or {}, "sizes")
    if H is None or not counts or not all(isinstance(count, Integral) and count > 0 for count in counts.values()):
        raise InputError(
            'A quadratic game needs the matrix H and whole, positive sizes, such as sizes={"x": 2, "y": 3}.'
        )
    arrays, description, precisions = _arrays("quadratic", H=H, b=b)
    counts = {player: int(count) for player, count in counts.items()}
    return quadratic_game(arrays["H"], arrays["b"], counts, description | {"sizes": counts}, precisions)


def finite(
    A: object = None, B: object = None, C: object = None, *others: object, players: Sequence[str] | None = None
) -> AbstractGame:
    """A game with finitely many actions, in mixed strategies. Its equilibria are the Nash equilibria.

    The players are x, y, z and so on, and x1, x2, … are the probabilities of the actions of x.

    Args:
        A: The first player's payoffs, indexed by everybody's actions: numbers or formulas, or a .csv or .npy file.
            Alone, a square matrix is the game of one population, whose members meet each other.
        B: The second player's, indexed in the same way.
        C: The third player's.
        others: Those of any further players.
        players: Their names.

    Returns:
        The game.

    >>> coordination = td.games.finite([[2, 0], [0, 1]], [[2, 0], [0, 1]])
    >>> [point["x1"] for point in td.equilibria(td.Dynamics(coordination, td.Replicator()))]
    [0, 1/3, 1]
    """
    given = [array for array in (A, B, C, *others) if array is not None]
    if any(map(names_a_file, given)):
        from triadyn_numeric.matrices.arrays import from_file

        given = [from_file(array, "the payoffs") if names_a_file(array) else array for array in given]
    return FiniteGame(given, players)


GAMES: dict[str, Callable[..., AbstractGame]] = {
    game.__name__.replace("_", "-"): game
    for game in (
        bilinear,
        dual_bilinear,
        trilinear,
        quadratic,
        quadratic_minmax,
        complex_eigenvalue,
        dirac_gan,
        four_player,
        tandem,
        cournot,
        finite,
        matching_pennies,
        rock_paper_scissors,
        shapley,
        jordan,
    )
}
