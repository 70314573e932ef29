"""The claims of sections 5 and 7 about the smooth games, each put to a test."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
import xarray as xr

from triadyn_core.vocabulary import Outcome, Verdict
from triadyn_numeric.analyses.radius_map import radius_map
from triadyn_numeric.analyses.simulate import simulate
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.support.grid import span
from triadyn_reports.audits.equations import PLAYERS
from triadyn_reports.audits.experiments import (
    CONVERGING,
    ETA,
    GENERAL,
    MOMENTA,
    RANDOM_STARTS,
    STEPS,
    SYMMETRIC,
    TRIADS,
    TURNS,
    Experiments,
    triad,
)
from triadyn_reports.audits.finding import Finding, Judgement
from triadyn_symbolic.analysis.polynomial import characteristic_polynomial
from triadyn_symbolic.closed_form.conditions import conditions
from triadyn_symbolic.closed_form.verify import verify
from triadyn_symbolic.fixed_points.problem import rest_jacobian
from triadyn_symbolic.model import games
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.order import NAMED_ORDERS

_STARTS = len(RANDOM_STARTS)
_LEFT_OVER_MOMENTA = (-0.9, -0.5, -0.3, -0.1)
_ALIKE = 0.25


def _dual_bilinear(runs: Experiments) -> Iterator[Finding]:
    flatness = []
    for order in ("simultaneous", "alternating"):
        for beta in (-1, -0.99, -0.5, 0):
            path = simulate(runs.dual[order], {"eta": ETA, "beta": beta}, start=GENERAL, steps=25_000)
            points = np.stack([path[name].values for name in PLAYERS], axis=1)
            spread = np.linalg.svd(points - points[0], compute_uv=False)
            flatness.append(spread[2] / spread[0])
    yield Finding(
        "With equal momentum the dual game stays in a plane (Fig. 3)",
        Judgement.of(max(flatness) < 1e-9),
        f"In {len(flatness)} runs with momenta from −1 to 0, the path's thickness is at most {max(flatness):.0e} of "
        "its extent.",
    )
    pair = characteristic_polynomial(Dynamics(games.bilinear("sqrt(2)")), {"beta": "beta"})
    result = verify(runs.dual["alternating"], polynomial=pair.as_expr() * (pair.gen - sp.Symbol("beta")))
    yield Finding(
        "The dual game is a rotated two-player bilinear game",
        Judgement.of(result.holds),
        "With equal momentum β, its polynomial is that of the bilinear game with coupling √2, times (λ − 1)(λ − β).",
    )
    rule = verify(runs.dual["alternating"], condition="eta/sqrt(2) - 1 < beta < 0")
    simultaneous = conditions(runs.dual["simultaneous"]).summary
    stable = radius_map(runs.dual["alternating"], {"eta": ETA, **TRIADS})["verdict"] == Verdict.STABLE
    positive = stable & (sum(stable[name] > 0 for name in MOMENTA) > 0)
    radii = [stability(runs.dual["alternating"], {"eta": ETA, "beta": beta}).radius for beta in (-0.99, -1)]
    yield Finding(
        "With equal momentum it converges only when alternating with negative momentum",
        Judgement.of(rule.holds and simultaneous == "never stable"),
        f"Simultaneous play is {simultaneous} for momenta in (−1, 1). Alternating play is stable exactly for η/√2 − 1 "
        f"< β < 0, so −0.99 and −1 diverge at η = {ETA} (radii {radii[0]:.6f} and {radii[1]:.6f}). Unequal momenta "
        f"need not all be negative: of {int(stable.sum()):,} stable triads in the 20×20×20 grid, "
        f"{int(positive.sum())} hold a positive one.",
    )


def _left_over(run: xr.Dataset) -> str | None:
    """The one player who is not at 0, if the run ends at or near an axis."""
    sizes = {name: abs(run[name].item()) for name in PLAYERS}
    largest = max(sizes, key=sizes.__getitem__)
    return largest if all(size < 0.01 * sizes[largest] for name, size in sizes.items() if name != largest) else None


def _left_over_by_order(runs: Experiments) -> dict[float, list[list[str | None]]]:
    ends = [
        [runs.equal_momentum(order, list(_LEFT_OVER_MOMENTA), start, 10 * STEPS) for order in TURNS]
        for start in RANDOM_STARTS
    ]
    return {b: [[_left_over(run.sel(beta=b)) for run in own] for own in ends] for b in _LEFT_OVER_MOMENTA}


def _adversarial(runs: Experiments) -> Iterator[Finding]:
    jacobian = sp.Matrix(rest_jacobian(runs.trilinear["simultaneous"]))
    general, on_axis = (
        np.sort_complex(np.linalg.eigvals(np.array(jacobian.subs(dict(zip(PLAYERS, point))), float))).round(2) + 0
        for point in (SYMMETRIC, (1, 0, 0))
    )

    def listed(values: np.ndarray) -> str:
        return ", ".join(f"{z.real:g} ± {z.imag:g}i" if z.imag else f"{z.real:g}" for z in values if z.imag >= 0)

    yield Finding(
        "The trilinear game is purely adversarial",
        Judgement.of(not general.real.any() and not on_axis.real.any()),
        f"Section 3 defines that by a Jacobian with imaginary eigenvalues. At {SYMMETRIC} they are {listed(general)}, "
        f"and at the equilibrium (1, 0, 0) they are {listed(on_axis)}.",
    )


def _equal_momentum(runs: Experiments) -> Iterator[Finding]:
    starts = [SYMMETRIC, GENERAL]
    nearest = [
        min(float(runs.equal_momentum(o, span(-1, 1, 41), start)["distance"].min()) for o in NAMED_ORDERS)
        for start in starts
    ]
    yield Finding(
        "With equal momentum the trilinear game does not reach the origin (Fig. 4)",
        Judgement.of(distance > 0.1 for distance in nearest),
        f"Over 41 momenta and the three orders, the nearest end is at {nearest[0]:.2f} from {SYMMETRIC} and "
        f"{nearest[1]:.2f} from {GENERAL}.",
    )
    left = _left_over_by_order(runs)
    ended = [sum(players[0] is not None for players in own) for own in left.values()]
    differs = [[len(set(players) - {None}) > 1 for players in own] for own in left.values()]
    momenta = ", ".join(map(str, _LEFT_OVER_MOMENTA))
    yield Finding(
        "In most cases two players reach 0 and the third comes to rest elsewhere",
        Judgement.of(count > _STARTS / 2 for count in ended),
        f"Alternating with β = {momenta}, the numbers of the {_STARTS} random starts that are at an axis after "
        f"{10 * STEPS:,} steps are {', '.join(map(str, ended))}.",
    )
    yield Finding(
        "In alternating play the order decides who is left over",
        Judgement.of(np.ravel(differs)),
        "It depends on the momentum too. In those runs, the six one-at-a-time orders leave different players over for "
        f"{', '.join(str(sum(own)) for own in differs)} of the {_STARTS} starts.",
    )
    beyond = [
        runs.equal_momentum(order, [-1.01, -1.1], start)["outcome"].values
        for order in NAMED_ORDERS[:2]
        for start in starts
    ]
    yield Finding(
        "It comes to rest for momentum below −1",
        Judgement.of(bool((outcomes <= Outcome.STALLED).all()) for outcomes in beyond),
        f"At −1.01 and −1.1, {int((np.array(beyond) == Outcome.DIVERGED).sum())} of {np.size(beyond)} runs overflow. "
        "Momentum between −1 and 0 was probably meant.",
    )
    betas = [-0.1, -0.5, -0.9, -0.99]
    distances = [runs.equal_momentum("alternating", betas, start)["distance"].values for start in starts]
    reached = [", ".join(f"{d:.2f}" if np.isfinite(d) else "overflow" for d in row) for row in distances]
    yield Finding(
        "The nearer the momentum is to −1, the nearer the end is to the origin",
        Judgement.of(bool((np.diff(row) < 0).all()) for row in distances),
        f"Alternating with β = −0.1, −0.5, −0.9, −0.99, the ends are at {reached[0]} from {SYMMETRIC}, and at "
        f"{reached[1]} from {GENERAL}.",
    )


def _simultaneous(runs: Experiments) -> Iterator[Finding]:
    system = runs.trilinear["simultaneous"]
    values = {"eta": ETA, "beta": 0}
    symmetric = [runs.equal_momentum("simultaneous", beta, SYMMETRIC) for beta in (-0.5, 0.5)]
    rounded = runs.equal_momentum("simultaneous", 0, GENERAL)
    precise = simulate(system, values, start=GENERAL, steps=20_000, every=1000, digits=60)
    yield Finding(
        "Simultaneous play comes to rest for either sign of momentum, leaving the maximizer over",
        Judgement.of([all(_left_over(run) == "theta" for run in symmetric), precise.attrs["outcome"] != "diverged"]),
        f"It does from {SYMMETRIC}, since |φ| = |ψ| is kept for ever, but the resting point is unstable. From "
        f"{GENERAL} with no momentum, float64 comes to rest at θ = {rounded['theta'].item():.1f} only because φ "
        f"rounds to exactly −ψ: with 60 digits the same run has {precise.attrs['outcome']} by step "
        f"{int(precise['step'][-1]):,}.",
    )
    counts = [[_steps_to_settle(runs, o, start) for o in NAMED_ORDERS[:2]] for start in (SYMMETRIC, *RANDOM_STARTS)]
    both = [pair for pair in counts[1:] if max(pair) < np.inf]
    yield Finding(
        "Simultaneous play settles in fewer steps than alternating play",
        Judgement.of(together < in_turn for together, in_turn in counts),
        f"At β = −0.5 from {SYMMETRIC}, they stay within 1% of their ends after {counts[0][0]:,} and {counts[0][1]:,} "
        f"steps. Both settle within {STEPS // 2:,} steps from {len(both)} of {_STARTS} random starts, and simultaneous "
        f"play is first in {sum(a < b for a, b in both)} of those.",
    )
    ends = [
        [_end(runs.equal_momentum(order, -0.5, start)) for order in ("simultaneous", "maximizer-first")]
        for start in (SYMMETRIC, *RANDOM_STARTS)
    ]
    alike = [bool(np.isfinite(a).all() and np.abs(a - b).max() < _ALIKE * np.abs(a).max()) for a, b in ends]
    yield Finding(
        "With equal momentum, maximizer-first play resembles simultaneous play",
        Judgement.of(alike),
        f"Two runs count as alike if their ends differ by less than a quarter of their size. At β = −0.5 they are "
        f"{'' if alike[0] else 'not '}alike from {SYMMETRIC}, and alike from {sum(alike[1:])} of {_STARTS} random "
        "starts.",
    )


def _end(run: xr.Dataset) -> np.ndarray:
    return np.array([run[name].values for name in PLAYERS])


def _steps_to_settle(runs: Experiments, order: str, start: tuple[float, ...]) -> float:
    """Until it stays within 1% of its end. That must be in the first half of the run, or else it is infinite."""
    path = simulate(runs.trilinear[order], {"eta": ETA, "beta": -0.5}, start=start, steps=STEPS, every=10)
    if path.attrs["outcome"] == "diverged":
        return np.inf
    points = _end(path)
    is_far = np.abs(points - points[:, -1:]).max(axis=0) > 0.01 * np.abs(points[:, -1]).max()
    steps = 10 * int(np.flatnonzero(is_far).max(initial=0))
    return steps if steps < STEPS / 2 else np.inf


def _maximizer_first(runs: Experiments) -> Iterator[Finding]:
    near = runs.grid("maximizer-first", GENERAL)["distance"] < 0.5
    negative = near & (near["beta_theta"] < 0)
    signs = {
        bool(value)
        for name in MOMENTA[1:]
        for value in (near[name] > 0).values[negative.any([n for n in MOMENTA if n != name]).values]
    }
    yield Finding(
        "A negative maximizer momentum allows convergence, with minimizer momenta of either sign",
        Judgement.of(len(signs) == 2),
        f"For some triads; it is neither necessary nor sufficient. From {GENERAL}, {int(negative.sum()):,} of "
        f"{near.size // 2:,} triads with a negative one end within 0.5 of the origin, and so do "
        f"{int(near.sum() - negative.sum())} with a positive one.",
    )
    distance = runs.approach["distance"].values
    slope = np.log10(distance[-10_000:].mean() / distance[49_000:50_000].mean())
    other = simulate(
        runs.trilinear["alternating"],
        {"eta": 0.1, **triad((-0.8, 0.6, 0))},
        start=SYMMETRIC,
        steps=500_000,
        every=500_000,
    )
    yield Finding(
        "Maximizer-first play can reach the origin (Fig. 5)",
        Judgement.of(bool(slope < -0.4)),
        f"With momenta {CONVERGING} and η = 0.1 from {SYMMETRIC}, the distance falls like t to the power {slope:.2f} "
        f"and is {distance[-1]:.5f} after 500,000 steps. Alternating play can too: with (-0.8, 0.6, 0) it is at "
        f"{float(other['distance'][-1]):.5f}.",
    )
    wins = {
        limit: [
            all(runs.nearer("maximizer-first", start, limit) > runs.nearer(o, start, limit) for o in NAMED_ORDERS[:2])
            for start in RANDOM_STARTS
        ]
        for limit in (1, 0.5, 0.1)
    }
    yield Finding(
        "Maximizer-first play does better on more triads (Fig. 6)",
        Judgement.of(wins[1]),
        f"It brings the most triads within distance 1, the paper's cap, for {sum(wins[1])} of {_STARTS} random starts; "
        f"within 0.5 for {sum(wins[0.5])}, and within 0.1 for {sum(wins[0.1])}.",
    )
    shares = [
        sum(runs.nearer(order, start, 0.1) for order in NAMED_ORDERS) / 24_000
        for start in (SYMMETRIC, GENERAL, *RANDOM_STARTS)
    ]
    yield Finding(
        "The trilinear game misses the origin under almost all conditions",
        Judgement.of(bool(np.mean(shares) < 0.05)),
        f"Of the 24,000 runs of Fig. 6, {shares[0]:.0%} end within 0.1 of it from {SYMMETRIC}, and "
        f"{np.mean(shares[2:]):.2%} on average from the random starts.",
    )


def claim_findings(runs: Experiments) -> Iterator[Finding]:
    for group in (_dual_bilinear, _adversarial, _equal_momentum, _simultaneous, _maximizer_first):
        yield from group(runs)
