"""The built-in games."""

from collections.abc import Callable

from triadyn_symbolic.model.game import Game


def bilinear() -> Game:
    """max over θ, min over φ, of θ·φ."""
    return Game({"theta": "theta*phi", "phi": "theta*phi"}, maximizers=["theta"])


def dual_bilinear() -> Game:
    """θ maximises θ·(φ + ψ) against two minimisers that do not interact: Eq. 6 of the three-player paper."""
    return Game({"theta": "theta*(phi + psi)", "phi": "theta*phi", "psi": "theta*psi"}, maximizers=["theta"])


def trilinear() -> Game:
    """max over θ, min over φ and ψ, of θ·φ·ψ: Eq. 13 of the three-player paper."""
    return Game(dict.fromkeys(["theta", "phi", "psi"], "theta*phi*psi"), maximizers=["theta"])


GAMES: dict[str, Callable[[], Game]] = {
    game.__name__.replace("_", "-"): game for game in (bilinear, dual_bilinear, trilinear)
}
