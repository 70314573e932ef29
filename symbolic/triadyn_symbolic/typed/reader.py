"""The one reader of typed mathematics. It builds SymPy objects from tokens, so no text ever runs as code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, TypeVar

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.errors import InputError, LimitError, shorten, unknown
from triadyn_symbolic.typed.building import FUNCTIONS, adopt, call, checked, power, real_twins
from triadyn_symbolic.typed.names import canonical
from triadyn_symbolic.typed.tokens import Token, error_at, tokenize

T = TypeVar("T")
Indexer = Callable[[str, sp.Expr], sp.Expr]

RESERVED = frozenset({*FUNCTIONS, "pi", "and", "or"})
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "=": sp.Eq, "!=": sp.Ne}
_TOO_SLOW = "The expression takes too long to build. Use fewer nested functions and lower powers."
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


def read(value: object) -> sp.Expr:
    """An exact expression from text, a number or SymPy. A float is the decimal that it prints as."""
    if isinstance(value, sp.Expr):
        return adopt(value)
    if isinstance(value, str):
        return _Parser(value).whole(_Parser.expression)
    if isinstance(value, Fraction):
        return checked(sp.Rational(value.numerator, value.denominator))
    if isinstance(value, Integral) and not isinstance(value, bool):
        return checked(sp.Integer(int(value)))
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return _decimal(str(value))
    if getattr(value, "shape", None) == ():  # One cell of an array or a dataset.
        return read(value.item())  # type: ignore[attr-defined]
    raise InputError(f"Expected a number or an expression, not {shorten(repr(value))}.")


def read_number(value: object, what: str) -> sp.Expr:
    number = read(value)
    if number.free_symbols:
        raise InputError(f"{what} must be a number, not '{shorten(number)}'.")
    return number


def read_equation(text: str, indexer: Indexer) -> tuple[sp.Expr, sp.Expr]:
    """Both sides of `left = right`, where `indexer` gives the meaning of `name[index]`."""
    return _Parser(text, indexer).whole(_Parser.equation)


def read_condition(value: object) -> sp.Basic:
    """Inequalities, chained or not, joined by commas, `and` and `or`."""
    if isinstance(value, str):
        return _Parser(value).whole(_Parser.condition)
    if isinstance(value, list | tuple):
        return sp.And(*map(read_condition, value))
    if isinstance(value, sp.And | sp.Or):
        return value.func(*map(read_condition, value.args))
    if isinstance(value, sp.Rel):
        return value.func(adopt(value.lhs), adopt(value.rhs))
    if value is sp.true or value is sp.false or isinstance(value, bool):
        return sp.true if value else sp.false
    raise InputError(f"Expected a condition such as 'eta > 0', not {shorten(repr(value))}.")


def read_matrix(value: Any) -> sp.Matrix:
    """From a SymPy matrix, rows of entries, or text such as `[[1, eta], [-eta, 1]]` or `[1, eta; -eta, 1]`."""
    if isinstance(value, str):
        rows = _Parser(value).whole(_Parser.matrix)
    else:
        rows = value.tolist() if hasattr(value, "tolist") else value
    is_table = isinstance(rows, list | tuple) and all(isinstance(row, list | tuple) for row in rows)
    if not is_table or len({len(row) for row in rows}) != 1:
        raise InputError("A matrix needs rows of equal length, as in [[1, eta], [-eta, 1]].")
    return sp.Matrix([[read(entry) for entry in row] for row in rows])


def _decimal(text: str) -> sp.Rational:
    try:
        number = Decimal(text)
    except InvalidOperation:  # An exponent too long even for Decimal.
        number = Decimal(f"1e{limits.DIGITS + 1}")
    if not number.is_finite():
        raise InputError(f"{text} is not a finite number. Give a finite one.")
    if abs(number.adjusted()) > limits.DIGITS or len(number.as_tuple().digits) > limits.DIGITS:
        raise LimitError(f"{shorten(text, 30)} has more than {limits.DIGITS} digits. Rescale the problem.")
    return sp.Rational(*number.as_integer_ratio())


class _Parser:
    """Recursive descent, one method for each level of precedence."""

    def __init__(self, source: str, indexer: Indexer | None = None) -> None:
        self.source, self.indexer = source, indexer
        self.tokens = tokenize(source)
        self.position = self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *kinds: str) -> Token | None:
        token = self.next
        if (token.text if token.text in ("and", "or") else token.kind) not in kinds:
            return None
        self.position += 1
        return token

    def fail(self, problem: str, token: Token | None = None) -> InputError:
        return error_at(self.source, (token or self.next).place, problem)

    def expect(self, kind: str) -> None:
        if not self.take(kind):
            raise self.fail(f"Expected '{kind}' here.")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise LimitError(f"The expression is nested more than {limits.NESTING} deep. Flatten it.")
        yield
        self.depth -= 1

    def whole(self, rule: Callable[["_Parser"], T]) -> T:
        # SymPy can take very long over nested functions and powers. Plain arithmetic is spared the watch.
        is_plain = not any(token.kind in ("^", "√") or token.text in FUNCTIONS for token in self.tokens)
        with nullcontext() if is_plain else limits.deadline(_TOO_SLOW, limits.ALGEBRA_SECONDS / 2):
            result = rule(self)
        if self.next.kind != "end":
            hint = "Write decimals with a point." if self.next.kind == "," else "Is an operator or a bracket missing?"
            raise self.fail(f"Did not expect '{self.next.text}'. {hint}")
        return result

    def equation(self) -> tuple[sp.Expr, sp.Expr]:
        left = self.expression()
        self.expect("=")
        return left, self.expression()

    def matrix(self) -> list[list[sp.Expr]]:
        self.expect("[")
        is_nested, rows = self.next.kind == "[", list[list[sp.Expr]]()
        while not rows or self.take("," if is_nested else ";"):
            if is_nested:
                self.expect("[")
            rows.append(self.entries())
            if is_nested:
                self.expect("]")
        self.expect("]")
        return rows

    def entries(self) -> list[sp.Expr]:
        entries = [self.expression()]
        while self.take(","):
            entries.append(self.expression())
        return entries

    def condition(self) -> sp.Basic:
        alternatives = [[self.chain()]]
        while joint := self.take(",", ";", "&", "and", "or"):
            if joint.text == "or":
                alternatives.append([])
            alternatives[-1].append(self.chain())
        return sp.Or(*(sp.And(*parts) for parts in alternatives))

    def chain(self) -> sp.Basic:
        left, links = self.expression(), []
        while sign := self.take(*_RELATIONS):
            right = self.expression()
            links.append(_RELATIONS[sign.kind](left, right))
            left = right
        if not links:
            raise self.fail("Expected a comparison here, such as '> 0'.")
        return sp.And(*links)

    def expression(self) -> sp.Expr:
        return checked(self.sum())

    def sum(self) -> sp.Expr:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign.kind == "+" else -self.product())
        return sp.Add(*terms)

    def product(self) -> sp.Expr:
        factors, divided = [self.signed()], False
        while True:
            if sign := self.take("*", "/"):
                divided = sign.kind == "/"
                factors.append(1 / self.signed() if divided else self.signed())
            elif self.next.kind in ("name", "(", "√", "frac") and self.next.text not in ("and", "or"):
                if divided:
                    raise self.fail("This could be above or below the fraction bar. Add brackets or a '*'.")
                factors.append(self.raised())
            else:
                return sp.Mul(*factors)

    def signed(self) -> sp.Expr:
        with self.nested():
            if sign := self.take("+", "-"):
                return self.signed() if sign.kind == "+" else -self.signed()
            return self.raised()

    def raised(self) -> sp.Expr:
        token, base = self.next, self.atom()
        if not self.take("^"):
            return base
        exponent = self.signed()
        if token.text in ("e", "E") and exponent.free_symbols:
            raise self.fail(
                f"This could be the exponential or a power of a parameter. Write exp(…), or ({token.text})^….", token
            )
        return checked(power(checked(base), exponent))

    def atom(self) -> sp.Expr:
        if token := self.take("number"):
            return _decimal(token.text)
        if token := self.take("fraction"):
            return sp.Rational(*map(int, token.text.split("/")))
        if token := self.take("name"):
            return self.named(token)
        if self.take("√"):
            if self.next.kind == "[":
                raise self.fail("Write another root as a power, such as x^(1/3).")
            with self.nested():
                return power(self.atom(), sp.S.Half)
        if self.take("frac"):
            return self.braced() / self.braced()
        if token := self.take(*_BRACKETS, "|"):
            inside = self.sum()
            self.expect(_BRACKETS.get(token.kind, "|"))
            return _applied(lambda u: call(sp.Abs, u), [inside]) if token.kind == "|" else inside
        raise self.fail("Expected a number, a name or a bracket here.")

    def braced(self) -> sp.Expr:
        self.expect("{")
        with self.nested():
            inside = self.sum()
        self.expect("}")
        return inside

    def named(self, token: Token) -> sp.Expr:
        name = canonical(token.text)
        if name in FUNCTIONS:
            if not self.take("("):
                raise self.fail(f"'{name}' is a function. Put its argument in brackets, or choose another name.", token)
            arguments = self.entries()
            self.expect(")")
            several = name.lower() in ("max", "min")
            if (len(arguments) > 1) != several or len(arguments) > 8:
                raise self.fail(f"'{name}' takes {'two to eight arguments' if several else 'one argument'}.", token)
            return _applied(FUNCTIONS[name], arguments)
        if name == "pi":
            return sp.pi
        if self.next.kind == "(" and self.next.place == token.end:
            problem = unknown("function", name, sorted({function.lower() for function in FUNCTIONS}))
            raise self.fail(f"{problem} For a product, write {token.text}*(…).", token)
        if self.take("["):
            if self.indexer is None:
                raise self.fail(f"Only update equations take an index. Write a name such as {name}1.", token)
            index = self.sum()
            self.expect("]")
            return self.indexer(name, index)
        return sp.Symbol(name)


def _applied(function: Callable[..., sp.Expr], arguments: list[sp.Expr]) -> sp.Expr:
    # Applied to real symbols, so that abs(exp(x)) does not turn into exp(re(x)).
    twins = real_twins(sp.Tuple(*arguments))
    result = function(*(argument.xreplace(twins) for argument in arguments))
    return result.xreplace({twin: symbol for symbol, twin in twins.items()})
