"""The words in which results answer. Datasets store their codes, which never change."""

from enum import IntEnum, StrEnum

from triadyn_core.errors import unknown


class Code(IntEnum):
    """Equal to its number and to its word. It is true only if it is the good outcome, whose number is 0."""

    def __str__(self) -> str:
        return self.name.lower()

    def __bool__(self) -> bool:
        return self.value == 0

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Code | str):
            return self is self.of(other)
        return int.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return self is not self.of(other) if isinstance(other, Code | str) else int.__ne__(self, other)

    __hash__ = int.__hash__

    @classmethod
    def of(cls, word: "Code | str") -> "Code":
        """A word from another vocabulary, or a misspelt one, is refused rather than found unequal."""
        if isinstance(word, cls):
            return word
        if (name := str(word).upper()) not in cls.__members__:
            raise unknown(cls.__name__.lower(), str(word), map(str, cls))
        return cls[name]


class Verdict(Code):
    """What the roots say, once those that belong to a set of equilibria are removed.

    A verdict equals its word and its code, and is true only if it is `STABLE`.

    >>> verdict = td.stability(td.Recurrence("x[t+1] = x[t]/2")).verdict
    >>> verdict == "stable", verdict == 0, bool(verdict)
    (True, True, True)
    """

    STABLE = 0
    """Radius < 1: training converges, locally if it is nonlinear."""
    UNSTABLE = 1
    """Radius > 1."""
    MARGINAL = 2
    """Linear dynamics with radius exactly 1."""
    INCONCLUSIVE = 3
    """Nonlinear dynamics with radius exactly 1, or any whose radius is within its `error` of 1."""
    UNDEFINED = 4
    """In maps only: the dynamics or their equilibrium do not exist in this cell."""


class Outcome(Code):
    """What became of a run. An outcome equals its word and its code, and is true only if it is `SETTLED`.

    >>> path = td.simulate(td.Recurrence("x[t+1] = -x[t]"), start=[1], steps=10)
    >>> path.outcome == td.Outcome.MOVING, path.outcome == "moving"
    (True, True)
    """

    SETTLED = 0
    """At rest on an equilibrium that the linearisation does not show to be unstable."""
    STALLED = 1
    """At rest on an unstable equilibrium, held there by a symmetry or by rounding, or where a loss is not real."""
    MOVING = 2
    """Finite, but not at rest on an equilibrium: cycling, drifting, growing or still converging."""
    DIVERGED = 3
    """A variable overflowed or became NaN."""


class Nash(StrEnum):
    """Whether a point is a local Nash equilibrium, as far as each player's own second derivatives tell.

    It is `STRICT` if each player's Hessian in its own variables is positive definite, `NO` if one has a negative
    eigenvalue or a gradient does not vanish, and otherwise `WEAK`. Only `NO` is false. Moves beyond a bound do not
    count. In a finite game, `STRICT` is a pure equilibrium from which every change loses, and `WEAK` is any other.

    >>> hill = td.Dynamics(td.Game({"x": "-x^2"}), td.GradientDescent(0.1))
    >>> nash = td.stability(hill).nash
    >>> str(nash), bool(nash)
    ('no', False)
    """

    STRICT = "strict"
    WEAK = "weak"
    NO = "no"

    def __bool__(self) -> bool:
        return self is not Nash.NO
