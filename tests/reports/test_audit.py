import re
from pathlib import Path

import pytest

COMMITTED = Path(__file__).parents[2] / "reports" / "paper"


def findings(markdown):
    return dict(re.findall(r"^\| (.+?) \| (holds|fails|depends on the start) \|", markdown, re.MULTILINE))


@pytest.mark.slow
def test_the_committed_findings_are_current(cli):
    assert cli("paper", "-o", "paper")[0] == 0
    fresh, committed = (Path(folder, "README.md").read_text() for folder in ("paper", COMMITTED))
    assert findings(fresh) == findings(committed)
    equations = {
        int(re.match(r"Eq\. (\d+)", subject)[1]): found
        for subject, found in findings(fresh).items()
        if subject.startswith("Eq.")
    }
    assert equations == {number: "fails" if number in (7, 10, 12, 14) else "holds" for number in (2, 3, *range(6, 16))}
    assert "1,519 stable triads" in fresh and "the small-step condition is the same as" in fresh
    assert all((COMMITTED / path.name).exists() for path in Path("paper").glob("*.png"))
    assert Path("paper/index.html").read_text().count("data:image/png") == 8
    rows = re.findall(r"^\| [a-z-]+ \| ([\d.]+)\\?% \| ([\d.]+)\\?% \|", fresh, re.MULTILINE)
    assert len(rows) == 3 and all(float(agrees) >= 99 and float(error) < 1 for agrees, error in rows)
