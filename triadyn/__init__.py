"""Training dynamics of multi-player games: exact stability, fast maps and simulation.

Names load on first use, so that `import triadyn` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from triadyn._names import *  # noqa: F403

_HOMES = {
    "triadyn_symbolic.errors": "InputError EquilibriumError UndefinedError LimitError",
    "triadyn_symbolic.model.game": "Game",
    "triadyn_symbolic.model.dynamics": "Dynamics",
    "triadyn_symbolic.model.recurrence": "Recurrence",
    "triadyn_symbolic.methods.base": "Method PerPlayer",
    "triadyn_symbolic.methods.momentum": "GradientDescent HeavyBall Nesterov ComplexMomentum Optimistic",
    "triadyn_symbolic.methods.corrections": "Correction Extragradient SGA Consensus CGD LookAhead LOLA LookaheadMinmax",
    "triadyn_symbolic.methods.implicit": "ProximalPoint BestResponse",
    "triadyn_symbolic.methods.adaptive": "RMSProp Adam FrozenPreconditionerAdam",
    "triadyn_symbolic.analysis.equilibrium": "equilibria",
    "triadyn_symbolic.analysis.polynomial": "update_matrix characteristic_polynomial transverse_polynomial",
    "triadyn_symbolic.analysis.stability": "stability Stability Verdict Nash",
    "triadyn_symbolic.closed_form.criterion": "Boundary",
    "triadyn_symbolic.closed_form.conditions": "conditions Conditions",
    "triadyn_symbolic.closed_form.stable_set": "stable_set",
    "triadyn_symbolic.closed_form.verify": "verify Verification",
    "triadyn_numeric.storage": "save load",
    "triadyn_numeric.tuning.tune": "tune Tuning",
    "triadyn_numeric.tuning.compare": "compare Comparison",
    "triadyn_reports.documents.derivation": "derive",
    "triadyn_reports.documents.results": "report",
    "triadyn_reports.figures.plot": "plot",
    "triadyn_reports.audit.report": "audit",
    "triadyn.study": "load_study Study",
    "triadyn_numeric.grid": "span",
    "triadyn_numeric.maps.radius_map": "radius_map",
    "triadyn_numeric.functions": "matrix_function coefficient_function",
    "triadyn_numeric.runs.check": "check Check",
    "triadyn_numeric.runs.simulate": "simulate",
    "triadyn_numeric.runs.sweep": "sweep",
    "triadyn_numeric.runs.outcome": "Outcome",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted([*_HOME_OF, "games"])


def __getattr__(name: str) -> Any:
    if name == "games":
        return import_module("triadyn.games")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'triadyn' has no attribute '{name}'", name=name)
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
