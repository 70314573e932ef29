"""Samples against data, split so that no attacker is scored on what it learnt from or was chosen by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.gans.attackers import Classifier, neighbour_attacker, tree_attacker
from triadyn_numeric.gans.copying import copied_share
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.estimates import Estimate, mean_difference
from triadyn_numeric.support.workers import Progress, results

MOST_TESTED = 12_000
_MOST_POINTS = 48_000
SAMPLES_ATTACKED = 4 * _MOST_POINTS + 2 * MOST_TESTED
Try = tuple[str, Callable[..., Classifier], tuple[Any, ...]]
"""The name under which it competes, what makes it, and its settings."""
NEIGHBOURS: list[Try] = [("nearest neighbours", neighbour_attacker, (count,)) for count in (5, 25, 125)]
TREES: Try = ("boosted trees", tree_attacker, ())


class _Split(NamedTuple):
    learning: Floats
    choosing: Floats
    tested: Floats


@dataclass(frozen=True)
class Contest:
    real: _Split
    fake: _Split
    copied: Estimate

    @staticmethod
    def of(
        data: Data, samples: Floats, random: np.random.Generator, has_seen_all: bool = False, most: int = _MOST_POINTS
    ) -> "Contest":
        """A model of ours has not seen the held-out points, but one from elsewhere may have."""
        # A column that is constant in the data keeps its scale, so that samples which stray in it show.
        points, samples = (
            (own - data.centre) / np.where(data.scale > 0, data.scale, 1) for own in (data.points, samples)
        )
        samples = np.clip(random.permutation(samples), -1e6, 1e6)
        training = random.permutation(points[~data.is_held_out])
        choosing, learning = np.split(training[:most], [min(most, len(training)) // 6])
        real = _Split(learning, choosing, random.permutation(points[data.is_held_out])[:MOST_TESTED])
        ends = np.cumsum([min(MOST_TESTED, len(samples) // parts) for parts in (4, 8)])
        fake = _Split(*np.split(samples, ends)[::-1])
        return Contest(real, fake, copied_share(points if has_seen_all else training, samples))

    def won(self, tries: Sequence[Try], seed: int, progress: Progress | None = None) -> dict[str, Estimate]:
        """By the best try of each name."""
        real, fake = self.real, self.fake

        def attempt(number: int) -> tuple[float, Classifier]:
            _, make, settings = tries[number]
            classifier = make(real.learning, fake.learning, np.random.default_rng([seed, 2, number]), *settings)
            is_alone = sum(name == tries[number][0] for name, *_ in tries) == 1
            return 0 if is_alone else mean_difference(
                *map(classifier, (real.choosing, fake.choosing))
            ).value, classifier

        best: dict[str, tuple[float, Classifier]] = {}
        for number, found in enumerate(results(attempt, [(number,) for number in range(len(tries))], None)):
            best[tries[number][0]] = max(best.get(tries[number][0], found), found, key=lambda pair: pair[0])
            if progress:
                progress(number + 1, len(tries))
        return {name: mean_difference(judge(real.tested), judge(fake.tested)) for name, (_, judge) in best.items()}
