"""The sets that a worst case runs over: an interval of one parameter, or an ellipse in the plane of two."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import sympy as sp

from triadyn_core.errors import InputError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import sign
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.reader import read


@dataclass(frozen=True)
class Interval:
    constants: tuple[sp.Expr, ...]
    """The ends."""
    symbols: tuple[sp.Symbol, ...] = ()

    def given(self, binding: Binding) -> Self:
        return replace(self, constants=tuple(substitute(constant, binding) for constant in self.constants))

    @property
    def extremes(self) -> list[Binding]:
        return [{self.symbols[0]: end} for end in self.constants]

    @property
    def within(self) -> sp.Basic:
        return sp.And(self.symbols[0] >= self.constants[0], self.symbols[0] <= self.constants[1])

    @property
    def is_proper(self) -> sp.Basic:
        return self.constants[0] < self.constants[1]

    def swept_by(self, shares: Iterator[sp.Symbol]) -> Binding:
        """Its points, as names from `shares` go from 0 to 1."""
        low, high = self.constants
        return {self.symbols[0]: low + (high - low) * next(shares)}

    def __repr__(self) -> str:
        return ":".join(map(source, self.constants))


@dataclass(frozen=True, repr=False)
class Ellipse(Interval):
    """Its constants are the centre's two coordinates and the two half-axes."""

    @property
    def extremes(self) -> list[Binding]:
        x, y, width, height = self.constants
        ends = [(x - width, y), (x + width, y), *([(x, y + height), (x, y - height)] if width != height else [])]
        return [dict(zip(self.symbols, end)) for end in ends]

    @property
    def within(self) -> sp.Basic:
        x, y, width, height = self.constants
        across = self.symbols[0] - x
        up = self.symbols[1] - y
        if width == height:
            return across**2 + up**2 <= width**2
        return (across * height) ** 2 + (up * width) ** 2 <= (width * height) ** 2

    @property
    def is_proper(self) -> sp.Basic:
        return sp.And(*(half > 0 for half in self.constants[2:]))

    def swept_by(self, shares: Iterator[sp.Symbol]) -> Binding:
        """A diameter turns through half a circle. The tangent of the half angle keeps this rational."""
        x, y, width, height = self.constants
        slope = 2 * next(shares) - 1
        reach = (2 * next(shares) - 1) / (1 + slope**2)
        return dict(zip(self.symbols, (x + width * reach * (1 - slope**2), y + height * reach * 2 * slope)))

    def __repr__(self) -> str:
        return f"ellipse({', '.join(map(source, self.constants))})"


WorstCase = Mapping[str, Sequence[object] | str | Interval] | Mapping[tuple[str, str], Ellipse | str]


def ellipse(centre: object, width: object, height: object) -> Ellipse:
    """A filled ellipse in the plane of two parameters, for a worst case to run over.

    Args:
        centre: A point on the first axis, or a pair of coordinates.
        width: The half-axis along the first parameter.
        height: That along the second.

    Returns:
        A value for `worst_case`, whose key names both parameters.

    >>> descent = td.Dynamics(td.games.complex_eigenvalue(), td.GradientDescent())
    >>> round(td.radius_map(descent, {"eta": 0.25}, worst_case={"re, im": td.ellipse(2, 1, 0.5)}).radius.item(), 9)
    0.75
    """
    point = list(centre) if isinstance(centre, list | tuple) else [centre, 0]
    point = [centre.real, centre.imag] if isinstance(centre, complex) else point
    if len(point) != 2:
        raise InputError(f"A centre is one number or two, not {shorten(centre)}.")
    constants = tuple(map(read, (*point, width, height)))
    if any(half.is_number and sign(half) < 0 for half in constants[2:]):
        raise InputError("A radius or a half-axis cannot be negative. Correct it.")
    return Ellipse(constants)


def disc(centre: object, radius: object) -> Ellipse:
    """A filled disc in the plane of two parameters, such as an eigenvalue's real and imaginary parts.

    Args:
        centre: A point on the first axis, or a pair of coordinates.
        radius: Its radius.

    Returns:
        A value for `worst_case`, whose key names both parameters.

    >>> descent = td.Dynamics(td.games.complex_eigenvalue(), td.GradientDescent())
    >>> td.best_rate(descent, over=["eta"], worst_case={"re, im": td.disc(3, 1)}).radius
    1/3
    """
    return ellipse(centre, radius, radius)


def is_open(end: object) -> bool:
    return end is None or str(end).strip(" +-").lower() in ("", "inf", "infinity", "oo", "none")


def ends_of(name: str, given: object) -> list[object]:
    """From (low, high) or low:high."""
    ends = given.split(":") if isinstance(given, str) else given
    if isinstance(ends, Mapping | set) or not hasattr(ends, "__len__") or len(ends) != 2:
        raise InputError(f"The bounds of {name} must be two numbers, (low, high) or low:high, not {shorten(given)}.")
    return list(ends)  # type: ignore[call-overload,no-any-return]


def read_worst_case(given: WorstCase | None) -> list[Interval]:
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f'The worst case must be a dictionary, such as {{"k": (1, 9)}}, not {shorten(given)}.')
    found = []
    for key, value in given.items():
        names = list(map(canonical, key if isinstance(key, tuple) else str(key).split(",")))
        shape = value if isinstance(value, Interval) else _read_shape(", ".join(names), value)
        if len(names) != len(shape.constants) // 2:
            raise InputError(
                'An interval is of one name, and a disc or an ellipse of two, as in {"re, im": disc(2, 1)}.'
            )
        found.append(replace(shape, symbols=tuple(map(sp.Symbol, names))))
    symbols = [symbol for shape in found for symbol in shape.symbols]
    for symbol in symbols:
        if symbols.count(symbol) > 1 or any(constant.has(symbol) for shape in found for constant in shape.constants):
            raise InputError(f"{symbol} is used twice in the worst case. Give it one range, with other names for ends.")
    return found


def _read_shape(name: str, given: object) -> Interval:
    if isinstance(given, str) and (call := re.fullmatch(r"\s*(dis[ck]|ellipse)\s*\((.*)\)\s*", given)):
        parts = re.split(r",(?![^()]*\))", call[2])
        parts += parts[-1:] if call[1] != "ellipse" else []
        if len(parts) not in (3, 4):
            raise InputError("Write disc(centre, radius) or ellipse(centre, width, height).")
        return ellipse(parts[:2] if len(parts) == 4 else parts[0], *parts[-2:])
    low, high = map(read, ends_of(name, given))
    if (high - low).is_number and sign(high - low) < 0:
        raise InputError(f"The bounds of {name} run from {low} to {high}. Put the lower one first.")
    return Interval((low, high))


def described(shapes: Sequence[Interval]) -> JsonObject:
    return {", ".join(map(str, shape.symbols)): repr(shape) for shape in shapes}


def share_names(taken: Collection[str]) -> Iterator[sp.Symbol]:
    return (sp.Symbol(name) for number in count(1) if (name := f"share{number}") not in taken)
