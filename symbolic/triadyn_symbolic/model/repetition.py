"""Several rounds taken as one step, for a cycle or for the period of a schedule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import LimitError
from triadyn_core.names import fresh
from triadyn_symbolic.algebra.ring import cancelled
from triadyn_symbolic.algebra.stability_region import Disc
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.step_map import Slot, StepMap, needed_for

_LONGEST_FORMULA = 20_000


class WrittenOut(NamedTuple):
    states: list[tuple[sp.Expr, ...]]
    """Before the first round, and after each."""
    steps: list[sp.Expr]
    """Every assignment on the way."""


def with_memory_as_variables(single: StepMap, parameters: Sequence[str]) -> StepMap:
    """Away from rest the memory does not follow from the positions. It gets names such as x_lag1 and velocity_x."""
    taken = [*parameters, *map(str, single.variables)]
    for slot in single.slots[len(single.variables) :]:
        taken.append(fresh(f"{slot.variable}_lag{slot.lag}" if slot.lag else f"{slot.memory}_{slot.variable}", taken))
    variables = tuple(map(sp.Symbol, taken[len(parameters) :]))
    names = dict(zip(single.state, variables))
    return replace(
        single,
        slots=tuple(Slot(v, v) for v in variables),
        assignments=tuple((symbol, expression.xreplace(names)) for symbol, expression in single.assignments),
        outputs=tuple(output.xreplace(names) for output in single.outputs),
        rest=variables,
    )


def repeated(single: StepMap, phases: Sequence[Binding]) -> StepMap:
    """A round for each of `phases`, which gives that round's inputs."""
    assignments: list[tuple[sp.Symbol, sp.Expr]] = []
    state = single.state

    def named(expression: sp.Expr) -> sp.Expr:
        if not expression.is_Symbol:
            assignments.append((sp.Symbol(f"_round{len(assignments):05}"), expression))
        return expression if expression.is_Symbol else assignments[-1][0]

    for phase in phases:
        moving = dict(zip(single.state, state)) | phase
        for symbol, expression in single.assignments:
            moving[symbol] = named(substitute(expression, moving))
        state = tuple(named(substitute(output, moving)) for output in single.outputs)
    rest = tuple(substitute(value, phases[0]) for value in single.rest)
    return StepMap(
        single.slots, needed_for(state, assignments), state, rest, Disc(len(phases)), off_simplex=single.off_simplex
    )


def written_out(single: StepMap, phases: Sequence[Binding]) -> WrittenOut:
    """In the first state alone; or LimitError, without a message, if that is too long."""
    if len(phases) > limits.STATE or (not single.is_linear and _length(single, len(phases)) > _LONGEST_FORMULA):
        raise LimitError
    found = WrittenOut([single.state], [])
    for phase in phases:
        moving = dict(zip(single.state, found.states[-1])) | phase
        for symbol, expression in single.assignments:
            moving[symbol] = substitute(expression, moving)
        outputs = (substitute(output, moving) for output in single.outputs)
        found.states.append(tuple(map(cancelled, outputs) if single.is_linear else outputs))
        found.steps.extend(moving[symbol] for symbol, _ in single.assignments)
    return found


def _length(single: StepMap, rounds: int) -> int:
    lengths = dict.fromkeys(single.state, 1)

    def length(expression: sp.Expr) -> int:
        return sum(lengths.get(node, 1) for node in sp.preorder_traversal(expression))

    for _ in range(rounds):
        for symbol, expression in single.assignments:
            lengths[symbol] = length(expression)
        lengths |= dict(zip(single.state, list(map(length, single.outputs))))
    return max(lengths.values())
