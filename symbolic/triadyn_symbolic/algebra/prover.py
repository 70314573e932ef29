"""Proofs and counterexamples in real arithmetic, by Z3's complete procedure for polynomial inequalities."""

import time
from collections.abc import Iterable
from functools import reduce
from typing import Any

import sympy as sp

from triadyn_symbolic.algebra.constants import accurate, from_rational

_RELATIONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "=", "!=": "distinct"}
_CONNECTIVES = {sp.And: "and", sp.Or: "or", sp.Not: "not", sp.Add: "+", sp.Mul: "*"}


class Prover:
    """Answers under `assumption`, within a total time. A function such as exp(a) counts as one more unknown, so a
    proof always stands, but an example must be confirmed."""

    def __init__(self, assumption: sp.Basic, seconds: float, each: float) -> None:
        import z3  # Loaded on first use, to keep `derive` quick.

        self.assumption, self.each = assumption, each
        self._end = time.monotonic() + seconds
        self._context = z3.Context()
        self._terms: dict[sp.Basic, str] = {}
        self._unknowns: dict[sp.Expr, str] = {}
        self._facts: list[str] = []

    def refutes(self, claims: Iterable[sp.Basic]) -> bool:
        """True only if the claims are proved never to hold together."""
        return self.solve(claims)[0] is False

    def solve(self, claims: Iterable[sp.Basic]) -> tuple[bool | None, dict[sp.Symbol, sp.Expr]]:
        """Whether the claims can hold together, None if time ran out, and values for which they seem to."""
        import z3

        seconds = min(self.each, self._end - time.monotonic())
        if seconds <= 0:
            return None, {}
        asserted = [self._term(claim) for claim in (self.assumption, *claims)]
        solver = z3.SolverFor("QF_NRA", ctx=self._context)
        solver.set(timeout=max(1, int(1000 * seconds)))
        declared = "".join(f"(declare-const {name} Real)" for name in self._unknowns.values())
        solver.from_string(declared + "".join(f"(assert {term})" for term in (*self._facts, *asserted)))
        answer = solver.check()
        if answer != z3.sat:
            return (False if answer == z3.unsat else None), {}
        model = solver.model()
        symbols = {symbol: z3.Real(name, self._context) for symbol, name in self._unknowns.items() if symbol.is_Symbol}
        return True, {symbol: _number(model.eval(value, model_completion=True)) for symbol, value in symbols.items()}

    def _term(self, node: sp.Basic) -> str:
        if node not in self._terms:
            self._terms[node] = self._translate(node)
        return self._terms[node]

    def _translate(self, node: sp.Basic) -> str:
        if node is sp.true or node is sp.false:
            return str(node).lower()
        if node.is_Rational:
            size = f"(/ {abs(node.p)}.0 {node.q}.0)"
            return f"(- {size})" if node.p < 0 else size
        if operator := _RELATIONS[node.rel_op] if node.is_Relational else _CONNECTIVES.get(node.func):
            return f"({operator} {' '.join(map(self._term, node.args))})"
        if node.is_Pow and node.exp.is_Rational and (node.exp.is_Integer or node.exp.p != 1):
            root = self._term(node.base if node.exp.is_Integer else sp.Pow(node.base, sp.Rational(1, node.exp.q)))
            if abs(node.exp.p) <= 400:
                product = f"(* 1.0 {' '.join([root] * abs(node.exp.p))})"
                return product if node.exp.p > 0 else f"(/ 1.0 {product})"
        if isinstance(node, sp.Abs | sp.sign):
            inner = self._term(node.args[0])
            size = inner if isinstance(node, sp.Abs) else "1.0"
            return f"(ite (> {inner} 0.0) {size} (ite (< {inner} 0.0) (- {size}) 0.0))"
        if isinstance(node, sp.Max | sp.Min):
            order = ">" if isinstance(node, sp.Max) else "<"
            return reduce(lambda a, b: f"(ite ({order} {a} {b}) {a} {b})", map(self._term, node.args))
        return self._unknown(node)

    def _unknown(self, node: sp.Expr) -> str:
        name = self._unknowns[node] = f"v{len(self._unknowns)}"
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 16:
            base = self._term(node.base)
            self._facts.append(
                f"(=> (>= {base} 0.0) (and (>= {name} 0.0) (= {base} (* {' '.join([name] * node.exp.q)}))))"
            )
        elif node.is_number:
            enclosure = accurate(node, 60)
            middle, radius = (from_rational(part.fmpq()) for part in (enclosure.mid(), enclosure.rad()))
            self._facts.append(f"(<= {self._term(middle - radius)} {name} {self._term(middle + radius)})")
        elif isinstance(node, sp.exp | sp.cosh):
            self._facts.append(f"(> {name} 0.0)")
        elif isinstance(node, sp.sin | sp.cos | sp.tanh):
            self._facts.append(f"(<= (- 1.0) {name} 1.0)")
        return name


def _number(value: Any) -> sp.Expr:
    if hasattr(value, "poly"):
        polynomial = sp.Poly([int(str(coefficient)) for coefficient in reversed(value.poly())], sp.Dummy())
        return polynomial.sqf_part().real_roots()[value.index() - 1]
    return sp.Rational(value.numerator_as_long(), value.denominator_as_long())
