"""What the analyses may ask of a linearisation. Nothing here loads NumPy, which an exact verdict does not need."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from random import Random

    import sympy as sp

    from triadyn_core.arrays import Floats
    from triadyn_numeric.maps.cells import Runner
    from triadyn_numeric.maps.fields import FieldMaker
    from triadyn_numeric.support.grid import Grid
    from triadyn_numeric.tuning.search import Box, Objective
    from triadyn_symbolic.analysis.stability import Stability
    from triadyn_symbolic.model.parameters import Binding, Values
    from triadyn_symbolic.model.system import System


class Measurement(NamedTuple):
    radius: float
    margin: float
    noise: float = 1e-30
    """Margins closer than this cannot be told apart."""
    point: tuple[float, ...] = ()
    """The equilibrium that the runs started near."""


class Search(NamedTuple):
    objective: Objective
    effort: int
    """How many points a search can afford to begin with."""


@dataclass
class Linearisation(ABC):
    """One round at the chosen equilibrium, to first order, at `values` and as a function of the `free` parameters."""

    system: System
    values: Values
    free: Sequence[str]
    binding: Binding

    @property
    def polynomials_per_cell(self) -> int:
        return 1

    @property
    def seconds_per_cell(self) -> float:
        """Roughly, where that limits how many an analysis may ask for."""
        return 0

    @property
    def stored_coordinates(self) -> int:
        """How many of the equilibrium's coordinates a map may keep for each cell."""
        return 0

    def affordable_measurements(self, wanted: int) -> int:
        return wanted

    @abstractmethod
    def matrix(self) -> sp.Matrix | Floats: ...

    @abstractmethod
    def stability(self, digits: int | None) -> Stability:
        """With no parameter left free."""

    @abstractmethod
    def over(self, grid: Grid, runner: Runner) -> FieldMaker:
        """The grid's axes are the free parameters."""

    @abstractmethod
    def search(self, bounds: Box) -> Search:
        """Within bounds on the free parameters."""

    @abstractmethod
    def measured(self, generator: Random, stored: list[float]) -> Measurement:
        """The rate of real runs, with no parameter left free. A map's `stored` coordinates may spare a search."""
