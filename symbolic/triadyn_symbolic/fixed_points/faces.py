"""The faces of the players' domains on which an equilibrium may lie. Exact linear algebra rules most of them out."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from math import lcm, prod

import flint
import sympy as sp

from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.model.domains import Complementarity, Face, joined
from triadyn_symbolic.solving.branch import Branch

_MOST_FACES = 1_000
_MOST_LINEAR_FACES = 300_000


def on_faces(whole: Branch, problem: Complementarity) -> list[Branch] | None:
    """`whole`, split by faces; None if there are too many."""
    count = prod(domain.face_count for domain in problem.domains)
    if count > _MOST_LINEAR_FACES or max(domain.face_count for domain in problem.domains) > 5 * _MOST_FACES:
        return None
    each = [list(domain.faces(gradient)) for domain, gradient in zip(problem.domains, problem.gradients)]
    try:
        faces = list(_solvable(each, whole.unknowns))
    except _NotLinearError:
        faces = list(islice(product(*each), _MOST_FACES + 1))
    if len(faces) > _MOST_FACES:
        return None
    return [_restricted(whole, joined(parts)) for parts in faces]


def _restricted(whole: Branch, face: Face) -> Branch:
    return Branch(whole.point, whole.unknowns, face.equations, (*face.conditions, *whole.conditions)).given(face.fixed)


class _NotLinearError(Exception):
    """Or its coefficients are not rational."""


class _Rows:
    """A face as integers: for each equation and condition, its coefficients and then its constant."""

    def __init__(self, face: Face, variables: Sequence[sp.Symbol]) -> None:
        self.face = face
        equations = (*(variable - value for variable, value in face.fixed.items()), *face.equations)
        self.equations = [number for equation in equations for number in _row(equation, variables)]
        self.conditions = [number for guard in face.conditions for number in _row(guard.expression, variables)]


def _row(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[int]:
    terms = expression.as_coefficients_dict()
    if not terms.keys() <= {*variables, sp.S.One}:
        terms = sp.expand_mul(expression).as_coefficients_dict()
    if not terms.keys() <= {*variables, sp.S.One}:
        raise _NotLinearError
    entries = [sp.Rational(terms.get(key, 0)) for key in (*variables, sp.S.One)]
    scale = lcm(*(entry.q for entry in entries))
    return [entry.p * (scale // entry.q) for entry in entries]


def _solvable(each: list[list[Face]], variables: Sequence[sp.Symbol]) -> Iterator[tuple[Face, ...]]:
    size = len(variables)
    for parts in product(*([_Rows(face, variables) for face in own] for own in each)):
        equations = flint.fmpz_mat(size, size + 1, list(chain.from_iterable(part.equations for part in parts)))
        # Solutions are the null vectors whose last entry is 1.
        basis, dimension = equations.nullspace()
        weights = [basis[size, column] for column in range(dimension)]
        if any(weights):
            guards = [guard for part in parts for guard in part.face.conditions]
            rows = flint.fmpz_mat(len(guards), size + 1, list(chain.from_iterable(part.conditions for part in parts)))
            values = rows * basis
            if all(_may_hold(guard, values, row, weights) for row, guard in enumerate(guards)):
                yield tuple(part.face for part in parts)


def _may_hold(guard: Guard, values: flint.fmpz_mat, row: int, weights: list[flint.fmpz]) -> bool:
    """False only if it has one value on all the solutions, and that is of the wrong sign."""
    column = next(place for place, weight in enumerate(weights) if weight)
    value = values[row, column]
    if any(values[row, place] * weights[column] != value * weight for place, weight in enumerate(weights)):
        return True
    signed = value * weights[column]
    return guard.allows((signed > 0) - (signed < 0))
