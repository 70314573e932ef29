"""The built-in methods by name, as study files and the command line give them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields

from triadyn_core.errors import InputError, shorten, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.methods import adaptive, corrections, implicit, momentum, strategies
from triadyn_core.methods.base import Method

_CATALOGUE: tuple[type[Method], ...] = (
    momentum.GradientDescent,
    momentum.HeavyBall,
    momentum.Nesterov,
    momentum.ComplexMomentum,
    momentum.Optimistic,
    corrections.Extragradient,
    implicit.ProximalPoint,
    corrections.SGA,
    corrections.Consensus,
    corrections.CGD,
    corrections.LookAhead,
    corrections.LOLA,
    corrections.LookaheadMinmax,
    implicit.BestResponse,
    momentum.ProportionalGradient,
    strategies.MultiplicativeWeights,
    strategies.Replicator,
    strategies.LogitResponse,
    strategies.ExperienceWeightedAttraction,
    adaptive.RMSProp,
    adaptive.Adam,
    adaptive.ExtraAdam,
    adaptive.OptimisticAdam,
    adaptive.FrozenPreconditionerAdam,
)
_SHORT_NAMES = {
    **dict.fromkeys(("gd", "sgd", "gda"), "gradient-descent"),
    **dict.fromkeys(("mwu", "hedge"), "multiplicative-weights"),
    "logit": "logit-response",
    "ewa": "experience-weighted-attraction",
}


def class_name(method: type[Method]) -> str:
    """`heavy-ball` for HeavyBall."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", method.__name__).lower()


METHODS = {class_name(method): method for method in _CATALOGUE}


def all_methods(for_strategies: bool) -> list[str]:
    """Those that suit a kind of game and keep its equilibria, or rest near them."""
    others = (momentum.ProportionalGradient, strategies.LogitResponse, strategies.ExperienceWeightedAttraction)
    return [name for name, m in METHODS.items() if m not in others and (for_strategies or not m.on_simplex)]


def method_name(method: Method) -> str:
    """Such as `extragradient+heavy-ball`. Plain gradient descent under a correction goes without saying."""
    outer, *inner = (class_name(type(layer)) for layer in method.layers())
    return "+".join([outer, *(name for name in inner if name != "gradient-descent")])


def method_description(method: Method, written: Callable[[object], object] = str) -> JsonObject:
    """What `read_method` turns back into this method."""
    values = method.hyperparameters().items()
    return {"name": class_name(type(method))} | {
        k: method_description(v, written) if k == "base" else written(v) for k, v in values
    }


def read_method(given: object) -> Method:
    """From a name, names joined by `+` with the corrections first, or a table with a `name` and hyperparameters."""
    if isinstance(given, Method):
        return given
    table = dict(given) if isinstance(given, Mapping) else {"name": given}
    if not isinstance(names := table.pop("name", None), str):
        raise InputError(
            f'Cannot read the method {shorten(given)}. Give its name, or a table with name = "heavy-ball".'
        )
    name, _, inner = (part.strip() for part in names.partition("+"))
    name = _SHORT_NAMES.get(name.lower(), name)
    matches = [m for key, m in METHODS.items() if key.replace("-", "") == re.sub(r"[-_ ]", "", name.lower())]
    if not matches:
        raise unknown("method", name, METHODS)
    (method,) = matches
    known = [field.name for field in fields(method)]  # type: ignore[arg-type]
    if inner:
        if "base" not in known:
            raise InputError(
                f"{name} cannot wrap another method. Put the correction first, as in extragradient+heavy-ball."
            )
        table["base"] = {"name": inner} | {key: table.pop(key) for key in list(table) if key not in known}
    return method(**{key: read_method(value) if key == "base" else value for key, value in table.items()})
