"""Expressions as a paper would print them, in LaTeX and in plain text."""

import re
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from triadyn_core.display import Line
from triadyn_core.names import GREEK
from triadyn_symbolic.expressions.enclosed import Enclosed

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_STORED_DIGITS = 40
TRANSPOSED = "ᵀ"
_RELATIONS = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "="}


def at_time(name: str, offset: int) -> sp.Symbol:
    """A symbol that prints as the variable at step t + offset."""
    return sp.Symbol(f"{name}@t{offset:+}" if offset else f"{name}@t")


def _latex_word(word: str, font: str) -> str:
    if word in GREEK and word != "omicron":
        return f"\\{word}"
    return word if len(word) == 1 or word.isdigit() else f"\\{font}{{{word}}}"


def latex_name(name: str) -> str:
    """`\\beta_{\\theta}` for beta_theta, and `x_{1}` for x1."""
    if name.endswith(TRANSPOSED):
        return rf"{latex_name(name.removesuffix(TRANSPOSED))}^{{\top}}"
    name, _, time = name.partition("@")
    if owned := re.fullmatch(r"([A-Za-z]+)_([A-Za-z]+)([0-9]+)", name):  # L_q1 is that of player q1.
        result = f"{_latex_word(owned[1], 'mathit')}_{{{_latex_word(owned[2], 'mathrm')}_{{{owned[3]}}}}}"
        return f"{result}^{{({time})}}" if time else result
    base, *subscripts = re.findall(r"[A-Za-z]+|[0-9]+", name)
    result = _latex_word(base, "mathit")
    if subscripts:
        result += f"_{{{','.join(_latex_word(word, 'mathrm') for word in subscripts)}}}"
    return f"{result}^{{({time})}}" if time else result


def text_name(name: str) -> str:
    name, _, time = name.partition("@")
    spelled = re.sub(r"[A-Za-z]+", lambda word: GREEK.get(word[0], word[0]), name)
    return f"{spelled}[{time}]" if time else spelled


def _degree(term: sp.Expr, root: sp.Symbol) -> int:
    if term.is_Add or term.is_Mul:
        return (max if term.is_Add else sum)(_degree(part, root) for part in term.args)
    if term.is_Pow and term.exp.is_Integer:
        return _degree(term.base, root) * int(term.exp)
    return int(term == root)


def _ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """Highest power of λ first; in an update, the variable first; and no leading minus where that can be helped."""
    terms = total.as_ordered_terms()
    root = sp.Symbol("lambda")
    if total.has(root):
        return sorted(terms, key=lambda term: -_degree(term, root))
    if any("@" in symbol.name for symbol in total.free_symbols):
        terms.sort(key=lambda term: (not term.is_Symbol, "@t-" in str(term)))
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


class _Latex(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expression: sp.Expr, order: object = None) -> list[sp.Expr]:
        return _ordered_terms(expression)

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return latex_name(symbol.name)

    def _print_Mul(self, product: sp.Expr) -> str:
        """A name of several letters would run into its neighbours."""
        has_words = any(r"\mathit" in latex_name(symbol.name) for symbol in product.atoms(sp.Symbol))
        spaced = _Latex({"mat_str": "array", "mat_delim": "[", "mul_symbol": r" \, "}) if has_words else self
        return str(LatexPrinter._print_Mul(spaced, product))

    def _print_Cases(self, cases: sp.Expr, exp: str | None = None) -> str:
        test, then, otherwise = map(self._print, cases.args)
        rows = rf"\begin{{cases}} {then} & \text{{if }} {test} > 0 \\ {otherwise} & \text{{otherwise}} \end{{cases}}"
        return rf"\left({rows}\right)" + (f"^{{{exp}}}" if exp else "")

    def _print_frac(self, part: sp.Expr, exp: str | None = None) -> str:
        return rf"\left(\left({self._print(part.args[0])}\right) \bmod 1\right)" + (f"^{{{exp}}}" if exp else "")


class _Source(StrPrinter):  # type: ignore[misc]
    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # E is an ordinary name here.

    def _print_Cases(self, cases: sp.Expr) -> str:
        test, then, otherwise = map(self._print, cases.args)
        return f"({then} if {test} > 0 else {otherwise})"

    def _print_ComplexRootOf(self, root: sp.CRootOf) -> str:
        return f"CRootOf({self._print(root.poly.as_expr(sp.Symbol('x')))}, {root.index})"

    def _print_frac(self, part: sp.Expr) -> str:
        return f"mod({self._print(part.args[0])}, 1)"

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        printed = str(super()._print_Pow(power, rational))
        return re.sub(r"^([eE])\*\*", r"(\1)**", printed) if power.exp.free_symbols else printed


class _Text(_Source):
    def _as_ordered_terms(self, expression: sp.Expr, order: object = None) -> list[sp.Expr]:
        return _ordered_terms(expression)

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return text_name(symbol.name)

    def _print_Derivative(self, rate: sp.Derivative) -> str:
        return f"d{self._print(rate.expr)}/d{self._print(rate.variables[0])}"

    def _print_And(self, both: sp.And) -> str:
        return " and ".join(f"({self._print(p)})" if isinstance(p, sp.Or) else self._print(p) for p in both.args)

    def _print_Or(self, either: sp.Or) -> str:
        return " or ".join(f"({self._print(p)})" if isinstance(p, sp.And) else self._print(p) for p in either.args)

    def _print_Relational(self, relation: sp.Rel) -> str:
        sign = _RELATIONS.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"


def latex(expression: object) -> str:
    return str(_Latex({"mat_str": "array", "mat_delim": "["}).doprint(expression))


def source(expression: object) -> str:
    """Plain ASCII that reads back as the same expression, or to 40 digits where a number has no formula."""
    return _remembered_source(expression) if isinstance(expression, sp.Expr) else str(_Source().doprint(expression))


@lru_cache(maxsize=256, typed=True)
def _remembered_source(expression: sp.Expr) -> str:
    digits = {number: sp.Symbol(f"({number.evalf(_STORED_DIGITS)})") for number in expression.atoms(Enclosed)}
    return str(_Source().doprint(expression.xreplace(digits)))


def condition_source(condition: sp.Basic) -> str:
    """Like `source`, for inequalities and what joins them."""
    if condition.is_Relational:
        return f"{source(condition.lhs)} {condition.rel_op} {source(condition.rhs)}"
    parts = (f"({condition_source(p)})" if isinstance(p, sp.And) else condition_source(p) for p in condition.args)
    return (" or " if isinstance(condition, sp.Or) else ", ").join(parts)


def text(expression: object) -> str:
    """Greek letters and raised powers. What comes out can be typed back in."""
    plain = re.sub(
        r"\*\*([0-9]+)(?![0-9.])", lambda power: power[1].translate(_SUPERSCRIPTS), _Text().doprint(expression)
    )
    return plain.replace("**", "^").replace("*", "·").replace("-", "−")


class _Typeset(NamedTuple):
    expression: sp.Basic

    def text(self) -> str:
        return text(self.expression)

    def latex(self) -> str:
        return latex(self.expression)


def line(*parts: str | sp.Basic) -> Line:
    """Words and formulas, for a result to show."""
    return [part if isinstance(part, str) else _Typeset(part) for part in parts]
