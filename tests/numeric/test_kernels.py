import os
import subprocess
import sys
from dataclasses import dataclass

import mpmath
import numpy as np
import pytest

from triadyn_numeric.lanes.engine import Engine


@dataclass(frozen=True)
class Apply:
    name: str
    width: int = 8

    def __call__(self, lanes, memories):
        def block(carry):
            lanes.store(memories[2], carry[0], getattr(lanes, self.name)(lanes.load(memories[1], carry[0])))
            return [carry[0] + self.width], carry[0] + self.width < lanes.uniform(memories[0], 0)

        lanes.loop(block, [lanes.lane])


def compiled(name, values):
    result = np.empty(len(values))
    Engine.NUMBA.run(Apply(name), 8, [np.array([len(values)], float), np.array(values, float), result])
    return result


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sinh", "cosh", "sin", "cos", "atan"])
def test_elementary_functions_stay_within_the_bound_that_verdicts_rely_on(name):
    generator = np.random.default_rng(0)
    values = generator.uniform(-7, 7, 1600) * 10.0 ** generator.choice([-12, -3, -1, 0, 0, 1, 2], 1600)
    values = np.concatenate([np.exp(values), [1e308] * 8]) if name == "log" else values
    with mpmath.workdps(40):
        for value, found in zip(values, compiled(name, values)):
            exact = getattr(mpmath, name)(mpmath.mpf(value))
            assert abs(found - exact) <= 2.0**-53 * (8 * abs(exact) + (2 * abs(value) if name in ("sin", "cos") else 0))


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sinh", "cosh", "sin", "sign"])
def test_elementary_functions_at_the_edges(name):
    values = [0, np.inf, -np.inf, np.nan, 800, -800, -1, 1]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(name, values), getattr(np, name)(values), rtol=1e-14)


def test_a_kernel_restores_the_handling_of_subnormals():
    compiled("exp", np.zeros(8))
    assert float.fromhex("0x1p-1022") / 4 > 0


PROGRAM = """
import triadyn as td
print(td.sweep(td.Recurrence("x[t+1] = a*x[t]"), {"a": 2}, start=[1], steps=200).x.item() == 2.0**200)
"""


@pytest.mark.slow
def test_a_shared_damaged_or_unwritable_cache_still_gives_right_answers(tmp_path):
    def start(cache):
        environment = os.environ | {"TRIADYN_CACHE": str(cache)}
        return subprocess.Popen([sys.executable, "-c", PROGRAM], env=environment, stdout=subprocess.PIPE, text=True)

    assert [process.communicate()[0] for process in [start(tmp_path), start(tmp_path)]] == ["True\n"] * 2
    entries = {entry: entry.read_bytes() for entry in (tmp_path / "kernels").iterdir()}
    assert len(entries) == 2  # One kernel runs, and one looks for the period.
    for entry, whole in entries.items():
        entry.write_bytes(whole[:200] + bytes(len(whole) - 200))
    assert [process.communicate()[0] for process in [start(tmp_path), start(entry / "below-a-file")]] == ["True\n"] * 2
    assert {entry: entry.read_bytes() for entry in entries} == entries
