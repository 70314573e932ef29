"""The claims of "Beyond Local Nash Equilibria for Adversarial Networks"."""

from collections.abc import Callable, Iterator, Sequence
from math import hypot, inf

import numpy as np

from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.workers import Progress
from triadyn_reports.audits.finding import Finding, Judgement, findings_table, median_and_range
from triadyn_reports.audits.folder import PNM
from triadyn_reports.audits.pnm_runs import Trial, Trials, at_papers_size, pictures
from triadyn_reports.documents.blocks import Block, Heading, Paragraph
from triadyn_reports.documents.document import Document

_NEAR_ZERO = 0.08
_STILL_EXPLOITABLE = 0.1
_NEAR_A_HALF = 0.05


def pnm_audit(*, seeds: int = 3, progress: Progress | None = None) -> Document:
    """Reproduces Figures 2 to 4 of "Beyond Local Nash Equilibria for Adversarial Networks", and judges each claim.

    Args:
        seeds: How many runs of each. One takes minutes.
        progress: Called with the work done and the work in all.

    Returns:
        A document.

    >>> td.gans.pnm_audit(seeds=0)
    Traceback (most recent call last):
    InputError: seeds must be a whole number...
    """
    return document(Trials(whole(seeds, "seeds", least=1), 1, progress=progress))


def document(runs: Trials) -> Document:
    opening = Paragraph(
        "This note checks the experiments of arXiv 1806.07268. Its algorithm, payoff and settings are reconstructed "
        "from the main text, without the appendix, and the data and the networks are ours. “Literal” is the plainest "
        "reading, the preset paper, and “mended” is the nearest recipe that learns. MGAN has a generator for each "
        f"mode. Numbers are medians with their ranges: over {len(runs.tasks)} tasks with one seed where tasks are "
        f"counted and for Figure 2, and otherwise over {runs.seeds} seeds on random9. They are computed by "
        "“triadyn paper --gans”."
    )
    blocks: list[Block] = [
        opening,
        Heading("The paper's claims"),
        Paragraph(
            "These are tried on “mended”. A claim that is not reproduced is not refuted: it may hold under the "
            "authors' own settings."
        ),
        findings_table("Claim", [*_figure_2(runs), *_variants(runs), *_figure_4(runs)]),
        Heading("Our own recipes"),
        Paragraph(
            "These findings are about triadyn, and say nothing of the paper. The default departs far from it, since "
            "it fits its generators by likelihood."
        ),
        findings_table("Statement", _of_our_own(runs)),
        Heading("The figures"),
        *pictures(runs),
    ]
    return Document(PNM.title, blocks)


def _score(name: str) -> Callable[[Trial], float]:
    return lambda run: run.scores[name]


def _spread(measure: Callable[[Trial], float], runs: Sequence[Trial], digits: int = 2) -> str:
    return median_and_range(list(map(measure, runs)), digits)


def _below(measure: Callable[[Trial], float], first: Sequence[Trial], second: Sequence[Trial]) -> list[bool]:
    return [measure(a) < measure(b) for a, b in zip(first, second)]


def _covers(runs: Sequence[Trial]) -> list[bool]:
    return [run.scores["modes_covered"] == run.scores["modes"] for run in runs]


def _strongest(run: Trial) -> float:
    return run.attacks.strongest.total.value


def _figure_2(runs: Trials) -> Iterator[Finding]:
    gan, mended = map(runs.over_tasks, ("vanilla", "mended"))
    rough, on_data, within, size = map(_score, ("roughness", "on_data", "within_3_sigma", "parameters"))

    def compared(measure: Callable[[Trial], float], digits: int = 2) -> str:
        return f"{_spread(measure, mended, digits)} against the GAN's {_spread(measure, gan, digits)}."

    yield Finding(
        "The mixed classifier is flatter than a GAN's",
        Judgement.of_a_reconstruction(_below(rough, mended, gan)),
        f"Its standard deviation over the data's box is {compared(rough, 3)}",
    )
    yield Finding(
        "It gives about 0.5 on the data",
        Judgement.of_a_reconstruction(abs(on_data(run) - 0.5) < _NEAR_A_HALF for run in mended),
        f"Its mean there is {compared(on_data)}",
    )
    yield Finding(
        "Its samples are more accurate than a GAN's",
        Judgement.of_a_reconstruction(_below(within, gan, mended)),
        f"The share within 3σ is {compared(within, 3)}",
    )
    yield Finding(
        "It leaves out no mode",
        Judgement.of_a_reconstruction(_covers(mended)),
        f"Every mode has at least a quarter of its share in {sum(_covers(mended))} tasks, against the GAN's "
        f"{sum(_covers(gan))} and MGAN's {sum(_covers(runs.over_tasks('mgan')))}.",
    )
    yield Finding(
        "It needs fewer parameters than the GAN",
        Judgement.of_a_reconstruction(_below(size, mended, gan)),
        f"The networks in play have {compared(size, 0)}",
    )


def _first_covering(run: Trial) -> float:
    counts = run.model.history["modes_covered"]
    return counts.index(run.scores["modes"]) + 1 if run.scores["modes"] in counts else inf


def _variants(runs: Trials) -> Iterator[Finding]:
    mended, slow, beside = map(runs.over_seeds, ("mended", "slow-generator", "side-by-side"))
    bare = runs.over_seeds(runs.without_uniform)
    reached = _score("data_near_samples")
    within = _score("within_3_sigma")
    yield Finding(
        "A slower generator covers more of each mode, but strays outside (Fig. 3)",
        Judgement.of_a_reconstruction(map(min, _below(reached, mended, slow), _below(within, slow, mended))),
        f"The share of the data near a sample goes from {_spread(reached, mended)} to {_spread(reached, slow)}, and "
        f"the share of samples within 3σ from {_spread(within, mended, 3)} to {_spread(within, slow, 3)}.",
    )
    yield Finding(
        "Training the responses side by side needs fewer iterations",
        Judgement.of_a_reconstruction(_below(_first_covering, beside, mended)),
        f"Every mode is first covered at iteration {_spread(_first_covering, beside, 0)} against "
        f"{_spread(_first_covering, mended, 0)}. The final exploitability is {_spread(_strongest, beside)} against "
        f"{_spread(_strongest, mended)}.".replace("inf", "never"),
    )
    uniform = runs.over_seeds(runs.fully_uniform)
    overfit = _score("far_taken_for_real")
    yield Finding(
        "As many uniform fakes as generated ones keep the classifier's responses from overfitting",
        Judgement.of_a_reconstruction(_below(overfit, uniform, bare)),
        "We take a response to overfit where it calls a place real that is far from the data. That is "
        f"{_spread(overfit, uniform, 3)} of such places with them, and {_spread(overfit, bare, 3)} without. The final "
        f"exploitability is {_spread(_strongest, uniform)} against {_spread(_strongest, bare)}.",
    )


def _by_seed(runs: Trials, method: str) -> Iterator[Sequence[Trial]]:
    return zip(*map(runs.over_seeds, runs.sizes(method)))


def _at_size_of(run: Trial, sizes: Sequence[Trial]) -> float:
    own, *others = np.log([each.scores["parameters"] for each in (run, *sizes)])
    return float(np.interp(own, others, list(map(at_papers_size, sizes))))


def _figure_4(runs: Trials) -> Iterator[Finding]:
    mended = runs.over_seeds("mended")
    growing = list(map(runs.over_seeds, runs.sizes("mended")))
    yield Finding(
        "Exploitability falls as the mixture grows",
        Judgement.of_a_reconstruction(_below(at_papers_size, growing[-1], growing[0])),
        f"By 453 parameters it goes {', then '.join(_spread(at_papers_size, group) for group in growing)}.",
    )
    large_gan, large_mgan = (runs.over_seeds(runs.sizes(method)[-1]) for method in ("vanilla", "mgan"))
    yield Finding(
        "Larger GANs and MGANs stay exploitable",
        Judgement.of_a_reconstruction(at_papers_size(run) > _STILL_EXPLOITABLE for run in (*large_gan, *large_mgan)),
        f"The largest have {_spread(at_papers_size, large_gan)} and {_spread(at_papers_size, large_mgan)}.",
    )
    gans, mgans = (
        [_at_size_of(run, sizes) for run, sizes in zip(mended, _by_seed(runs, m))] for m in ("vanilla", "mgan")
    )
    yield Finding(
        "PNM is less exploitable than a GAN or an MGAN of the same size",
        Judgement.of_a_reconstruction(at_papers_size(run) < min(rivals) for run, *rivals in zip(mended, gans, mgans)),
        f"It has {_spread(at_papers_size, mended)}. Interpolated to its size, the GAN has {median_and_range(gans)} and "
        f"MGAN {median_and_range(mgans)}.",
    )
    yield Finding(
        f"Its exploitability stays near zero (under {_NEAR_ZERO}) against large attackers",
        Judgement.of_a_reconstruction(_strongest(run) < _NEAR_ZERO for run in mended),
        f"Attackers of 453 parameters win {_spread(at_papers_size, mended, 3)}, but the strongest win "
        f"{_spread(_strongest, mended, 3)}.",
    )


def _of_our_own(runs: Trials) -> Iterator[Finding]:
    literal, default = map(runs.over_tasks, ("paper", "default"))
    yield Finding(
        "The literal reading stops at a mixture that covers the data",
        Judgement.of_runs(_covers(literal)),
        f"It stops after {_spread(_score('iterations'), literal, 0)} iterations, and covers every mode in "
        f"{sum(_covers(literal))} tasks. Its exploitability is {_spread(_strongest, literal)}.",
    )
    yield Finding(
        f"The default covers every mode, and its exploitability is under {_NEAR_ZERO}",
        Judgement.of_runs(map(min, _covers(default), (_strongest(run) < _NEAR_ZERO for run in default))),
        f"It covers them in {sum(_covers(default))} tasks, and the strongest attackers win "
        f"{_spread(_strongest, default, 3)}.",
    )
    size, baseline = runs.gaussian_mixture
    won = baseline.strongest.total
    for method in ("mended", "default"):
        own = runs.over_seeds(method)
        yield Finding(
            f"On random9, {method} is within two standard errors of a Gaussian mixture",
            Judgement.of_runs(
                _strongest(r) < won.value + 2 * hypot(won.error, r.attacks.strongest.total.error) for r in own
            ),
            f"It has {_spread(_score('parameters'), own, 0)} parameters, and attackers win "
            f"{_spread(_strongest, own, 3)}. The mixture, whose size is chosen by BIC, has {size}, and they win {won}.",
        )
