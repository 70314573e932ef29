"""The linearisation of a game on arrays: a polynomial for each mode, a dense matrix, or an operator."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import starmap
from random import Random
from typing import cast

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, LimitError, UndefinedError
from triadyn_core.json_types import JsonObject
from triadyn_core.vocabulary import Nash, Verdict
from triadyn_numeric.functions.game import FunctionGame
from triadyn_numeric.functions.location import AWAY, Location
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.linearisations.contract import Linearisation, Measurement, Search
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.fields import FieldMaker, Fields
from triadyn_numeric.matrices.arnoldi import outermost_roots
from triadyn_numeric.matrices.eigenvalues import Eigenvalues, eigenvalues_of, fields_over_eigenvalues
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium, check_linear, column, equilibrium_of
from triadyn_numeric.matrices.game import MOST_DENSE, ArrayGame
from triadyn_numeric.matrices.modes import Modes, fields_of, fields_over_modes, modes_of, plan_of
from triadyn_numeric.matrices.optimality import has_no_gradient, minimax_of, nash_of
from triadyn_numeric.matrices.play import ArrayPlay, entry_sizes
from triadyn_numeric.matrices.rates import measured_radius, measured_radius_by_modes
from triadyn_numeric.matrices.spectrum import FullSpectrum, check_affordable, full_spectrum, matrix_of, spectrum_seconds
from triadyn_numeric.runs.setup import evaluate
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import Progress, results
from triadyn_numeric.tuning.objective import FULL_EFFORT, objective_by, open_grid
from triadyn_numeric.tuning.search import HOPELESS, LOCAL_BELOW, Box, Objective, expected_points
from triadyn_symbolic.algebra.roots import outermost_first
from triadyn_symbolic.algebra.stability_region import Disc
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.linearise import linearise
from triadyn_symbolic.analysis.spectrum import spectrum_of
from triadyn_symbolic.analysis.stability import Stability
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.system import System

_SEARCHED_MODES = 128
_GLOBAL_SEARCH_SECONDS = 30
_FLOAT_NOISE = 1e-7


def in_floats(system: System, values: Values, free: Sequence[str], binding: Binding) -> Linearisation:
    dynamics = cast(Dynamics, system)
    check_linear(dynamics)
    dynamics.bind(values, free, needed=map(sp.Symbol, dynamics.parameters))
    if modes := modes_of(dynamics, binding):
        return ModalLinearisation(dynamics, values, free, binding, modes)
    if cast(ArrayGame, dynamics.game).is_matrix_free:
        return OperatorLinearisation(dynamics, values, free, binding)
    if free and (eigenvalues := eigenvalues_of(dynamics, binding)):
        return SpectralLinearisation(dynamics, values, free, binding, eigenvalues)
    return DenseLinearisation(dynamics, values, free, binding)


class _FloatingLinearisation(Linearisation):
    system: Dynamics

    @cached_property
    def _game(self) -> ArrayGame:
        return cast(ArrayGame, self.system.game)

    @cached_property
    def _size(self) -> int:
        return sum(entry_sizes(self._game, self.system.training))

    def _at(self, values: Values) -> tuple[ArrayPlay, ArrayEquilibrium]:
        play = ArrayPlay.at(self._game, self.system.training, values)
        return play, equilibrium_of(self.system, play)

    @abstractmethod
    def _spectrum(self) -> FullSpectrum: ...

    def matrix(self) -> Floats:
        check_affordable(self._size, 0)
        play, rest = self._at(self.values)
        return matrix_of(play, rest.second_order_part)

    def stability(self, digits: int | None) -> Stability:
        if digits is not None:
            raise InputError("A matrix game is in floating point, so it has no more digits to give. Leave digits out.")
        found = self._spectrum()
        return Stability(
            verdict=Verdict(fields_of(np.array([found.margin]), np.array([found.is_unsure]))["verdict"][0]),
            radius=1 - found.margin,
            margin=found.margin,
            growth=None,
            roots=tuple(outermost_first(found.roots.tolist(), Disc())),
            values={s.name: value for s, value in self.binding.items() if s.name in self.system.parameters},
            error=found.error or None,
            **self._about_the_point(found),
        )

    def _about_the_point(self, found: FullSpectrum) -> JsonObject:
        rest = self._at(self.values)[1]
        is_stationary = rest.doubt != AWAY and (self.system.keeps_equilibria or has_no_gradient(self._game, rest))
        return {
            "neutral_roots": rest.neutral_roots,
            "nash": nash_of(rest) if is_stationary else Nash.NO,
            "minimax": minimax_of(self._game, rest) if is_stationary else None,
            "equilibrium": self._by_player(rest.point),
            "residual": rest.residual,
            "sense": rest.doubt,
        }

    def _by_player(self, point: Floats) -> dict[str, list[float]]:
        return {player: part[:, 0].tolist() for player, part in self._game.split(point).items()}


@dataclass
class ModalLinearisation(_FloatingLinearisation):
    modes: Modes

    @property
    def polynomials_per_cell(self) -> int:
        return len(self.modes.coupling.values)

    def _spectrum(self) -> FullSpectrum:
        modes = self.modes
        singular_values = self.modes.coupling.values
        fields = fields_over_modes(modes, Runner(Engine.NUMPY, None), Grid({}, {}), None)
        matrix = linearise(modes.coupled).matrix
        entries = evaluate(record([sp.Symbol(modes.name)], matrix), [singular_values], len(singular_values))
        roots = [*np.linalg.eigvals(entries.T.reshape(-1, *matrix.shape)).ravel()]
        roots += [root for idle in modes.idle for root in spectrum_of(linearise(idle)).roots()]
        is_unsure = fields["verdict"][0] == Verdict.INCONCLUSIVE
        return FullSpectrum(np.array(roots, complex), float(fields["margin"][0]), 0.0, is_unsure)

    def over(self, grid: Grid, runner: Runner) -> FieldMaker:
        return partial(fields_over_modes, self.modes, runner)

    def search(self, bounds: Box) -> Search:
        """It sees a spread of the singular values; its result is then judged on all of them."""
        modes = self.modes
        names = list(self.free)
        values = self.modes.coupling.values
        values = values[np.linspace(0, len(values) - 1, min(len(values), _SEARCHED_MODES)).astype(int)]
        parts = [(objective_by(plan_of(one, open_grid(names, {}))), np.zeros((0, 1))) for one in modes.idle]
        if len(values):
            parts.append((objective_by(plan_of(modes.coupled, open_grid([*names, modes.name], {}))), values[None]))
        return Search(partial(_worst_of, parts), FULL_EFFORT // 2)

    def measured(self, generator: Random, stored: list[float]) -> Measurement:
        radius = measured_radius_by_modes(*self._at(self.values), self.modes.coupling, generator.getrandbits(32))
        return Measurement(radius, 1 - radius, _FLOAT_NOISE)


class DenseLinearisation(_FloatingLinearisation):
    @property
    def seconds_per_cell(self) -> float:
        return spectrum_seconds(self._size)

    def affordable_measurements(self, wanted: int) -> int:
        return min(wanted, max(4, int(10 / spectrum_seconds(self._size))))

    def _check_affordable(self, spectra: int) -> None:
        check_affordable(self._size, spectra)

    def _spectrum_at(self, values: Values, with_error: bool = True) -> FullSpectrum:
        return full_spectrum(*self._at(values), with_error)

    def _spectrum(self) -> FullSpectrum:
        self._check_affordable(1)
        return self._spectrum_at(self.values)

    def _margin(self, point: Values, with_error: bool = True) -> tuple[float, bool]:
        """NaN where it is undefined, and whether it is unsure."""
        try:
            found = self._spectrum_at({**self.values, **point}, with_error)
        except UndefinedError:
            if not point:
                raise
            return np.nan, False
        return found.margin, found.is_unsure

    def over(self, grid: Grid, runner: Runner) -> FieldMaker:
        if runner.engine is Engine.CUDA:
            raise InputError("This game needs full spectra, which LAPACK finds on the CPU. Leave the engine out.")
        self._check_affordable(grid.size)

        def fields(part: Grid, progress: Progress | None) -> Fields:
            margins = np.empty(part.size)
            is_unsure = np.empty(part.size, bool)
            places = (zip(part.axes.items(), place) for place in np.ndindex(part.shape))
            tasks = (({name: axis[index] for (name, axis), index in place},) for place in places)
            # LAPACK has threads of its own, so only an executor spreads the cells.
            found = results(self._margin, tasks, runner.executor) if runner.executor else starmap(self._margin, tasks)
            for cell, margin in enumerate(found):
                margins[cell], is_unsure[cell] = margin
                if progress:
                    progress(cell + 1, part.size)
            return fields_of(margins, is_unsure)

        return fields

    def search(self, bounds: Box) -> Search:
        effort = 120 * len(self.free)
        if expected_points(effort) * self.seconds_per_cell > _GLOBAL_SEARCH_SECONDS:
            effort = min(20 * len(self.free), LOCAL_BELOW - 1)
        self._check_affordable(expected_points(effort))

        def objective(points: Floats) -> Floats:
            margins = [self._margin(dict(zip(self.free, point)), with_error=False)[0] for point in points.T.tolist()]
            return np.where(np.isnan(margins), HOPELESS, np.negative(margins))

        return Search(objective, effort)

    def measured(self, generator: Random, stored: list[float]) -> Measurement:
        radius = measured_radius(*self._at(self.values), self._size, generator.getrandbits(32))
        return Measurement(radius, 1 - radius, _FLOAT_NOISE)


@dataclass
class SpectralLinearisation(DenseLinearisation):
    """The Jacobian's eigenvalues are found once, and each cell is then a scalar polynomial for each."""

    eigenvalues: Eigenvalues

    @property
    def polynomials_per_cell(self) -> int:
        return len(self.eigenvalues.values)

    @property
    def seconds_per_cell(self) -> float:
        return 1e-6 * self.polynomials_per_cell

    def over(self, grid: Grid, runner: Runner) -> FieldMaker:
        return partial(fields_over_eigenvalues, self.eigenvalues, runner)

    def search(self, bounds: Box) -> Search:
        """It sees the outermost eigenvalues in every direction and a spread of others; its result is judged on all."""
        found = self.eigenvalues
        names = list(self.free)
        values = np.sort_complex(found.values)
        turns = np.exp(-1j * np.linspace(0, np.pi, _SEARCHED_MODES // 2))[:, None]
        ends = [(turns * own).real.argmax(axis=1) for own in (values, 1 / np.where(values == 0, 1, values).conj())]
        spread = np.linspace(0, len(values) - 1, _SEARCHED_MODES // 2).astype(int)
        values = values[np.unique(np.concatenate([*ends, spread]))]
        groups = ((found.real, values[values.imag == 0]), (found.paired, values[values.imag != 0]))
        grid = open_grid([*names, *found.names], {})
        parts = [(objective_by(plan_of(one, grid)), np.stack([own.real, own.imag])) for one, own in groups if len(own)]
        if found.idle:
            parts.append((objective_by(plan_of(found.idle, open_grid(names, {}))), np.zeros((0, 1))))
        return Search(partial(_worst_of, parts), FULL_EFFORT // 2)


def _worst_of(parts: list[tuple[Objective, Floats]], points: Floats) -> Floats:
    """Each objective takes the points with each column of its table after them."""
    count = points.shape[1]
    each = (f(np.concatenate([points.repeat(table.shape[1], axis=1), np.tile(table, count)])) for f, table in parts)
    return np.asarray(np.max([values.reshape(count, -1).max(axis=1) for values in each], axis=0))


class OperatorLinearisation(DenseLinearisation):
    """For a game of functions that is too large for a matrix."""

    @property
    def seconds_per_cell(self) -> float:
        return 1 + 5e-5 * self._size

    @cached_property
    def _location(self) -> Location:
        if not self.system.keeps_equilibria:
            raise InputError("This method moves the equilibria, so a game of functions can only simulate it.")
        return cast(FunctionGame, self._game).location(column(self.system.equilibrium), column(self.system.guess))

    @cached_property
    def _tangent(self) -> ArrayGame:
        return cast(FunctionGame, self._game).tangent(self._location.point)

    def _check_affordable(self, spectra: int) -> None:
        if (hours := spectra * self.seconds_per_cell / 3600) > 24:
            raise LimitError(f"This needs {spectra:,} spectra, which take about {hours:,.0f} hours. Use fewer cells.")

    def _spectrum_at(self, values: Values, with_error: bool = True) -> FullSpectrum:
        play = ArrayPlay.at(self._tangent, self.system.training, values)
        with np.errstate(all="ignore"):
            found = outermost_roots(lambda vector: play.step(vector.reshape(-1, 1))[:, 0], self._size)
        return replace(found, is_unsure=True, sense=self._location.doubt) if self._location.doubt else found

    def _about_the_point(self, found: FullSpectrum) -> JsonObject:
        point, residual, doubt = self._location
        about = {"equilibrium": self._by_player(point), "residual": residual, "sense": found.sense}
        return about | {"neutral_roots": 0, "nash": Nash.NO if doubt == AWAY else None}

    def measured(self, generator: Random, stored: list[float]) -> Measurement:
        raise LimitError(f"check fits a whole matrix, which needs {MOST_DENSE:,} weights at most. Use simulate.")
