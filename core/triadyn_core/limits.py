"""Limits on input, each well above what a paper needs, and a deadline for open-ended algebra."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from triadyn_core.errors import LimitError

TEXT_LENGTH = 20_000
NESTING = 50
EXPONENT = 100
FRACTIONAL_EXPONENT = 1_000
DEGREE = 200
DIGITS = 1_000
EXPANDED_TERMS = 100_000
VARIABLES = 32
DEFINITIONS = 200
STATE = 128
MOVES = 200
PERIOD = 1_000
OUTCOMES = 5_040
POLYNOMIAL_TERMS = 500_000
ALGEBRA_SECONDS = 10.0


class _Expiry(BaseException):
    """Not an Exception, which SymPy would swallow in places."""


@contextmanager
def deadline(message: str, seconds: float = ALGEBRA_SECONDS) -> Iterator[None]:
    """Raise LimitError(message) if the block runs too long. Unlike a signal, this works in any thread."""
    thread = ctypes.c_ulong(threading.get_ident())
    finished = threading.Event()
    interrupting = threading.Lock()
    expiry = type("Expiry", (_Expiry,), {})  # Its own class, so that nested deadlines stay apart.

    def watch() -> None:
        if not finished.wait(seconds):
            with interrupting:
                if not finished.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(expiry))

    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            yield
        finally:
            with interrupting:
                finished.set()
    except _Expiry as error:
        if type(error) is expiry:
            raise LimitError(message) from None
        raise
