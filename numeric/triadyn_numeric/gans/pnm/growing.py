"""The GANG whose generators are flows. Besides its best response, the generator grows a team by likelihood."""

from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from triadyn_numeric.gans.data import Data, drawn
from triadyn_numeric.gans.estimates import mean_difference
from triadyn_numeric.gans.networks import in_chunks
from triadyn_numeric.gans.pnm.flows import ABSENT, Flow
from triadyn_numeric.gans.pnm.game import Gang
from triadyn_numeric.gans.pnm.mixtures import Strategy, mixed_points
from triadyn_numeric.gans.pnm.strategies import Strategies
from triadyn_numeric.nash.memory import Challenge, Mixture, NashMemory

_BATCH = 384
_FEWEST_STEPS = 150
_JUDGING_EVERY = 6
_JUDGING = 8000
_PADDED_SIZES = (8, 24, 64, 256)
_RATES = (0.002, 0.03)
_GROWING = 0.7
_CANDIDATES = 16
_ROWS_EACH = 200
_LEAST_MERIT = -5
_PRICE = 0.01
_STANDARD_ERRORS = 2


class GrowingGang(Gang):
    """Some training points are kept apart. They judge every strategy, so that none gains by learning rows by heart."""

    def __init__(self, data: Data, strategies: Strategies, seed: int) -> None:
        super().__init__(data, strategies, seed)
        self.flow = Flow(strategies.dimensions)
        self.spacing = float(np.median(KDTree(self.training).query(self.training[:1000], [2])[0]))
        self._likelihoods = WeakKeyDictionary[Strategy, np.ndarray]()

    def _split(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = random.permutation(self.data.points[~self.data.is_held_out])
        judging, self.rows = np.split(rows, [min(_JUDGING, len(rows) // _JUDGING_EVERY)])
        parts = self.rows, judging, self.data.points[self.data.is_held_out]
        training, judging, held_out = (self.data.dequantised(part, random) for part in parts)
        return training, judging, held_out

    def _first_generator(self, random: np.random.Generator) -> np.ndarray:
        return self.flow.around(self.training)

    def _team(self, generator: Strategy) -> np.ndarray:
        return generator.weights.reshape(-1, self.flow.parameters)

    def _padded(self, team: np.ndarray) -> np.ndarray:
        """To one of a few sizes, since JAX compiles each."""
        size = next(size for size in _PADDED_SIZES if size >= len(team))
        padded = np.resize(team, (size, team.shape[1]))
        padded[len(team) :, 0] = ABSENT
        return padded

    def _likelihood(self, generator: Strategy, points: np.ndarray) -> np.ndarray:
        return in_chunks(partial(self.flow.likelihood, self._padded(self._team(generator))), points)

    def _judged(self, generator: Strategy) -> np.ndarray:
        if generator not in self._likelihoods:
            self._likelihoods[generator] = self._likelihood(generator, self.judging)
        return self._likelihoods[generator]

    def _merit(self, generator: Strategy) -> float:
        """Its likelihood, which settles the choice among generators that no classifier tells apart."""
        return max(float(self._judged(generator).mean(dtype=float)) / self.flow.dimensions, _LEAST_MERIT)

    def _earned(self, scores: np.ndarray) -> float:
        """A classifier that is not flat must beat the noise of the sample, or generators would chase that noise."""
        price = _PRICE * (np.ptp(scores) > 0) + _STANDARD_ERRORS * scores.std() / np.sqrt(len(scores))
        return float(scores.mean(dtype=float) - price)

    def challenge(self, memory: NashMemory) -> Challenge:
        challenge = super().challenge(memory)
        random = np.random.default_rng([self.seed, len(memory.gains), 1])
        best = max(memory.minimizer.strategies, key=lambda generator: self._judged(generator).mean())
        grown = self._improved(best, challenge.maximizer[0], random)
        if grown is None:
            return challenge
        # The ratio of the two likelihoods is a classifier too, and sees detail that the trained one cannot.
        fakes = mixed_points(self.strategies, memory.minimizer, len(self.held_out), random)
        seen = mean_difference(
            *(self._likelihood(grown, x) > self._likelihood(best, x) for x in (self.held_out, fakes))
        )
        return challenge._replace(minimizer=[*challenge.minimizer, grown], gain=max(challenge.gain, seen.value))

    def _improved(self, best: Strategy, classifier: Strategy, random: np.random.Generator) -> Strategy | None:
        """The team refitted, mostly with new members. Those must earn their place by a standard error."""
        team = self._team(best)
        team = team[np.exp(team[:, 0]) * len(self.rows) > self.flow.dimensions / 2]
        room = min(self.settings.team_size - len(team), max(3, len(team) // 2), 1 + len(self.rows) // _ROWS_EACH)
        added = int(random.integers(1, room + 1)) if room > 0 and random.random() < _GROWING else 0
        rate = _RATES[1] if added else np.exp(random.uniform(*np.log(_RATES)))
        grown = self._fitted(np.vstack([team, *self._members(classifier, added, len(team), random)]), rate, random)
        better = self._judged(grown) - self._judged(best)
        return grown if better.mean() > bool(added) * better.std() / np.sqrt(len(better)) else None

    def _generator_response(self, classifiers: Mixture, random: np.random.Generator) -> Strategy:
        """As wide as the data around the most real-looking point. A narrower one could copy a row."""
        centre = self._best_probe(classifiers, random)
        neighbours = self._neighbours(centre, 0)
        return Strategy(self.flow.around(neighbours - neighbours.mean(axis=0) + centre))

    def _neighbours(self, centre: np.ndarray, share: float) -> np.ndarray:
        count = min(self.landmarks.n, max(3 * self.flow.dimensions + 5, int(share * self.landmarks.n)))
        return np.asarray(self.landmarks.data[self.landmarks.query(centre, count)[1]])

    def _members(self, classifier: Strategy, count: int, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """Each has the shape of the data around a point that looks too real."""
        centres = self._most_real(classifier, count, _CANDIDATES, random)
        shares = np.exp(random.uniform(np.log(0.15), 0, count)) / (size + count)
        return [self.flow.around(self._neighbours(centre, share), share / 2) for centre, share in zip(centres, shares)]

    def _fitted(self, team: np.ndarray, rate: float, random: np.random.Generator) -> Strategy:
        count = len(self.rows)
        steps = min(self.settings.fitting_steps, max(_FEWEST_STEPS, count))
        rows = drawn(self.rows, random, steps * min(_BATCH, count))
        batches = self.data.dequantised(rows, random).reshape(steps, -1, self.flow.dimensions)
        fitted = np.array(self.flow.fitted(self._padded(team), batches, np.float32(rate), count, self.spacing))
        fitted = fitted[: len(team)]
        fitted[:, 0] -= np.logaddexp.reduce(fitted[:, 0])
        return Strategy(fitted.ravel())
