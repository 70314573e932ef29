"""Every public function and class says what it takes, and has an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import triadyn as td

PUBLIC = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in (("", td), ("games.", td.games), ("gans.", td.gans))
    for name in module.__all__
    if name != "games"
}


def is_slow(name):
    return name.startswith("gans.") or name in ("audit", "DivergenceError", "Trainer")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * is_slow(name)) for name in PUBLIC])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        PUBLIC[name].__doc__, {"td": td, "np": np, "Path": Path}, name, None, 0
    )
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.IGNORE_EXCEPTION_DETAIL)
    failed, attempted = runner.run(example, out=report.append)
    assert attempted and not failed, "".join(report)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isfunction(value)])
def test_each_argument_is_described_and_none_is_untyped(name):
    signature, text = inspect.signature(PUBLIC[name]), inspect.getdoc(PUBLIC[name])
    assert re.findall(r"^    (\w+): ", text.partition("Returns:")[0], re.MULTILINE) == list(signature.parameters)
    assert ("Returns:" in text) == (signature.return_annotation is not None)
    assert "typing.Any" not in map(
        str, [signature.return_annotation, *(p.annotation for p in signature.parameters.values())]
    )
