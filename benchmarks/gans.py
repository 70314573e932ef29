"""SquidGAN on seeds that were not used in development, and its step against eager PyTorch, if that is installed."""

import time
from importlib.util import find_spec
from itertools import pairwise

from common import best_time, header, row

import triadyn as td

SEEDS = range(1001, 1006)


def eager_seconds_per_step(steps=500):
    """Each player computes only what its own loss needs, as a careful user would write it."""
    import torch
    from torch.nn import functional as F

    def network(*sizes):
        layers = [part for m, n in pairwise(sizes) for part in (torch.nn.Linear(m, n), torch.nn.LeakyReLU(0.2))]
        return torch.nn.Sequential(*layers[:-1])

    D, C, G = network(8, 32, 32, 1), network(2, 32, 32, 6), network(14, 32, 32, 2)
    optimisers = {net: torch.optim.Adam(net.parameters(), 5e-3 if net is D else 1e-4, (0.0, 0.9)) for net in (D, C, G)}
    points, classes, one_hot = torch.randn(48_000, 2), torch.arange(48_000) % 6, torch.eye(6)

    def move(net, loss):
        optimisers[net].zero_grad()
        loss.backward(inputs=list(net.parameters()))
        optimisers[net].step()

    def as_fake(x, y):
        return F.softplus(-D(torch.cat([x, y], 1))).mean()

    def run():
        for _ in range(steps):
            rows, wanted = torch.randint(48_000, (128,)), torch.randint(6, (128,))
            x, y, fake = points[rows], classes[rows], G(torch.cat([torch.randn(128, 8), one_hot[wanted]], 1))
            fixed = fake.detach()
            logits = C(fixed)
            move(D, F.softplus(D(torch.cat([x, one_hot[y]], 1))).mean() + as_fake(fixed, logits.detach().softmax(1)))
            move(C, F.cross_entropy(C(x), y) + F.cross_entropy(logits, wanted) - as_fake(fixed, logits.softmax(1)))
            move(G, F.cross_entropy(C(fake), wanted) - as_fake(fake, one_hot[wanted]))

    times = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times.append(best_time(run, 2) / steps)
    return min(times)


def main():
    data = td.gans.task("six")
    start = time.perf_counter()
    td.gans.train("squid", data, steps=180_000)
    ours = time.perf_counter() - start
    header("180,000 steps, s", "a step, µs", "eager PyTorch, µs", "ratio")
    peer = eager_seconds_per_step() if find_spec("torch") else float("nan")
    row(f"{ours:.1f}", f"{ours / 0.18:.0f}", f"{peer * 1e6:,.0f}", f"{peer * 180_000 / ours:.1f}×")
    header("worst of five seeds", "classes covered", "within 3σ", "accuracy")
    for gan in ("squid", "triple", "three-player"):
        scores = [td.gans.evaluate(td.gans.train(gan, data, seed=seed)) for seed in SEEDS]
        row(gan, *(f"{min(s[name] for s in scores):.4g}" for name in ("classes_covered", "within_3_sigma", "accuracy")))


if __name__ == "__main__":
    main()
