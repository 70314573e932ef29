"""Under simultaneous play with one rule, each eigenvalue of the game's Jacobian is a scalar game of its own."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from triadyn_core.arrays import Floats, Indices
from triadyn_core.methods import corrections, implicit
from triadyn_core.methods.base import Method
from triadyn_core.names import fresh
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.fields import Fields, plan_margins
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium, equilibrium_of
from triadyn_numeric.matrices.modes import fields_of, plan_of
from triadyn_numeric.matrices.rank import EPSILON
from triadyn_numeric.support.grid import Axis, Grid, Listed, Picked, Points
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model import games
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.rules import converted

_CELLS_AT_ONCE = 1 << 20
_LARGEST_ERROR = 1e-7
"""Relative to the Jacobian. Less certain eigenvalues are left to the dense matrix."""
_POLYNOMIAL_IN_THE_JACOBIAN = (
    Method.direction,
    corrections.Correction.direction,
    corrections.Extragradient.direction,
    implicit.ProximalPoint.direction,
)
Complex = NDArray[np.complex128]


@dataclass(frozen=True)
class Eigenvalues:
    """One of each conjugate pair, without those of a set of equilibria."""

    values: Complex
    error: float
    names: tuple[str, str]
    """What the scalar games call the real and the imaginary part."""
    real: Dynamics
    paired: Dynamics
    idle: Dynamics | None
    """The game along a set of equilibria."""
    is_doubted: bool

    def margins(self, values: Complex, places: dict[str, Axis], indices: list[Indices], runner: Runner) -> Floats:
        """For each of `values`, at its own entry of `indices` along the axes."""
        found = np.empty(len(values))
        for system, is_own in ((self.real, values.imag == 0), (self.paired, values.imag != 0)):
            if len(own := np.flatnonzero(is_own)):
                axes: dict[str, Axis] = {name: Picked(a, i[own]) for (name, a), i in zip(places.items(), indices)}
                axes |= dict(zip(self.names, (Listed(values.real[own]), Listed(values.imag[own]))))
                found[own] = plan_margins(plan_of(system, Points(axes, {}, len(own))), runner)
        return found


def eigenvalues_of(dynamics: Dynamics, binding: Binding) -> Eigenvalues | None:
    """None if they do not decide the spectrum, or cannot be found accurately."""
    training = dynamics.training
    rule, *others = {converted(own, lambda _, value: substitute(value, binding)) for own in training.rules.values()}
    if others or len(training.stages) > 1 or not dynamics.keeps_equilibria:
        return None
    if not all(type(layer).direction in _POLYNOMIAL_IN_THE_JACOBIAN for layer in rule.layers()):
        return None
    rest = equilibrium_of(dynamics)
    if "eigenvalues" not in dynamics.derived:
        dynamics.derived["eigenvalues"] = _decomposed(rest)
    if not isinstance(found := dynamics.derived["eigenvalues"], tuple):
        return None
    taken = [*dynamics.parameters, *map(str, sp.Tuple(*binding.items()).free_symbols)]
    re, im, player = (fresh(name, taken) for name in ("real_part", "imaginary_part", "mode"))
    real = Dynamics(Game({player: sp.Symbol(re) * sp.Symbol(player) ** 2 / 2}), rule)
    idle = Dynamics(Game({player: 0}), rule) if rest.neutral_roots else None
    if {"x", "y"}.intersection(taken):  # They are the variables of the scalar game.
        return None
    paired = Dynamics(games.complex_eigenvalue(re, im), rule)
    return Eigenvalues(found[0], found[1], (re, im), real, paired, idle, bool(rest.doubt))


def _decomposed(rest: ArrayEquilibrium) -> tuple[Complex, float] | None:
    if rest.is_degenerate:
        return None
    local = rest.second_order_part
    complement = np.linalg.qr(rest.neutral, "complete").Q[:, rest.neutral_roots :] if rest.neutral_roots else None
    jacobian = local.jacobian if complement is None else complement.T @ local.jacobian @ complement
    size = float(np.linalg.norm(jacobian))
    values, vectors = np.linalg.eig(jacobian)
    try:
        conditions = np.linalg.norm(np.linalg.inv(vectors), axis=1)
    except np.linalg.LinAlgError:
        return None
    error = 4 * max(EPSILON, local.precision) * size * float(conditions.max(initial=np.inf if not size else 0))
    return (values[values.imag >= 0].astype(complex), error) if error <= _LARGEST_ERROR * size else None


def fields_over_eigenvalues(found: Eigenvalues, runner: Runner, grid: Grid, progress: Progress | None) -> Fields:
    """The least margin over them. It is inconclusive if its sign changes within their error."""
    least = np.ones(grid.size)
    slowest = np.full(grid.size, -1)
    if found.idle:
        least = plan_margins(plan_of(found.idle, Grid(grid.axes, {})), runner)
    cells = np.arange(grid.size)
    step = max(1, _CELLS_AT_ONCE // grid.size)
    for first in range(0, len(found.values), step):
        values = found.values[first : first + step]
        indices = [np.tile(index, len(values)) for index in grid.indices(cells)]
        margins = found.margins(values.repeat(grid.size), grid.axes, indices, runner).reshape(len(values), -1)
        slowest = np.where(margins.min(axis=0) < least, first + margins.argmin(axis=0), slowest)
        least = np.minimum(least, margins.min(axis=0))
        if progress:
            progress(first + len(values), len(found.values))
    is_unsure = (least == 0) | found.is_doubted
    cells = np.flatnonzero((slowest >= 0) & ~is_unsure)
    for shift in found.error * np.array([1, -1, 1j, -1j]) if len(cells) else ():
        moved = found.margins(found.values[slowest[cells]] + shift, grid.axes, list(grid.indices(cells)), runner)
        is_unsure[cells] |= np.sign(moved) != np.sign(least[cells])
    return fields_of(least, is_unsure)
