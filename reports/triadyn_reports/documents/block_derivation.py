"""A matrix game's update in blocks, from the same round of play run on matrix symbols."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_core.methods.base import Point
from triadyn_core.methods.play import State, at_rest, play_round
from triadyn_numeric.matrices.equilibrium import check_linear, equilibrium_of
from triadyn_numeric.matrices.game import ArrayGame, QuadraticGame
from triadyn_numeric.matrices.quadratic import against_theta
from triadyn_reports.documents.blocks import Block, Equation, Equations, Heading, Paragraph, listed
from triadyn_reports.documents.document import Document
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.rules import converted
from triadyn_symbolic.model.step_map import Slot
from triadyn_symbolic.typed.notation import TRANSPOSED, at_time


def _symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, commutative=False)


@dataclass(frozen=True)
class _Named:
    """Stands in for a block."""

    name: str
    sign: int = 1

    @property
    def T(self) -> "_Named":
        return _Named(
            self.name.removesuffix(TRANSPOSED) if self.name.endswith(TRANSPOSED) else self.name + TRANSPOSED, self.sign
        )

    def __neg__(self) -> "_Named":
        return _Named(self.name, -self.sign)

    def __matmul__(self, vector: sp.Expr) -> sp.Expr:
        return self.sign * _symbol(self.name) * vector


class _SymbolicGame(QuadraticGame):
    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        raise InputError("This method inverts a matrix, so it has no short block form. Derive the scalar game instead.")


def block_matrices(
    dynamics: Dynamics, values: Values | None = None
) -> tuple[list[sp.Symbol], sp.Matrix, sp.Matrix, list[sp.Symbol]]:
    """The state, F and g such that the next state is F·state + g·constants, and the constants."""
    check_linear(dynamics)
    game = cast(ArrayGame, dynamics.game)
    if game.is_matrix_free:
        raise InputError("This game has too many weights for its Jacobian to be formed. Ask for its stability.")
    binding = dynamics.bind(values)
    if isinstance(game, QuadraticGame) and game.coupling is not None:
        couplings = dict(zip(game.players[1:], map(_Named, "AB")))
        blocks, constants = against_theta(couplings, _symbol("c") if len(couplings) > 1 else None)
    else:
        local = game if isinstance(game, QuadraticGame) else equilibrium_of(dynamics).second_order_part
        blocks = {(row, column): _Named(f"H_{row}_{column}") for row, column in local.blocks}
        constants = {player: _symbol(f"b_{player}") for player in local.constants}
    field = _SymbolicGame(game.sizes, blocks, constants, game.source)
    rules = {
        player: converted(rule, lambda _, value: value.xreplace(binding))
        for player, rule in dynamics.training.rules.items()
    }
    names = {
        (player, name): _symbol(Slot(sp.Symbol(player), sp.Symbol(player), int(is_last), name).timed().name)
        for player, name, is_last in dynamics.training.structure.entries
    }
    point = {player: names[player, ""] for player in game.players}
    memory = {p: {name: names[p, name] for name in held} for p, held in at_rest(field, rules, point).memory.items()}
    state = [array for _, _, array in State(point, memory).slots()]
    moved = [
        sp.expand(array)
        for _, _, array in play_round(field, rules, dynamics.training.stages, State(point, memory)).slots()
    ]
    inputs = [symbol for constant in constants.values() for symbol in constant.free_symbols]

    def block(row: sp.Expr, vector: sp.Symbol) -> sp.Expr:
        grouped: dict[sp.Expr, sp.Expr] = {}
        for scalars, (*matrices, last) in (term.args_cnc() for term in sp.Add.make_args(row) if term != 0):
            if last == vector:
                product = sp.Mul(*matrices) if matrices else _symbol("I")
                grouped[product] = grouped.get(product, 0) + sp.Mul(*scalars)
        return sp.Add(*(sp.factor(weight) * product for product, weight in grouped.items()))

    matrix, offset = (
        sp.Matrix(len(moved), len(v), [block(row, vector) for row in moved for vector in v]) for v in (state, inputs)
    )
    return state, matrix, offset, inputs


def derive_blocks(dynamics: Dynamics, values: Values | None) -> Document:
    state, matrix, offset, inputs = block_matrices(dynamics, values)
    F, g, w = (_symbol(name) for name in "Fgw")
    constant = g * (inputs[0] if len(inputs) == 1 else _symbol("b")) if inputs else sp.S.Zero
    sizes = ", ".join(f"{size:,}" for size in cast(ArrayGame, dynamics.game).sizes.values())
    blocks: list[Block] = [
        Heading("Update matrix"),
        Paragraph(
            [
                "The players ",
                *listed(list(map(sp.Symbol, dynamics.game.players))),
                f" have dimensions {sizes}, and the state ",
                w,
                " stacks ",
                *listed(state),
                ".",
            ]
        ),
        Equations([Equation(at_time("w", 1), F * _symbol(at_time("w", 0).name) + constant)]),
        Equations([Equation(F, matrix)]),
    ]
    if inputs:
        blocks += [Equations([Equation(g, offset)])]
    if not isinstance(dynamics.game, QuadraticGame):
        blocks.append(
            Paragraph(
                "This holds to first order in the offset from the equilibrium, where H is the Jacobian of the "
                "gradients."
            )
        )
    return Document("Training dynamics", blocks)
