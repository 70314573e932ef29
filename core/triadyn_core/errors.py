"""The errors that users see. Each message gives the problem, then the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be used as it stands. The message gives the cause, and then the remedy.

    >>> td.Game({})
    Traceback (most recent call last):
    InputError: A game needs a player...
    """


class EquilibriumError(InputError):
    """There is no single, smooth equilibrium to analyse.

    >>> td.stability(td.Recurrence("x[t+1] = x[t]^2"))
    Traceback (most recent call last):
    EquilibriumError: There are several equilibria...
    """


class UndefinedError(InputError):
    """The dynamics have no meaning at these parameter values.

    >>> td.stability(td.Recurrence("x[t+1] = x[t]/a"), {"a": 0})
    Traceback (most recent call last):
    UndefinedError: ...
    """


class RestlessError(EquilibriumError):
    """The method's memory moves on at the equilibrium."""


class FamilyError(EquilibriumError):
    """There is a continuum of equilibria, and no one verdict for all of them."""


class NoEquilibriumError(EquilibriumError, UndefinedError):
    """At these values no equilibrium has a linearisation, so a map's cell is undefined."""


class NoneFoundError(NoEquilibriumError):
    """The same as far as a search could tell, which is no ground for a closed form."""


class LimitError(InputError):
    """The problem is past a limit of size or time.

    >>> td.Game({"x": "x^5000"})
    Traceback (most recent call last):
    LimitError: ...too large...
    """


class DivergenceError(ArithmeticError):
    """A GAN's training blew up: its weights overflowed, or its samples ran far from the data.

    >>> td.gans.train(steps=500, method=td.GradientDescent(1e6))
    Traceback (most recent call last):
    DivergenceError: Training diverged...
    """


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}." if choices else " There is none to choose."
    return InputError(f"Unknown {kind} '{shorten(name)}'.{guess}{listing}")


def missing_extra(feature: str, package: str, extra: str) -> InputError:
    return InputError(
        f'{feature} needs {package}, which is not installed. In the folder of triadyn, run: pip install ".[{extra}]"'
    )


def shorten(value: object, width: int = 120) -> str:
    text = str(value)
    return text if len(text) <= width else text[: width - 1] + "…"
