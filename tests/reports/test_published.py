import re
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "reports" / "published"


@pytest.mark.slow
def test_every_published_result_is_reproduced_and_listed():
    def calls(table):
        return re.findall(r"`(td\..*?)`", table)

    fresh = runpy.run_path(str(FOLDER / "table.py"))["table"]()
    assert len(set(calls(fresh))) >= 100
    assert calls(fresh) == calls((FOLDER / "README.md").read_text(encoding="utf-8"))
