"""What the audit says of one equation or claim."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

from triadyn_reports.documents.blocks import Block, Prose, Table


def typeset(text: str) -> str:
    """With a true minus sign on negative numbers."""
    return re.sub(r"(?<![\w)])-(?=[0-9])", "−", text)


def median_and_range(values: Sequence[float], digits: int = 2) -> str:
    return f"{median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


class Judgement(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    DEPENDS = "depends on the start"
    SOMETIMES = "holds in some runs"
    REPRODUCED = "reproduced"
    PARTLY_REPRODUCED = "reproduced in some runs"
    NOT_REPRODUCED = "not reproduced"

    @staticmethod
    def of(trials: bool | Iterable[bool] | None) -> "Judgement":
        """From one result, or from one for each starting point."""
        results = [bool(trial) for trial in trials] if isinstance(trials, Iterable) else [bool(trials)]
        return Judgement.HOLDS if all(results) else Judgement.DEPENDS if any(results) else Judgement.FAILS

    @staticmethod
    def of_runs(trials: Iterable[bool]) -> "Judgement":
        """From one result for each seed or task."""
        found = Judgement.of(trials)
        return Judgement.SOMETIMES if found is Judgement.DEPENDS else found

    @staticmethod
    def of_a_reconstruction(trials: Iterable[bool]) -> "Judgement":
        """Runs with settings of our own can bear a claim out, but cannot refute it."""
        words = {Judgement.HOLDS: Judgement.REPRODUCED, Judgement.FAILS: Judgement.NOT_REPRODUCED}
        return words.get(Judgement.of(trials), Judgement.PARTLY_REPRODUCED)


@dataclass(frozen=True)
class Finding:
    subject: str
    judgement: Judgement
    evidence: Prose
    correction: Sequence[Block] = ()
    """What was printed, beside what was derived."""


def findings_table(subject: str, findings: Iterable[Finding]) -> Table:
    return Table(
        [subject, "Finding", "Evidence"],
        [
            [f.subject, str(f.judgement), typeset(f.evidence) if isinstance(f.evidence, str) else f.evidence]
            for f in findings
        ],
    )
