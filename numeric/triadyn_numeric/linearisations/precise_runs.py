"""The rate of formulas, from a linear fit to runs in high precision. The derived matrix plays no part."""

import random
from collections.abc import Iterator
from itertools import combinations_with_replacement

import flint
import numpy as np
import sympy as sp

from triadyn_core.errors import UndefinedError
from triadyn_numeric.linearisations.contract import Measurement
from triadyn_symbolic.algebra.roots import Spectrum, divide_out_one
from triadyn_symbolic.analysis.linearise import Setting, at_values
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import Balls, ball, from_rational, precision, rational
from triadyn_symbolic.fixed_points.choice import certified_near
from triadyn_symbolic.fixed_points.search import without_algebra
from triadyn_symbolic.model.distributions import Continuous, Distribution, Finite
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.step_map import StepMap
from triadyn_symbolic.model.system import System

_STEPS = 12
_HIGHEST_DEGREE = 32
_OFFSET_BITS = 200
"""Runs stay within 2⁻²⁰⁰ of the equilibrium, so that nonlinear terms are far below the tolerance."""


def measured(system: System, binding: Binding, generator: random.Random, stored: list[float]) -> Measurement:
    point, neutral = _equilibrium(system, binding, stored)
    step_map = system.step_map
    exact = [*point.values(), *(substitute(parameter, binding) for parameter in step_map.parameters)]
    # A parameter without a value does not affect the rate, or the map would have asked for it.
    exact = [value.xreplace(dict.fromkeys(value.free_symbols, sp.S.One)) for value in exact]
    offset_bits = max(_OFFSET_BITS, 32 * len(step_map.state))  # A root repeated n times keeps 1/n of the bits.
    with precision(128):  # Nonlinear terms are small only on the model's own scale, which may be far from 1.
        scale_bits = max(
            int(abs(abs(b).log() / flint.arb(2).log()).mid().floor().unique_fmpz()) if abs(b) > 0 else 0
            for b in map(ball, exact)
        )
    with precision(2 * offset_bits + 4 * scale_bits + 128):
        inputs = [ball(value).mid() for value in exact]
        small = flint.arb(2) ** -(offset_bits + scale_bits)
        fits = []
        for weight, sample in _samples(system, binding):
            fit = _fitted(step_map, [*inputs, *sample], len(point), small, flint.arb(2) ** -offset_bits, generator)
            if fit is None:
                return Measurement(np.nan, np.nan)
            fits.append((weight, fit))
        polynomial = _of_moments(fits, neutral) if system.noise else fits[0][1].charpoly()
        coefficients = [coefficient.mid().fmpq() for coefficient in polynomial.coeffs()]
    neutral = neutral * (neutral + 1) // 2 if system.noise else neutral
    for _ in range(neutral):
        quotient, remainder = divide_out_one(coefficients)
        if abs(remainder) < flint.fmpq(1, 2 ** (offset_bits // 2)):  # The fit must really have that root at 1.
            coefficients = quotient
    size_and_gap = Spectrum(coefficients, system.region).size_and_gap(60)
    with precision(128):
        radius, margin = map(float, system.region.radius_and_margin(*size_and_gap))
    return Measurement(radius, margin, point=tuple(map(float, inputs[: len(point)])))


def _fitted(
    step_map: StepMap,
    inputs: list[flint.arb],
    variables: int,
    small: flint.arb,
    least: flint.arb,
    generator: random.Random,
) -> flint.arb_mat | None:
    """The matrix that best takes each run's offset to its next. Offsets are from a run that starts at rest."""
    step = step_map.tape.bind(Balls())
    parameters = inputs[variables:]
    rest = [value.mid() for value in step_map.rest_tape.bind(Balls())(inputs)]
    centre = step([*rest, *parameters]) if step_map.given else rest
    before = []
    after = []
    for _ in range(len(rest) + 1):
        offset = [flint.arb(generator.gauss(0, 1)) for _ in rest]
        for _ in range(1 if step_map.given else _STEPS):
            moved = step([*(value + small * part for value, part in zip(rest, offset)), *parameters])
            before.append(offset)
            after.append([((new - value) / small).mid() for new, value in zip(moved, centre)])
            size = max(abs(part) for part in after[-1])
            if not size > least:
                break
            offset = [(part / size).mid() for part in after[-1]]
    inputs_seen = flint.arb_mat(before)
    outputs_seen = flint.arb_mat(after)
    if not all(entry.is_finite() for entry in outputs_seen.entries()):
        return None
    turned = inputs_seen.transpose()
    return (turned * inputs_seen).solve(turned * outputs_seen, algorithm="approx").mid()


def _samples(system: System, binding: Binding) -> Iterator[tuple[flint.arb, list[flint.arb]]]:
    """Every outcome with its probability. A continuous quantity takes the nodes of a quadrature that is exact here."""
    step_map = system.step_map
    parts = system.noise.within(step_map.expressions).given(binding).parts
    noise = Noise(tuple(p if p.count else _quadrature(p, _degree(step_map, p.symbols[0])) for p in parts))
    for probability, values in noise.outcomes():
        numbers = [probability, *(values.get(symbol, sp.S.Zero) for symbol in step_map.given)]
        weight, *sample = (ball(x.xreplace(dict.fromkeys(x.free_symbols, sp.S.One))).mid() for x in numbers)
        yield weight, sample


def _degree(step_map: StepMap, symbol: sp.Symbol) -> int:
    """A bound on that of the step's derivatives in a random quantity."""
    degrees = {symbol: 1}

    def degree(part: sp.Expr) -> int:
        found = [degree(argument) for argument in part.args]
        if part.is_Pow and part.exp.is_Integer:
            return found[0] * abs(int(part.exp))
        return sum(found) if part.is_Mul else max(found, default=degrees.get(part, 0))

    for name, expression in step_map.assignments:
        degrees[name] = degree(expression)
    return min(max(map(degree, step_map.outputs)), _HIGHEST_DEGREE)


def _quadrature(part: Distribution, degree: int) -> Finite:
    """With the same moments up to twice the degree. Some of its weights may be negative."""
    assert isinstance(part, Continuous)
    standard = Continuous(part.symbols, sp.S.Zero, sp.S.One, part.law or "normal")
    nodes = range(-degree, degree + 1)
    powers = flint.fmpq_mat([[node**power for node in nodes] for power in range(len(nodes))])
    moments = flint.fmpq_mat([[rational(standard.moment([power], sp.S))] for power in range(len(nodes))])
    values = tuple((part.mean + node * sp.sqrt(part.variance),) for node in nodes)
    return Finite(part.symbols, values, tuple(map(from_rational, powers.solve(moments).entries())))


def _of_moments(fits: list[tuple[flint.arb, flint.arb_mat]], neutral: int) -> flint.arb_poly:
    """The polynomial of the mean of S ↦ FᵀSF. A neutral direction's products with the others have the mean's roots."""
    size = fits[0][1].nrows()
    pairs = list(combinations_with_replacement(range(size), 2))
    flat = flint.arb_mat([fit.entries() for _, fit in fits])
    means = flint.arb_mat([(fit * weight).entries() for weight, fit in fits]).transpose() * flat

    def entry(i: int, j: int, k: int, m: int) -> flint.arb:
        return means[k * size + i, m * size + j] + (means[m * size + i, k * size + j] if k != m else 0)

    polynomial = flint.arb_mat([[entry(*row, *column) for column in pairs] for row in pairs]).mid().charpoly()
    mean = sum((fit * weight for weight, fit in fits), flint.arb_mat(size, size)).mid().charpoly()
    others = mean // flint.arb_poly([-1, 1]) ** neutral
    return polynomial // others**neutral


def _equilibrium(system: System, binding: Binding, stored: list[float]) -> tuple[Binding, int]:
    """With its number of neutral roots. Where algebra finds none, Newton's method gets a chance to prove it wrong."""
    setting = Setting(system, binding)
    is_searched = system.equilibrium is None and not setting.problem.parameters
    if is_searched and stored and np.isfinite(stored).all() and (found := certified_near(setting.problem, stored)):
        return found[0].point, 0
    if is_searched and np.isnan(stored).any() and not without_algebra(setting.problem, is_quick=True).smooth:
        raise UndefinedError
    try:
        local = at_values(system, binding)
    except UndefinedError:
        if not (is_searched and (found := without_algebra(setting.problem, is_quick=True).smooth)):
            raise
        local = setting.at(found[0])
    return local.equilibrium.point, local.neutral_roots
