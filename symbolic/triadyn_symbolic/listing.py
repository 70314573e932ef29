"""The list of a system's equilibria, each with where it exists and, given values, its verdict."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property

import sympy as sp

from triadyn_core.display import Line, Tabular
from triadyn_core.errors import EquilibriumError, InputError, shorten
from triadyn_core.vocabulary import Verdict
from triadyn_symbolic.algebra.roots import RootLocation
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.analysis.spectrum import spectrum_of
from triadyn_symbolic.analysis.stability import Stability, coordinate_text, stability_of
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.expressions.formula import as_one_number
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium, short
from triadyn_symbolic.fixed_points.orbits import orbit_of
from triadyn_symbolic.fixed_points.problem import read_within, rest_problem
from triadyn_symbolic.fixed_points.search import all_equilibria, generic_guards, moving_guards, with_named_family
from triadyn_symbolic.model.constraints import BACKWARD
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.system import System, check_formulas
from triadyn_symbolic.typed.notation import line, text


class Portrait(StrEnum):
    """What the linearisation looks like in the space of the whole state, memory included."""

    NODE = "node"
    """All roots are on one side of the unit circle, and the largest is real."""
    FOCUS = "focus"
    """All roots are on one side, and the largest is complex."""
    SADDLE = "saddle"
    """There are roots on both sides."""
    NON_HYPERBOLIC = "non-hyperbolic"
    """A root is on the circle."""


class ListedEquilibrium(dict[str, sp.Expr]):
    """From each variable to its value, which is exact or certified. It can be passed to `system.at`."""

    def __init__(self, equilibrium: Equilibrium, system: System, binding: Binding, within: sp.Basic) -> None:
        super().__init__({variable.name: value for variable, value in equilibrium.point.items()})
        self._equilibrium = equilibrium
        self._arguments = (system, binding, None, within)
        self.exists: sp.Basic = sp.And(
            *(guard_relation(g) for g in equilibrium.branch.conditions if g.problem != BACKWARD)
        )
        """Where it exists and meets the assumptions, in the parameters that have no value."""
        self.is_family = bool(equilibrium.along)
        self.obstacle = equilibrium.obstacle
        """If it has no linearisation, what it sits on, such as "a kink"."""

    @cached_property
    def orbit(self) -> list[dict[str, sp.Expr]]:
        """All the points of a cycle, in turn."""
        problem = rest_problem(*self._arguments)
        signs = problem.signs.given(self._equilibrium.branch.conditions)
        points = orbit_of(problem, self._equilibrium.point)
        return [{v.name: as_one_number(short(x, signs)) for v, x in point.items()} for point in points]

    @cached_property
    def _judged(self) -> tuple[Stability, Portrait | None] | None:
        system, binding, *_ = self._arguments
        with suppress(InputError):
            if not self.obstacle and not (local := Setting(*self._arguments).at(self._equilibrium)).parameters:
                found = stability_of(system, binding, local)
                if system.noise:  # The roots of second moments draw no portrait.
                    return found, None
                sides = {RootLocation.INSIDE} if found.verdict is Verdict.STABLE else spectrum_of(local).sides()
                if RootLocation.ON_BOUNDARY in sides or len(sides) > 1:
                    return found, Portrait.NON_HYPERBOLIC if RootLocation.ON_BOUNDARY in sides else Portrait.SADDLE
                return found, Portrait.FOCUS if found.roots and abs(found.roots[0].imag) > 1e-15 else Portrait.NODE
        return None

    @property
    def stability(self) -> Stability | None:
        """None without a linearisation, or if it depends on a parameter without a value, or on a place in a family."""
        return self._judged and self._judged[0]

    @property
    def kind(self) -> Portrait | None:
        return self._judged and self._judged[1]


class Equilibria(Tabular, list[ListedEquilibrium]):
    """A list of equilibria that prints as a table.

    Attributes:
        is_complete: Whether it is proved that there are no others.
        generic: The values of the free parameters that the list is about. For others, pass them as values.

    >>> td.equilibria(td.Recurrence("x[t+1] = cos(x[t])")).is_complete
    True
    """

    def __init__(
        self, points: Iterable[ListedEquilibrium], is_complete: bool, generic: sp.Basic, system: System
    ) -> None:
        super().__init__(points)
        self.is_complete = is_complete
        self.generic = generic
        self._noun = f"cycle of period {1 + len(system.images)}" if system.images else "equilibrium"
        self._scope = "" if system.assumption is sp.true else " under the assumptions"

    def table(self) -> list[list[str]]:
        if not self:
            return [
                [""],
                [f"There is no {self._noun}{self._scope}." if self.is_complete else f"No {self._noun} was found."],
            ]
        columns = {name: [_shown(point[name]) for point in self] for name in self[0]}
        extras = {
            "exists where": ["" if point.exists is sp.true else text(point.exists) for point in self],
            "verdict": [str(point.stability.verdict) if point.stability else "" for point in self],
            "radius": [f"{point.stability.radius:.12g}" if point.stability else "" for point in self],
            "type": [f"no linearisation: {p.obstacle}" if p.obstacle else str(p.kind or "") for p in self],
        }
        if any(extras["exists where"]):
            extras["exists where"] = [condition or "always" for condition in extras["exists where"]]
        shown = [*columns.items(), *((name, cells) for name, cells in extras.items() if any(cells))]
        rows = ([str(index + 1), *(cells[index] for _, cells in shown)] for index in range(len(self)))
        return [["#", *(name for name, _ in shown)], *rows]

    def notes(self) -> list[Line]:
        if not self.is_complete:
            return [["This list is not proved to be complete. If no step is 0, narrower bounds may help."]]
        scope = [] if self.generic is sp.true else [", provided that ", self.generic]
        return [line(f"This list is proved to be complete{self._scope}", *scope, ".")] if self or scope else []


def _shown(value: sp.Expr) -> str:
    shown = coordinate_text(value).replace(str(value), text(value)) if value.is_number else text(value)
    return shown.replace("-", "−")


def equilibria(
    system: System, values: Values | None = None, *, within: Mapping[str, Sequence[object] | str] | None = None
) -> Equilibria:
    """Every real point that a round leaves where it is, and that meets the assumptions.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: For any of the parameters. Others stay symbols, which needs a closed form.
        within: Bounds on the variables, such as `{"x": (-5, 5)}`.

    Returns:
        A list. Each entry maps the variables to exact or certified values, has `exists`, `obstacle`, `stability`,
        `kind` and `orbit`, and can be passed to `system.at`. A family runs over the new names r, r1, r2, …

    >>> td.equilibria(td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])"), {"r": 2})[1]
    {'x': 1/2}
    """
    check_formulas(system)
    binding = system.bind(values)
    bounds = read_within(system, within)
    problem = rest_problem(system, binding, None, bounds)
    found = all_equilibria(problem)
    for equilibrium in found.equilibria:
        if equilibrium.is_implicit:
            equations = "".join(f"\n    {shorten(text(equation))} = 0" for equation in problem.equations)
            names = ", ".join(sorted(map(str, problem.parameters)))
            raise EquilibriumError(
                f"No closed form was found for the equilibria. Give values for {names} to have them found and "
                f"certified. They solve:{equations}"
            )
    taken = [*system.variables, *system.parameters, *map(str, problem.parameters)]
    points = (ListedEquilibrium(with_named_family(e, taken), system, binding, bounds) for e in found.equilibria)
    generic = (*generic_guards(problem), *moving_guards(system, binding, problem))
    return Equilibria(points, found.is_complete, sp.And(*map(guard_relation, generic)), system)
