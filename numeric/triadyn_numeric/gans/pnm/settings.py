"""The resources of the two responses, and when to stop."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from triadyn_core.errors import InputError, unknown
from triadyn_core.json_types import JsonObject
from triadyn_numeric.support.arguments import real, whole


def _setting(default: object, *allowed: object) -> Any:
    """`allowed` is the choices, or the least and the most."""
    return field(default=default, metadata={"allowed": allowed})


@dataclass(frozen=True)
class Settings:
    """The manual's page on Parallel Nash Memory explains each."""

    measure: str = _setting("identity", "identity", "log")
    classifier: str = _setting("bumps", "bumps", "tanh")
    classifier_width: int = _setting(128, 1, 1024)
    classifier_steps: int = _setting(200, 2, 10_000)
    classifier_rate: float = _setting(0.06, 0, 10)
    sharpness: float = _setting(4.0, 0.01, 100)
    uniform_weight: float = _setting(0.02, 0, 100)
    generator: str = _setting("flow", "flow", "tanh")
    team_size: int = _setting(64, 1, 256)
    fitting_steps: int = _setting(400, 2, 10_000)
    generator_start: str = _setting("blob", "blob", "placed", "random")
    generator_steps: int = _setting(20, 1, 10_000)
    generator_rate: float = _setting(0.04, 0, 10)
    side_by_side: int = _setting(0, 0, 256)
    refinements: int = _setting(0, 0, 256)
    width_bonus: float = _setting(0.003, 0, 1)
    most_idle: int = _setting(10, 0, 10**6)
    tolerance: float = _setting(0.01, 0, 2)
    patience: int = _setting(10, 1, 10**6)


_PAPER = Settings(
    measure="log",
    classifier="tanh",
    classifier_width=16,
    classifier_steps=1000,
    classifier_rate=0.005,
    sharpness=1.0,
    uniform_weight=1.0,
    generator="tanh",
    generator_start="random",
    generator_steps=200,
    generator_rate=0.005,
    width_bonus=0.0,
    most_idle=10**6,
    tolerance=0.0,
    patience=1,
)
_MENDED = replace(
    _PAPER,
    measure="identity",
    classifier_rate=0.01,
    sharpness=4.0,
    uniform_weight=0.02,
    generator_start="placed",
    patience=10,
)
_OF_TANH = ("generator_start", "generator_steps", "generator_rate", "side_by_side", "refinements")
PRESETS = {
    "default": Settings(),
    "blobs": Settings(generator="tanh", side_by_side=12, refinements=20, tolerance=0.02, patience=5),
    "paper": _PAPER,
    "mended": _MENDED,
    "slow-generator": replace(_MENDED, generator_rate=_MENDED.generator_rate / 5),
    "side-by-side": replace(_MENDED, side_by_side=1),
}


def read_settings(preset: str, changes: JsonObject) -> Settings:
    if preset not in PRESETS:
        raise unknown("preset", str(preset), PRESETS)
    known = {setting.name: setting for setting in fields(Settings)}
    checked = {}
    for name, value in changes.items():
        if name not in known:
            raise unknown("setting", name, known)
        allowed = known[name].metadata["allowed"]
        if known[name].type is str and value not in allowed:
            raise unknown(name, str(value), allowed)
        check: Any = {int: whole, float: real}.get(known[name].type)  # type: ignore[arg-type]
        checked[name] = check(value, name, *allowed) if check else value
    is_for_tanh = bool(checked.keys() & _OF_TANH) or checked.get("generator") == "tanh"
    chosen = replace(PRESETS["blobs" if preset == "default" and is_for_tanh else preset], **checked)
    if chosen.generator == "flow" and (is_for_tanh or chosen.side_by_side + chosen.refinements):
        raise InputError(f"Flows do not take {', '.join(_OF_TANH)}. Leave those out, and use the default preset.")
    return chosen
