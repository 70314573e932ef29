"""The games that the benchmarks play, as text. All rest at the origin."""

import random

DUAL = {"x": "-x*(y + z)", "y": "x*y", "z": "x*z"}
BILINEAR = {"x": "-x*y", "y": "x*y"}
TRILINEAR = {"x": "-x*y*z", "y": "x*y*z", "z": "x*y*z"}


def dense(players):
    """Everybody affects everybody, through small whole numbers."""
    draw, names = random.Random(players).randint, [f"p{index}" for index in range(players)]
    rows = ([(1 if j <= i else -1) * draw(1, 5) for j in range(players)] for i in range(players))
    return {p: f"{p}*({' + '.join(f'({k})*{q}' for k, q in zip(row, names))})" for p, row in zip(names, rows)}
