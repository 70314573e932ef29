"""From the losses to the characteristic polynomial, step by step."""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import cast

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_core.methods.catalogue import method_name, read_method
from triadyn_core.names import fresh
from triadyn_reports.documents.blocks import Block, Equation, Equations, Heading, Paragraph, listed
from triadyn_reports.documents.constraints import constraint_blocks, payoff_blocks
from triadyn_reports.documents.document import Document
from triadyn_reports.documents.inequalities import condition_blocks, in_words
from triadyn_reports.documents.noise import driver_blocks, is_gate, shown_names
from triadyn_symbolic.algebra.ring import unspread
from triadyn_symbolic.analysis.jacobian import ROOT, Characteristic, Jacobian
from triadyn_symbolic.analysis.linearise import is_linear
from triadyn_symbolic.analysis.mean_square import MomentOperator
from triadyn_symbolic.analysis.polynomial import linearised, root_symbol, structured_form
from triadyn_symbolic.closed_form.conditions import conditions_within
from triadyn_symbolic.closed_form.criterion import assumed_setting
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.problem import split_assumption
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.finite import FiniteGame
from triadyn_symbolic.model.flow import Flow
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.notation import text

_MOST_PRINTED_TERMS = 1500
_WIDEST_MATRIX = 190
_CHANGING_ORDERS = {
    "shuffled": "they move one at a time, and every order is equally likely",
    "random": "one player moves, and each is equally likely",
}
_MOST_PRINTED_OUTCOMES = 6
_QUICK_TERMS = 30
_QUICK_EFFORT = 500_000


def derive(system: System, values: Values | None = None) -> Document:
    """The derivation from the losses to the characteristic polynomial, ready for a paper.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: Numbers or other names for any of the parameters.

    Returns:
        A document to `print`, to `.save` as .tex, .md, .html or .txt, or to show in Jupyter.

    >>> "Characteristic polynomial" in td.derive(td.Dynamics(td.games.bilinear())).latex()
    True
    """
    if isinstance(system, Dynamics) and not system.has_formulas:  # The others need not wait for NumPy to load.
        from triadyn_reports.documents.block_derivation import derive_blocks

        return derive_blocks(system, values)
    local = linearised(system, values)
    binding = system.bind(values)
    blocks = [
        *(_game(system, binding) if isinstance(system, Dynamics) else ()),
        *driver_blocks(system, binding),
        *_equations(system, binding),
        *_assumptions(system, binding),
        *_equilibrium(local),
        *(_moments(system, local, binding) if isinstance(local, MomentOperator) else _matrix(system, local)),
        *_polynomial(system, local),
    ]
    return Document(
        "Training dynamics" if isinstance(system, Dynamics) else "Dynamics",
        [*blocks, *_quick_conditions(system, binding, local.characteristic)],
    )


def _equations(system: System, binding: Binding) -> Iterator[Block]:
    if any(map(is_gate, system.drivers.symbols)):  # The order changes, so one player's move stands for all rounds.
        assert isinstance(system, Dynamics)
        yield Heading("Update equations")
        yield from _settings(binding)
        yield Paragraph("A player who moves follows its own equations here, with the others' latest values.")
        together = Dynamics(
            system.game,
            {player: read_method(rule) for player, rule in system.training.description().items()},
            "simultaneous",
        )
        yield Equations(update_equations(together, binding))
        return
    yield Heading("Differential equations" if isinstance(system, Flow) else "Update equations")
    yield from _settings(binding)
    if system.no_simulation:
        yield Paragraph(
            "A best response with no closed form is shown as one Newton step, which has the same derivative."
        )
    if system.images:
        yield Paragraph(f"Here one step stands for {len(system.images) + 1} rounds.")
    yield Equations(flow_equations(system, binding) if isinstance(system, Flow) else update_equations(system, binding))


def _quick_conditions(system: System, binding: Binding, characteristic: Characteristic) -> list[Block]:
    if len(characteristic.polynomial) > 2 * _QUICK_TERMS or not any(
        g.free_symbols - {ROOT} for g in characteristic.ring.generators
    ):
        return []
    try:
        found = conditions_within(assumed_setting(system, binding), None, _QUICK_TERMS, _QUICK_EFFORT)
    except InputError:
        return []
    return [Heading("Stability conditions"), *condition_blocks(found)]


def letter(system: System, preferred: str) -> str:
    """A name for one of the document's own quantities, which no variable or parameter has, with or without
    subscripts."""
    stems = {name.split("_")[0].rstrip("0123456789") for name in (*system.parameters, *system.variables)}
    return next((name for name in (preferred, preferred.swapcase()) if name not in stems), fresh(preferred * 2, stems))


def _settings(binding: Binding) -> Iterator[Block]:
    if binding:
        yield Paragraph(["Here ", *listed([sp.Eq(s, v, evaluate=False) for s, v in binding.items()]), "."])


def _game(dynamics: Dynamics, binding: Binding) -> Iterator[Block]:
    game = cast(Game, dynamics.game)
    if isinstance(game, FiniteGame):
        yield from payoff_blocks(game, binding, letter(dynamics, "pi"))
    else:
        yield from _losses(dynamics, game, binding)
    yield from constraint_blocks(dynamics, game, binding)
    stages = [listed(list(map(sp.Symbol, stage)), " and ") for stage in dynamics.training.stages]
    order = [part for stage in stages for part in (", then ", *stage)][1:]
    names = sorted({method_name(rule).replace("+", " over ") for rule in dynamics.training.rules.values()})
    moves = ["they all move together"] if len(stages) == 1 else ["they move in this order: ", *order]
    if dynamics.training.turns.gates:
        moves = [_CHANGING_ORDERS.get(dynamics.order, f"the order follows {dynamics.order}")]
    yield Paragraph([f"The method is {' and '.join(names)}. In each round ", *moves, "."])


def _losses(dynamics: Dynamics, game: Game, binding: Binding) -> Iterator[Block]:
    loss = letter(dynamics, "L")
    gradient = letter(dynamics, "g")
    yield Heading("Losses")
    negated = " A maximiser's loss is the negative of its payoff." if game.maximizers else ""
    yield Paragraph(f"Each player minimises its own loss.{negated}")
    yield Equations(
        [Equation(sp.Symbol(f"{loss}_{p}"), substitute(value, binding)) for p, value in game.losses.items()]
    )
    yield Heading("Gradients")
    yield Paragraph("Each is the derivative of a player's loss in one of its own variables.")
    pairs = zip(game.all_variables, (entry for entries in game.gradients.values() for entry in entries))
    yield Equations([Equation(sp.Symbol(f"{gradient}_{v}"), substitute(entry, binding)) for v, entry in pairs])


def flow_equations(flow: Flow, binding: Binding) -> list[Equation]:
    return [Equation(rate_of(name), substitute(rate, binding)) for name, rate in flow.equations.items()]


def rate_of(name: str) -> sp.Expr:
    return sp.Derivative(sp.Symbol(name), sp.Symbol("t"))


def update_equations(system: System, binding: Binding) -> list[Equation]:
    """A step that is used once is written where it is used; the others are numbered."""
    step_map = system.one_round
    names = {slot.symbol: slot.timed() for slot in step_map.slots} | binding | shown_names(system)
    results = {output: slot.timed(1) for slot, output in zip(step_map.slots, step_map.outputs)}
    uses = Counter(node for _, value in step_map.assignments for node in sp.preorder_traversal(value) if node.is_Symbol)
    rows = []
    numbered = 0
    for symbol, expression in step_map.assignments:
        value = expression.xreplace(names)
        if symbol not in results and uses[symbol] <= 1:
            is_negative = value.is_Add and all(term.could_extract_minus_sign() for term in value.args)
            names[symbol] = sp.Mul(-1, -value, evaluate=False) if is_negative else value
            continue
        numbered += symbol not in results
        names[symbol] = results.get(symbol, sp.Symbol(f"{letter(system, 'u')}_{numbered}"))
        rows.append(Equation(names[symbol], value))
    copies = ((slot.timed(1), output.xreplace(names)) for slot, output in zip(step_map.slots, step_map.outputs))
    return rows + [Equation(left, right) for left, right in copies if left != right]


def matrix_equations(name: str, matrix: sp.Matrix) -> Equations:
    """The matrix, or its nonzero entries if it is too wide for a page."""
    matrix = matrix.applyfunc(sp.factor_terms)
    if sum(2 + max(len(text(entry)) for entry in matrix.col(j)) for j in range(matrix.cols)) <= _WIDEST_MATRIX:
        return Equations([Equation(sp.Symbol(name), matrix)])
    entries = sorted(matrix.todok().items())
    return Equations([Equation(sp.Symbol(f"{name}_{i + 1}_{j + 1}"), entry) for (i, j), entry in entries])


def _assumptions(system: System, binding: Binding) -> Iterator[Block]:
    """All that follows may rest on them, except on any that the values break."""
    wanted, others = split_assumption(system, binding)
    parts = [part for part in (*others, wanted) if part.free_symbols]
    if parts:
        yield Paragraph(["We assume ", *in_words(sp.And(*parts)), "."])


def _equilibrium(local: Jacobian) -> Iterator[Block]:
    branch = local.equilibrium.branch
    exists = [guard_relation(guard) for guard in local.guards]
    if not branch.equations and not exists:
        return
    yield Heading("Equilibrium")
    if branch.equations:
        yield Paragraph(["It has no closed form. From here on, ", *listed(branch.unknowns), " is any solution of"])
        yield Equations([Equation(equation, sp.S.Zero) for equation in branch.equations])
    if exists:
        yield Paragraph(["It exists and has a linearisation where ", *listed(exists), "."])


def _matrix(system: System, local: Jacobian) -> Iterator[Block]:
    point = [sp.Eq(v, value, evaluate=False) for v, value in local.equilibrium.point.items() if v != value]
    name = letter(system, "F")
    is_map = system.step_map.region.is_bounded
    yield Heading("Update matrix" if is_map else "Jacobian")
    yield Paragraph(
        [
            "The state is (",
            *listed([slot.timed() if is_map else slot.symbol for slot in system.step_map.slots]),
            f"). Each {_step_name(system)} multiplies" if is_map else "). Its rate of change is",
            " its offset from the equilibrium ",
            *listed(point),
            f"{' ' if point else ''}{'by' if is_map else 'multiplied by'} ",
            sp.Symbol(name),
            "." if system.step_map.is_linear else ", to first order.",
        ]
    )
    if not system.noise:
        yield _printed(name, local.shown_matrix)


def _step_name(system: System) -> str:
    return f"period of {period} rounds" if (period := len(system.drivers.phases)) > 1 else "step"


def _printed(name: str, matrix: sp.Matrix) -> Block:
    if sum(len(sp.Add.make_args(entry)) for entry in matrix if entry != 0) <= _MOST_PRINTED_TERMS:
        return matrix_equations(name, matrix)
    return Paragraph(["The matrix ", sp.Symbol(name), " is too long to print."])


def _moments(system: System, local: MomentOperator, binding: Binding) -> Iterator[Block]:
    assert local.sample is not None
    sample = local.sample
    name = letter(system, "F")
    yield from _matrix(system, sample)
    orders = Noise(tuple(part for part in system.noise.parts if is_gate(part.symbols[0])))
    if not orders:
        yield _printed(name, sample.matrix.xreplace(shown_names(system)))
    elif (count := prod(part.count or 0 for part in orders.parts)) <= _MOST_PRINTED_OUTCOMES:
        yield Paragraph(f"That is one of these {count}, which are equally likely.")
        for index, (_, gates) in enumerate(orders.outcomes(), 1):
            yield _printed(f"{name}_{index}", sample.given(gates).matrix.xreplace(shown_names(system)))
    timed = {slot.symbol: slot.timed() for slot in system.step_map.slots}
    yield Heading("Second moments")
    yield Paragraph(
        [
            "What the noise adds, if anything, changes no rate. " if is_linear(system, binding) else "",
            f"The equilibria form a set of dimension {local.neutral_roots}, and only offsets from that set count. "
            if local.neutral_roots
            else "",
            "Take the expected products of each pair of offsets in (",
            *listed([coordinate.xreplace(timed) for coordinate in local.coordinates]),
            f"), row by row from the diagonal. Each {_step_name(system)} multiplies them by ",
            sp.Symbol(letter(system, "M")),
            ".",
        ]
    )
    yield _printed(letter(system, "M"), local.matrix)


def _converging(system: System) -> str:
    return "Training" if isinstance(system, Dynamics) else "The flow" if isinstance(system, Flow) else "The iteration"


def _polynomial(system: System, local: Jacobian) -> Iterator[Block]:
    characteristic = local.shown_polynomial()
    region = system.step_map.region
    inside = " lies inside the unit circle." if region.is_bounded else " has a negative real part."
    subject = "In mean square, the linearisation" if system.noise else _converging(system)
    root = root_symbol(system, characteristic)
    neutral = local.neutral
    whole, reduced = (sp.Function(letter(system, name))(root) for name in "pq")
    yield Heading("Characteristic polynomial")
    if (count := local.step_map.off_simplex) > 0:
        yield Paragraph(f"The matrix has {count} roots at 0 for the directions off the simplices, which are left out.")
    if len(characteristic.polynomial) > _MOST_PRINTED_TERMS:
        yield Paragraph(
            f"It has {len(characteristic.polynomial):,} terms, too many to print. "
            "characteristic_polynomial returns it; numbers for some parameters shorten it."
        )
        return
    rest = structured_form(local.shown_polynomial(neutral), root)
    factor = (root - 1 + region.origin) ** neutral
    if neutral:
        yield Equations([Equation(whole, unspread([factor, reduced])), Equation(reduced, rest)])
        yield Paragraph(
            [
                f"The equilibria form a set of dimension {neutral}, which accounts for the factor ",
                factor,
                ". ",
                f"{subject} converges to that set when every root of ",
                reduced,
                inside,
            ]
        )
    else:
        yield Equations([Equation(whole, rest)])
        yield Paragraph([f"{subject} converges when every root of ", whole, inside])
    if not system.step_map.is_linear:
        yield Paragraph("The equations are nonlinear, so this holds for starts near the equilibrium.")
    if system.noise:  # Multiplied out, these coefficients fill pages.
        return
    *lower, _ = characteristic.monic
    names = [sp.Symbol(f"{letter(system, 'c')}_{power}") for power in range(len(lower))]
    yield Paragraph(["By powers of ", root, ":"])
    rows = [Equation(name, characteristic.ring.quotient(value)) for name, value in zip(names, lower)]
    yield Equations([Equation(whole, root ** len(lower) + sum(c * root**k for k, c in enumerate(names))), *rows[::-1]])
