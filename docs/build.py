"""`gallery` redraws the gallery's pictures. `site` builds the manual, with a reference made from the docstrings."""

import inspect
import os
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from latex2mathml.converter import convert

import triadyn as td

ROOT = Path(__file__).resolve().parents[1]
_SECTION = re.compile(r"^(Args|Attributes|Returns):\n((?:    .*\n?)+)", re.MULTILINE)


def gallery():
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/gallery.md").read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    os.chdir(ROOT / "docs/gallery")
    exec("\n".join(blocks), {})
    momenta = dict.fromkeys(["beta_theta", "beta_phi"], td.span(-1, 1, 201))
    region = td.radius_map(td.Dynamics(td.games.dual_bilinear()), {"eta": 0.02, **momenta, "beta_psi": 0})
    td.plot(region).savefig(ROOT / "docs/region.png", dpi=150)


def _section(match):
    body = textwrap.dedent(match[2])
    return f"**{match[1]}**\n\n" + (body if match[1] == "Returns" else re.sub(r"^(\w+):", r"- `\1`:", body, flags=re.M))


def _entry(name, value):
    prose, prompt, example = (inspect.getdoc(value) or "").partition(">>> ")
    call = ""
    if inspect.isfunction(value) or "Args:" in prose:
        bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
        call = (
            f"```text\n{textwrap.fill(f'td.{name}{inspect.Signature(bare)}', 100, subsequent_indent='    ')}\n```\n\n"
        )
    return f"## {name}\n\n{call}{_SECTION.sub(_section, prose)}\n```pycon\n{prompt}{example}\n```\n"


def reference():
    named = {
        f"{prefix}{name}": getattr(module, name)
        for prefix, module in (("", td), ("games.", td.games), ("gans.", td.gans))
        for name in sorted(module.__all__, key=str.lower)
        if name != "games"
    }
    named["Game.from_functions"] = td.Game.from_functions
    return "\n".join(["# Every function and class\n", *(_entry(name, value) for name, value in named.items())])


def _with_mathml(text):
    text = re.sub(
        r"\$\$(.+?)\$\$", lambda m: convert(m[1].replace("{aligned}", "{align*}"), display="block"), text, flags=re.S
    )
    return re.sub(r"(?<!\\)\$(.+?)\$", lambda m: convert(m[1]), text)


def site():
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder)
        for name in ("docs", "examples", "reports/paper", "reports/published"):
            shutil.copytree(ROOT / name, pages / name, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
        for name in ("README.md", "CHANGELOG.md"):
            shutil.copy(ROOT / name, pages)
        for page in pages.glob("reports/paper/*.md"):
            page.write_text(_with_mathml(page.read_text("utf-8")), "utf-8")
        (pages / "docs/api.md").write_text(reference(), "utf-8")
        build(load_config(str(ROOT / "mkdocs.yml"), docs_dir=folder))


if __name__ == "__main__":
    {"gallery": gallery, "site": site}[sys.argv[1]]()
