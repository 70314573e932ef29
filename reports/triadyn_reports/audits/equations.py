"""Equations 2 to 15 against what triadyn derives. Matrices are small, with a symbol in every entry."""

from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement

import sympy as sp

from triadyn_numeric.analyses.stability import stability, update_matrix
from triadyn_reports.audits import printed
from triadyn_reports.audits.finding import Finding, Judgement
from triadyn_reports.documents.blocks import Equation, Equations, Paragraph, Table, listed
from triadyn_symbolic.analysis.linearise import linearise
from triadyn_symbolic.analysis.polynomial import transverse_polynomial
from triadyn_symbolic.closed_form.verification import Verification
from triadyn_symbolic.closed_form.verify import verify
from triadyn_symbolic.fixed_points.problem import rest_jacobian
from triadyn_symbolic.listing import equilibria
from triadyn_symbolic.model import games
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import Game

PLAYERS = ("theta", "phi", "psi")
_SIZES = (2, 3, 1)
_SHAPES = "with symbolic matrices and d, p, q = 2, 3, 1"


def _symbolic(name: str, rows: int, columns: int = 1) -> sp.Matrix:
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{name}{i}{j}"))


_NOW = _THETA, _PHI, _PSI = tuple(map(_symbolic, PLAYERS, _SIZES))
_A = _symbolic("A", 2, 3)
_B = _symbolic("B", 2, 1)
_C = _symbolic("c", 2)
_SMALL_B = _symbolic("b", 1)


def _dynamics(payoff: sp.Matrix, order: str = "alternating") -> Dynamics:
    variables = {player: list(vector) for player, vector in zip(PLAYERS, _NOW)}
    return Dynamics(Game(dict.fromkeys(PLAYERS, payoff[0]), ["theta"], variables), order=order)


def _next_state(dynamics: Dynamics) -> sp.Matrix:
    known: dict[sp.Symbol, sp.Expr] = {}
    for symbol, expression in dynamics.step_map.assignments:
        known[symbol] = expression.xreplace(known)
    return sp.Matrix(dynamics.step_map.outputs).xreplace(known)


def _before(dynamics: Dynamics) -> printed.Vectors:
    earlier = {slot.variable: slot.symbol for slot in dynamics.step_map.slots if slot.lag}
    return _THETA.xreplace(earlier), _PHI.xreplace(earlier), _PSI.xreplace(earlier)


def _equal(first: Iterable[sp.Expr], second: Iterable[sp.Expr]) -> bool:
    return all(sp.expand(a - b) == 0 for a, b in zip(first, second, strict=True))


def _flat(vectors: Iterable[sp.Matrix]) -> list[sp.Expr]:
    return [entry for vector in vectors for entry in vector]


def _generic_game(uses: dict[str, str]) -> Game:
    """Each loss is the general quadratic in the players that it may use."""
    pairs = {player: combinations_with_replacement(used, 2) for player, used in uses.items()}
    return Game({player: " + ".join(f"k{player}{a}{b}*{a}*{b}" for a, b in some) for player, some in pairs.items()})


def _background() -> Iterator[Finding]:
    game = _generic_game(dict.fromkeys("xyz", "xyz"))
    dynamics = Dynamics(game, "gradient-descent", "simultaneous")
    variables = list(game.all_variables)
    field = sp.Matrix([loss.diff(own) for loss, own in zip(game.losses.values(), variables)])
    yield Finding(
        "Eq. 2, the gradient field",
        Judgement.of(_equal(_next_state(dynamics), sp.Matrix(variables) - printed.ETA * field)),
        "Simultaneous gradient descent on a general quadratic game steps along exactly this field.",
    )
    yield Finding(
        "Eq. 3, its Jacobian",
        Judgement.of(
            _equal(printed.equation_3(list(game.losses.values()), variables), sp.Matrix(rest_jacobian(dynamics)).T)
        ),
        "It is the transpose of the usual Jacobian of Eq. 2, so it has the same eigenvalues.",
    )


def _field(number: int, dynamics: Dynamics, claimed: printed.Vectors, first_entry: sp.Expr) -> Finding:
    is_right = _equal(_flat(claimed), dynamics.rest_equations)
    differs_in_sign = _equal(_flat([-claimed[0], *claimed[1:]]), dynamics.rest_equations)
    evidence = (
        "It is the gradient of the objective. As the field of Eq. 2 it needs a minus on the entry of θ, who maximises. "
        "The update rule that follows has the right sign."
    )
    rows = [
        Equation(sp.Symbol("v_theta"), first_entry, note="printed"),
        Equation(sp.Symbol("v_theta"), -first_entry, note="derived"),
    ]
    return Finding(
        f"Eq. {number}, the gradient field",
        Judgement.of(is_right),
        evidence if differs_in_sign else f"Compared entry by entry, {_SHAPES}.",
        [Paragraph("For scalar players:"), Equations(rows)] if differs_in_sign else (),
    )


def _comparison(result: Verification) -> Table:
    return Table(["", "printed", "derived"], [[m.place, [m.claimed], [m.derived]] for m in result.mismatches])


def _example(result: Verification) -> list[object]:
    return listed([sp.Eq(sp.Symbol(name), value) for name, value in (result.counterexample or {}).items()])


def _dual_bilinear() -> Iterator[Finding]:
    dynamics = _dynamics(_THETA.T * (_C + _A * _PHI + _B * _PSI))
    scalar = Dynamics(games.dual_bilinear())
    one = sp.eye(1)
    drifting = Dynamics(games.dual_bilinear(0, 0, 1))
    yield Finding(
        "Eq. 6, the dual bilinear game",
        Judgement.of(rest_jacobian(scalar)[1][2] == rest_jacobian(scalar)[2][1] == 0),
        f"φ and ψ do not interact. With A = B = 1 the equilibria form a set of dimension "
        f"{linearise(scalar).neutral}. They "
        f"exist only if c is in the range of [A B]: with A = B = 0 and c = 1 there are {len(equilibria(drifting))}.",
    )
    yield _field(
        7,
        dynamics,
        printed.equation_7(_A, _B, _C, _NOW),
        sp.Symbol("c") + sp.Symbol("A") * sp.Symbol("phi") + sp.Symbol("B") * sp.Symbol("psi"),
    )
    moved = _next_state(dynamics)
    state = sp.Matrix(dynamics.step_map.state)
    claimed = _flat(printed.equation_8(_A, _B, _C, _NOW, _before(dynamics)))
    other_order = _next_state(_dynamics(_THETA.T * (_C + _A * _PHI + _B * _PSI), "maximizer-first"))
    yield Finding(
        "Eq. 8, the update rule",
        Judgement.of(_equal(claimed, moved[: len(claimed)])),
        f"Compared with alternating heavy ball, {_SHAPES}. "
        f"Maximizer-first play is {'the same' if _equal(moved, other_order) else 'different'} in this game.",
    )
    homogeneous = _dynamics(_THETA.T * (_A * _PHI + _B * _PSI)).at({})
    offset = (moved - update_matrix(homogeneous) * state).expand()
    yield Finding(
        "Eq. 9, its matrix form",
        Judgement.of(not offset.has(*state) and offset.subs(dict.fromkeys(_C, 0)).is_zero_matrix),
        f"One round is a matrix times this state, plus a term in c alone, {_SHAPES}.",
    )
    general = verify(homogeneous, matrix=printed.equation_10(_A, _B))
    small = verify(scalar, matrix=printed.equation_10(one, one))
    yield Finding(
        "Eq. 10, the update matrix",
        Judgement.of(general.holds),
        f"The sign is wrong in {' and '.join(m.place.replace('entry', 'block') for m in small.mismatches)}; the other "
        "blocks agree.",
        [
            _comparison(small),
            Paragraph("With A = B = 1 the matrix is"),
            Equations([Equation(sp.Symbol("F"), update_matrix(scalar))]),
        ],
    )
    yield Finding(
        "Eq. 11, the constant term",
        Judgement.of(_equal(offset, printed.equation_11(_A, _B) * _C)),
        f"Compared entry by entry, {_SHAPES}.",
    )
    result = verify(scalar, polynomial=printed.equation_12())
    inherited = _equal([printed.equation_10(one, one).charpoly(printed.ROOT).as_expr()], [printed.equation_12()])
    hidden = verify(scalar, {"beta_phi": 0, "beta_psi": 0}, polynomial=printed.equation_12())
    corrected = Equation(sp.Function("p")(printed.ROOT), (printed.ROOT - 1) * transverse_polynomial(scalar))
    yield Finding(
        "Eq. 12, the characteristic polynomial",
        Judgement.of(result.holds),
        [
            f"{len(result.mismatches)} coefficients are wrong, for example at ",
            *_example(result),
            f". It is {'exactly' if inherited else 'not'} the polynomial of the printed Eq. 10, and it is "
            f"{'right' if hidden else 'also wrong'} when φ and ψ have no momentum.",
        ],
        [_comparison(result), Paragraph("The corrected polynomial is"), Equations([corrected])],
    )


def _trilinear() -> Iterator[Finding]:
    payoff = _THETA.T * _A * _PHI * _SMALL_B.T * _PSI
    scalar = Dynamics(games.trilinear())
    dynamics = _dynamics(payoff)
    axes = equilibria(scalar)
    kinds = {stability(scalar.at(axis), {"eta": 0.02, "beta": 0, "r": 1}).nash for axis in axes}
    origin = stability(scalar.at({}), {"eta": 0.02, "beta": 0})
    yield Finding(
        "Eq. 13, the trilinear game",
        Judgement.of(
            all(entry != 0 for i, row in enumerate(rest_jacobian(scalar)) for j, entry in enumerate(row) if i != j)
        ),
        f"Every player interacts with both others. The equilibria are the {len(axes)} axes, and their points are "
        f"{' or '.join(map(str, kinds))} Nash equilibria, so the paper's Nash equilibrium is to be read as the origin. "
        f"The linearisation there is {origin.verdict}.",
    )
    yield _field(14, dynamics, printed.equation_14(_A, _SMALL_B, _NOW), sp.prod(sp.symbols("A phi b psi")))
    claimed = _flat(printed.equation_15(_A, _SMALL_B, _NOW, _before(dynamics)))
    is_same = _equal(claimed, _next_state(_dynamics(payoff, "maximizer-first"))[: len(claimed)])
    yield Finding(
        "Eq. 15, the update rule",
        Judgement.of(_equal(claimed, _next_state(dynamics)[: len(claimed)])),
        f"Compared with alternating heavy ball, {_SHAPES}. Maximizer-first play is "
        f"{'the same' if is_same else 'different'} in this game.",
    )


def equation_findings() -> list[Finding]:
    return [*_background(), *_dual_bilinear(), *_trilinear()]
