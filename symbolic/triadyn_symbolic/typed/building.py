"""Builds SymPy expressions from known parts only, refusing those that would explode when evaluated."""

from collections.abc import Callable, Mapping
from math import comb, prod

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.errors import InputError, LimitError, shorten
from triadyn_symbolic.typed.names import canonical

_BITS = int(limits.DIGITS * 3.33)
_LARGEST_ANGLE = 1e30
_SMOOTH = (sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.atan)
KINKED = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Heaviside)


def _size(constant: sp.Expr) -> float:
    value = constant.evalf(5)
    return float(abs(value)) if value.is_finite else 0.0


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if not base.is_number:
        too_large = exponent.is_number and _size(exponent) > limits.EXPONENT
    else:
        bits = max((max(abs(n.p), n.q).bit_length() for n in base.atoms(sp.Rational)), default=2)
        constant = exponent.as_coeff_Add()[0] if exponent.free_symbols else exponent
        longest = max(abs(constant.p), constant.q) if constant.is_Rational else 0
        too_large = _size(constant) * bits > 2 * _BITS or longest * bits > 50 * _BITS
    if too_large:
        raise LimitError(
            f"The exponent {shorten(exponent, 30)} is too large or has too many digits. Exponents may reach "
            f"{limits.EXPONENT}, and numbers {limits.DIGITS} digits; write a fraction such as 1/3 for a root."
        )
    return sp.Pow(base, exponent)


def call(function: sp.FunctionClass, *arguments: sp.Expr) -> sp.Expr:
    if function in (sp.exp, sp.sinh, sp.cosh):
        for term in sp.Add.make_args(arguments[0]):
            # SymPy turns exp(n*log(u)) into u**n at once.
            factors = (product.as_coeff_Mul()[0] for product in term.atoms(sp.Mul))
            is_power = term.has(sp.log) and any(abs(factor) > limits.EXPONENT for factor in factors)
            if is_power or (term.is_number and _size(term) > 2.3 * limits.DIGITS):
                raise LimitError(f"{function.__name__}({shorten(arguments[0], 40)}) is too large. Rescale it.")
    if function in (sp.sin, sp.cos, sp.tan) and arguments[0].is_number and _size(arguments[0]) > _LARGEST_ANGLE:
        raise LimitError(f"The angle {shorten(arguments[0], 40)} is too large. Reduce it by whole turns.")
    try:
        return function(*arguments)
    except ValueError:  # Max and Min cannot compare numbers that are not real.
        return sp.nan


def _direct(function: sp.FunctionClass) -> Callable[..., sp.Expr]:
    return lambda *arguments: call(function, *arguments)


FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{function.__name__: _direct(function) for function in _SMOOTH},
    "ln": _direct(sp.log),
    "arctan": _direct(sp.atan),
    "sqrt": lambda u: power(u, sp.S.Half),
    "sigmoid": lambda u: 1 / (1 + call(sp.exp, -u)),
    "softplus": lambda u: sp.log(1 + call(sp.exp, u)),
    "relu": lambda u: call(sp.Max, u, sp.S.Zero),
    "sign": _direct(sp.sign),
    **{name: _direct(getattr(sp, name.title())) for name in ("abs", "Abs", "max", "Max", "min", "Min")},
}


def substitute(expression: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Like `xreplace`, but a huge power is refused rather than worked out."""
    if expression in values:
        return values[expression]
    if not expression.args or isinstance(expression, sp.CRootOf):
        return expression
    parts = [substitute(part, values) for part in expression.args]
    if all(new is old for new, old in zip(parts, expression.args)):
        return expression
    if expression.is_Pow:
        return power(*parts)
    return (
        call(expression.func, *parts)
        if expression.is_Function or isinstance(expression, KINKED)
        else expression.func(*parts)
    )


def real_twins(expression: sp.Basic) -> dict[sp.Symbol, sp.Symbol]:
    """Stand-ins for where realness matters. Public symbols are plain, so that `.subs({"eta": …})` finds them."""
    return {symbol: sp.Dummy(symbol.name, real=True) for symbol in expression.free_symbols}


def adopt(expression: sp.Basic) -> sp.Expr:
    """A user's SymPy expression with plain symbols, exact decimals, and nothing that cannot be analysed."""
    replacements = {}
    nodes = sp.preorder_traversal(expression)
    for node in nodes:
        if node.is_Symbol:
            replacements[node] = sp.Symbol(canonical(node))
        elif node.is_Float:
            replacements[node] = sp.Rational(repr(float(node)) if node._prec <= 53 else str(node))
        elif isinstance(node, sp.CRootOf):
            nodes.skip()
        elif not (node.is_number and node.is_Atom) and not isinstance(
            node, (sp.Add, sp.Mul, sp.Pow, *_SMOOTH, *KINKED)
        ):
            raise InputError(
                f"'{shorten(node)}' is not supported. Use arithmetic and these functions: {', '.join(FUNCTIONS)}."
            )
    return checked(substitute(expression, replacements))


def checked(expression: sp.Expr) -> sp.Expr:
    """`expression`, once it is known to be finite, real and of a size that can be expanded."""
    _degree_and_terms(expression)
    if any(max(abs(n.p), n.q).bit_length() > _BITS for n in expression.atoms(sp.Rational)):
        raise LimitError(f"A number has more than {limits.DIGITS} digits. Rescale the problem.")
    if expression.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
        raise InputError("The expression divides by zero or is otherwise not finite. Correct it.")
    roots = (part for part in expression.atoms(sp.Pow) if part.is_number and not part.exp.is_integer)
    if expression.has(sp.I) or any(part.base.is_negative for part in roots):
        raise InputError(f"'{shorten(expression)}' is not real. Use real numbers only.")
    return expression


def _degree_and_terms(expression: sp.Expr) -> tuple[int, int]:
    """Upper bounds for the expanded form, in which a function counts as one more variable."""
    if not expression.args or isinstance(expression, sp.CRootOf):
        return int(not expression.is_Rational), 1
    degrees, counts = zip(*map(_degree_and_terms, expression.args))
    if expression.is_Add:
        degree, terms = max(degrees), sum(counts)
    elif expression.is_Mul:
        degree, terms = sum(degrees), prod(counts)
    elif expression.is_Pow and expression.exp.is_Rational:
        times = max(1, int(abs(expression.exp)))
        degree = max(1, degrees[0] * times)
        terms = comb(counts[0] + times - 1, times) if degree <= limits.DEGREE else 1
    else:
        degree, terms = 1, 1
    if terms > limits.EXPANDED_TERMS and degree <= limits.DEGREE:
        terms = min(terms, comb(degree + len(expression.atoms(sp.Symbol, sp.Function)), degree))
    if degree > limits.DEGREE or terms > limits.EXPANDED_TERMS:
        raise LimitError(
            f"The expression is too large: multiplied out, it may have degree {limits.DEGREE} and "
            f"{limits.EXPANDED_TERMS:,} terms at most. Lower its powers."
        )
    return degree, terms
