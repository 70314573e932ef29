"""What a learning rule may apply to any kind of array, beyond arithmetic."""

from importlib import import_module
from typing import Any, TypeVar, cast

from triadyn_core.methods.base import Array

T = TypeVar("T")


def library_of(array: Array) -> Any:
    """NumPy, JAX, PyTorch or SymPy: whichever has the functions for it."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return import_module("math" if isinstance(array, int | float) else type(array).__module__.partition(".")[0])


def exp(array: T) -> T:
    """The exponential of each entry, for use in a `Method`.

    Args:
        array: Positions, directions, memory or a hyperparameter.

    Returns:
        The same kind of array.

    >>> class Exponentiated(td.Method):
    ...     def update(self, x, direction, memory):
    ...         return x * td.exp(-direction / 4), {}
    >>> td.stability(td.Dynamics(td.Game({"x": "(x - 2)^2/2"}), Exponentiated(), assume="x > 0")).radius
    0.5
    """
    return cast(T, library_of(array).exp(array))


def log(array: T) -> T:
    """The natural logarithm of each entry, for use in a `Method`.

    Args:
        array: Positions, directions, memory or a hyperparameter.

    Returns:
        The same kind of array.

    >>> td.log(np.ones(2)).tolist()
    [0.0, 0.0]
    """
    return cast(T, library_of(array).log(array))


def total(array: T) -> T:
    """The sum over a player's entries, for use in a `Method`.

    Args:
        array: Positions, directions or memory.

    Returns:
        The sum, in a form that combines with the player's arrays.

    >>> weights = np.array([1.0, 3.0])
    >>> (weights / td.total(weights)).tolist()
    [0.25, 0.75]
    """
    return cast(T, cast(Array, array).sum(0))
