"""Splits typed or pasted mathematics into tokens that remember where they stood."""

import re
import unicodedata
from typing import NamedTuple

from triadyn_symbolic import limits
from triadyn_symbolic.errors import InputError, LimitError

_GREEK = "Α-Ωα-ωϑϕϵµ"
_DIGIT = "0-9₀-₉"
_SUBSCRIPTS = rf"(?:_\{{[A-Za-z0-9{_GREEK}]+\}}|_[A-Za-z0-9]+|_[{_GREEK}][{_DIGIT}]*|_)*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<name>(?:[A-Za-z][A-Za-z{_DIGIT}]*|[{_GREEK}][{_DIGIT}]*){_SUBSCRIPTS})"
    r"|(?P<superscript>⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
    r"|(?P<fraction>[½⅓⅔¼¾])"
    r"|(?P<sign>\*\*|<=|>=|==|!=|[-+*/^()\[\]{},;<>=|&√−–·⋅×∗÷≤≥≠])"
    r"|(?P<space>[\s\u200b\ufeff]+)"
)
_SIGNS = {"**": "^", "==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "÷": "/", "−": "-", "–": "-"} | dict.fromkeys(
    "·⋅×∗", "*"
)


class Token(NamedTuple):
    kind: str  # "number", "fraction", "name", "end", or the sign itself
    text: str
    place: int


def error_at(source: str, place: int, problem: str) -> InputError:
    start = max(0, place - 40)
    excerpt = re.sub(r"\s", " ", source[start : place + 40])
    return InputError(f"{problem}\n    {excerpt}\n    {' ' * (place - start)}^")


def tokenize(source: str) -> list[Token]:
    if len(source) > limits.TEXT_LENGTH:
        raise LimitError(f"The text has {len(source):,} characters; the limit is {limits.TEXT_LENGTH:,}. Shorten it.")
    tokens, place = [], 0
    while place < len(source):
        match = _TOKEN.match(source, place)
        if match is None:
            raise error_at(source, place, f"Cannot read {source[place]!r}. Write plain mathematics, such as 2*x^2.")
        text, plain = match[0], unicodedata.normalize("NFKC", match[0]).replace("−", "-")
        if match.lastgroup == "superscript":
            tokens += [Token("^", "^", place), Token("number", plain, place)]
        elif match.lastgroup == "sign":
            tokens.append(Token(_SIGNS.get(text, text), text, place))
        elif match.lastgroup != "space":
            tokens.append(Token(str(match.lastgroup), plain.replace("⁄", "/"), place))
        place = match.end()
    return [*tokens, Token("end", "", len(source))]
