"""A GANG as a zero-sum game. The classifier maximises E_real φ(C) − E_fake φ(C), less the generator's bonus."""

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree
from scipy.special import ndtri

from triadyn_core.arrays import Floats
from triadyn_numeric.gans.data import Data, drawn
from triadyn_numeric.gans.estimates import mean_difference
from triadyn_numeric.gans.networks import in_chunks
from triadyn_numeric.gans.pnm.mixtures import Strategy, mixed_points, mixed_score
from triadyn_numeric.gans.pnm.responses import Examples, train_classifier, train_generator, train_side_by_side
from triadyn_numeric.gans.pnm.strategies import Strategies, log_width
from triadyn_numeric.nash.memory import Challenge, Mixture, NashMemory, opening, total_gain

_BATCH = 256
_UNIFORM_BATCH = 16
_FAKES = 16_384
_MOST_REAL = 32_768
_LANDMARKS = 4000
_CLOUD = 256
_PROBES = 2048
_CANDIDATES = 32
_FIRST_WIDTH = 0.03
_NARROWEST = 0.003
_REFINING_RATES = (0.003, 0.02)
"""Relative to a new generator's rate."""


class Gang:
    def __init__(self, data: Data, strategies: Strategies, seed: int) -> None:
        self.data = data
        self.strategies = strategies
        self.settings = strategies.settings
        self.seed = seed
        random = np.random.default_rng(seed)
        self.training, self.judging, held_out = self._split(random)
        self.real, self.held_out = (random.permutation(points)[:_MOST_REAL] for points in (self.training, held_out))
        self.landmarks = KDTree(self.real[:_LANDMARKS])
        self.cloud_noise = _even_noise(strategies.dimensions)
        self._clouds = WeakKeyDictionary[Strategy, np.ndarray]()
        self._on_real = WeakKeyDictionary[Strategy, float]()

    def _split(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points that train the networks, those that give the payoffs, and those that measure a gain."""
        training, held_out = _blurred(self.data, random)
        return training, training[:: -(-len(training) // _MOST_REAL)], held_out

    def _first_generator(self, random: np.random.Generator) -> np.ndarray:
        return self.strategies.new_generator(0, 1, random)

    def opening(self) -> NashMemory:
        random = np.random.default_rng(self.seed)
        classifier = self.strategies.new_classifier(self.landmarks, random)
        return opening(self, Strategy(classifier), Strategy(self._first_generator(random)))

    def _measured(self, classifier: Strategy, points: np.ndarray) -> np.ndarray:
        return in_chunks(partial(self.strategies.measured, classifier.weights), points)

    def _cloud(self, generator: Strategy) -> np.ndarray:
        """The points of each of its networks for the fixed noise."""
        if generator not in self._clouds:
            networks = self.strategies.members(generator.weights)[1]
            self._clouds[generator] = np.array([self.strategies.cloud(own, self.cloud_noise) for own in networks])
        return self._clouds[generator]

    def _merit(self, generator: Strategy) -> float:
        """What the bonus is paid for: its log-width. Being wider than the data earns nothing."""
        return min(float(log_width(self._cloud(generator)[0])), 0)

    def _earned(self, scores: np.ndarray) -> float:
        """By a classifier that gives these scores to real points."""
        return float(scores.mean(dtype=float))

    def _plain_payoffs(self, classifiers: Sequence[Strategy], generators: Sequence[Strategy]) -> Floats:
        fakes = np.concatenate(list(map(self._cloud, generators))).reshape(-1, self.strategies.dimensions)
        shares = block_diag(*(self.strategies.members(generator.weights)[0] for generator in generators))
        for classifier in set(classifiers) - set(self._on_real):
            self._on_real[classifier] = self._earned(self._measured(classifier, self.judging))
        return np.array(
            [
                self._on_real[c] - shares @ self._measured(c, fakes).reshape(-1, _CLOUD).mean(axis=1, dtype=float)
                for c in classifiers
            ]
        )

    def payoffs(self, maximizer: Sequence[Strategy], minimizer: Sequence[Strategy]) -> Floats:
        merits = np.array(list(map(self._merit, minimizer)))
        return np.asarray(self._plain_payoffs(maximizer, minimizer) - self.settings.width_bonus * merits)

    def challenge(self, memory: NashMemory) -> Challenge:
        """The gains leave out the bonus, and the classifier's is measured on points that it has not seen."""
        random = np.random.default_rng([self.seed, len(memory.gains)])
        fakes, unseen = np.split(mixed_points(self.strategies, memory.minimizer, 2 * _FAKES, random), 2)
        generator = self._generator_response(memory.maximizer, random)
        classifier, proposals = self._classifier_response(fakes, memory.minimizer, random)
        classifiers, weights = zip(*memory.maximizer)
        merit = sum(weight * self._merit(played) for played, weight in memory.minimizer)
        value = memory.value + self.settings.width_bonus * merit
        lowest = float(weights @ self._plain_payoffs(classifiers, [generator])[:, 0])
        highest, error = mean_difference(self._measured(classifier, self.held_out), self._measured(classifier, unseen))
        return Challenge([classifier], [generator, *proposals], total_gain(highest, value, lowest), error)

    def _noise(self, steps: int, random: np.random.Generator) -> np.ndarray:
        """In opposite pairs, which halves the work for the same accuracy."""
        dimensions = self.strategies.dimensions
        half = random.standard_normal((steps, max(16, 2 * dimensions), dimensions), np.float32)
        return np.concatenate([half, -half], axis=1)

    def _best_probe(self, classifiers: Mixture, random: np.random.Generator) -> np.ndarray:
        probes = np.concatenate([self.data.uniform(random, _PROBES // 2), drawn(self.real, random, _PROBES // 2)])
        return np.asarray(probes[mixed_score(self.strategies.measured, classifiers, probes).argmax()])

    def _generator_response(self, classifiers: Mixture, random: np.random.Generator) -> Strategy:
        best = self._best_probe(classifiers, random)
        played, weights = zip(*classifiers)
        padding = -len(played) % 256
        width = np.exp(random.uniform(*np.log([_NARROWEST, _FIRST_WIDTH])))
        trained = train_generator(
            self.strategies,
            self.strategies.new_generator(best, width, random),
            self.strategies.generator_rates(self.settings.generator_rate, _FIRST_WIDTH),
            np.pad([classifier.weights for classifier in played], ((0, padding), (0, 0))),
            np.pad(weights, (0, padding)).astype(np.float32),
            self._noise(self.settings.generator_steps, random),
        )
        return Strategy(np.asarray(trained))

    def _examples(self, fakes: np.ndarray, steps: int, random: np.random.Generator) -> Examples:
        uniform = max(_UNIFORM_BATCH, int(_BATCH * min(self.settings.uniform_weight, 1)))
        real, fake = (drawn(points, random, steps, _BATCH) for points in (self.training, fakes))
        return Examples(real, fake, self.data.uniform(random, steps, uniform))

    def _classifier_response(
        self, fakes: np.ndarray, generators: Mixture, random: np.random.Generator
    ) -> tuple[Strategy, list[Strategy]]:
        """And the generators that train beside it for its second half: new ones, and copies of those in play."""
        strategies = self.strategies
        settings = self.settings
        beside = settings.classifier_steps // 2 if settings.side_by_side + settings.refinements else 0
        examples = self._examples(fakes, settings.classifier_steps - beside, random)
        classifier = train_classifier(strategies, strategies.new_classifier(self.landmarks, random), examples)
        if not beside:
            return Strategy(np.asarray(classifier)), []
        starts = [*self._newcomers(Strategy(classifier), random), *self._copies(generators, random)]
        weights, rates = (
            np.resize(part, (settings.side_by_side + settings.refinements, len(part[0]))) for part in zip(*starts)
        )
        temperatures = np.geomspace(1, 0.05, settings.side_by_side, dtype=np.float32) * (settings.width_bonus > 0)
        examples = self._examples(fakes, beside, random)
        noise = self._noise(beside, random)
        point = train_side_by_side(strategies, {"C": classifier, "G": weights}, rates, temperatures, examples, noise)
        trained = np.asarray(point["G"])[: len(starts)]
        return Strategy(np.asarray(point["C"])), [Strategy(row) for row in trained if np.isfinite(row).all()]

    def _newcomers(
        self, classifier: Strategy, random: np.random.Generator
    ) -> list[tuple[np.ndarray, np.ndarray | float]]:
        """Each starts at the most real-looking of a few data points."""
        rates = self.strategies.generator_rates(self.settings.generator_rate, _FIRST_WIDTH)
        centres = self._most_real(classifier, self.settings.side_by_side, _CANDIDATES, random)
        return [(self.strategies.new_generator(centre, _FIRST_WIDTH, random), rates) for centre in centres]

    def _most_real(self, classifier: Strategy, count: int, among: int, random: np.random.Generator) -> list[np.ndarray]:
        groups = drawn(self.real, random, count, among)
        scores = self._measured(classifier, groups.reshape(-1, groups.shape[-1])) if count else np.zeros(0)
        return [points[own.argmax()] for points, own in zip(groups, scores.reshape(-1, among))]

    def _copies(self, generators: Mixture, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray | float]]:
        """The heavier a generator, the likelier it is to be copied. A copy takes a small step, of a random size."""
        chosen = sorted(generators, key=lambda played: -played[1] * random.uniform(0.3, 1))[: self.settings.refinements]
        rates = self.settings.generator_rate * random.uniform(*_REFINING_RATES, len(chosen))
        return [
            (generator.weights, self.strategies.generator_rates(rate, np.exp(self._merit(generator))))
            for (generator, _), rate in zip(chosen, rates)
        ]


def _blurred(data: Data, random: np.random.Generator) -> list[np.ndarray]:
    """The training and the held-out points, with noise in the columns where a value repeats often.

    No generator could hit such a value, or learn to.
    """
    commonest = np.array([np.unique(column, return_counts=True)[1].max() for column in data.points.T])
    is_discrete = commonest > max(5, len(data.points) / 50)
    parts = [data.training, data.held_out]
    if not is_discrete.any():
        return parts
    return [(part + _FIRST_WIDTH * is_discrete * random.normal(size=part.shape)).astype(np.float32) for part in parts]


def _even_noise(dimensions: int) -> np.ndarray:
    """Normal quantiles of a Sobol sequence. A few hundred give a payoff as well as thousands of random points."""
    from scipy.stats.qmc import Sobol  # It takes half a second to load.

    return np.asarray(ndtri(Sobol(dimensions, seed=0).random(_CLOUD)).astype(np.float32))
