"""The parts of a derivation that noise and schedules add."""

from collections.abc import Iterator, Sequence

import sympy as sp

from triadyn_reports.documents.blocks import Block, Equation, Equations, Heading, Paragraph, Prose, listed
from triadyn_reports.documents.document import Document
from triadyn_symbolic.model.distributions import Continuous, Distribution, Finite
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System

_MOST_LISTED = 12


def shown_names(system: System) -> Binding:
    """For the quantities that the user did not name: k_2 is a second sample of k, and eta_t a schedule."""

    def shown(name: str) -> str:
        stem, _, index = name.lstrip("_").partition(".")
        if sp.Symbol(name) not in system.drivers.schedule:
            return f"{stem}_{index.replace('.', '_').replace('round', 'r')}"
        is_alone = sum(s.name.lstrip("_").partition(".")[0] == stem for s in system.drivers.schedule) == 1
        return f"{stem}_t" if is_alone else f"{stem}_t_{index}"

    private = (s for s in (*system.drivers.symbols, *system.noise.symbols) if s.name.startswith("_"))
    return {symbol: sp.Symbol(shown(symbol.name)) for symbol in private}


def is_gate(symbol: sp.Symbol) -> bool:
    return str(symbol).startswith(("_moves.", "_order."))


def driver_blocks(system: System, binding: Binding) -> Iterator[Block]:
    names = shown_names(system)
    parts = [part.given(binding) for part in system.drivers.noise.parts if not is_gate(part.symbols[0])]
    schedule = {symbol: values for symbol, values in system.drivers.schedule.items() if not is_gate(symbol)}
    if parts or schedule:
        yield Heading("Noise and schedules" if parts and schedule else "Noise" if parts else "Schedules")
    if parts:
        yield Paragraph("These are drawn afresh in each round, independently of each other.")
    for part in parts:
        yield Paragraph([*listed([names.get(symbol, symbol) for symbol in part.symbols]), *_law(part), "."])
    for symbol, values in schedule.items():
        turns = listed([value.xreplace(binding) for value in values])
        yield Paragraph([names.get(symbol, symbol), " takes these values in turn: ", *turns, "."])


def _law(part: Distribution) -> Prose:
    if isinstance(part, Continuous):
        return [f" is {part.law}, with mean " if part.law else " has mean ", part.mean, " and variance ", part.variance]
    assert isinstance(part, Finite)
    if part.count > _MOST_LISTED:
        return [f": one of {part.count:,} outcomes"]
    outcomes = listed([sp.Tuple(*row) if len(row) > 1 else row[0] for row in part.values])
    chances = [" with equal probabilities"] if len(set(part.probabilities)) == 1 else []
    return [": one of ", *outcomes, *(chances or [" with the probabilities ", *listed(part.probabilities)])]


def covariance_document(covariance: sp.Matrix, variables: Sequence[str] = ()) -> Document:
    holds = ", wherever it is stable in mean square" if covariance.free_symbols else ""
    of = ["(", *listed(list(map(sp.Symbol, variables))), ")"] if variables else ["the variables"]
    return Document(
        "Stationary covariance",
        [
            Paragraph(["The covariance of ", *of, f" tends to this{holds}."]),
            Equations([Equation(sp.Symbol("Sigma"), covariance[0] if len(covariance) == 1 else covariance)]),
        ],
    )
