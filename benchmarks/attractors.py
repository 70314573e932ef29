"""Period diagrams against JAX and pynamicalsys."""

import os

import numpy as np
from common import best_time, header, row

import triadyn as td

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Before JAX starts its threads.
HENON = "x[t+1] = 1 - a*x[t]^2 + y[t]; y[t+1] = b*x[t]"
START = [0.1, 0.1]
STEPS = 2000


def jax_periods(unroll, block):
    """The first return within a fixed tolerance, which is less than triadyn checks."""
    import jax

    jax.config.update("jax_enable_x64", True)

    def periods(values):
        a, b = values

        def step(point, _):
            return (1 - a * point[0] ** 2 + point[1], b * point[0]), None

        def look(carry, taken):
            (x, y), found = step(carry[0], None)[0], carry[1]
            is_back = (found == 0) & (abs(x - end[0]) + abs(y - end[1]) < 1e-6)
            return ((x, y), jax.numpy.where(is_back, taken, found)), None

        end = jax.lax.scan(step, (START[0] + 0 * a, START[1] + 0 * a), length=STEPS, unroll=unroll)[0]
        return jax.lax.scan(look, (end, 0 * a), jax.numpy.arange(1.0, 65), unroll=min(unroll, 4))[0][1]

    compiled = jax.jit(lambda a, b: jax.lax.map(periods, (a.reshape(-1, block), b.reshape(-1, block))))
    return lambda a, b: compiled(a, b).block_until_ready()


def diagram(name, values):
    from pynamicalsys import DiscreteDynamicalSystem

    a, b = (grid.ravel() for grid in np.meshgrid(*map(np.asarray, values.values()), indexing="ij"))
    tried = (jax_periods(unroll, block) for unroll in (4, 8, 16, 40) for block in (1000, 10_000))
    jax = min(best_time(lambda: peer(a[::10], b[::10]), 2) for peer in tried) * 10  # noqa: B023
    plain = min(best_time(lambda: peer(a, b), 1) for peer in (jax_periods(unroll, len(a)) for unroll in (8, 16)))  # noqa: B023
    henon, some = DiscreteDynamicalSystem(model="henon map"), range(0, len(a), 199)

    def one_by_one():
        return [henon.period(START, STEPS + 200, [a[i], b[i]], STEPS, 1e-6, max_period=64) for i in some]

    loop = best_time(one_by_one, 2) * len(a) / len(some)
    own = best_time(lambda: td.sweep(td.Recurrence(HENON), values, start=START, steps=STEPS), 3)
    row(
        name,
        f"{own:.2f}",
        f"{jax:.2f}",
        f"{jax / own:.1f}×",
        f"{plain / own:.1f}×",
        f"{loop:.1f}",
        f"{loop / own:.0f}×",
    )


if __name__ == "__main__":
    header(
        "Hénon period diagram, 1000²",
        "triadyn, s",
        "JAX, s",
        "ratio",
        "ratio without blocks",
        "pynamicalsys, s",
        "ratio",
    )
    diagram("a from 0 to 2, b from −0.6 to 0.6", {"a": td.span(0, 2, 1000), "b": td.span(-0.6, 0.6, 1000)})
    diagram("a from 1 to 1.4, b from 0 to 0.3", {"a": td.span(1, 1.4, 1000), "b": td.span(0, 0.3, 1000)})
