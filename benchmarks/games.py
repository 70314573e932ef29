"""The games that the benchmarks play, as text."""

import random

DUAL = {"x": "-x*(y + z)", "y": "x*y", "z": "x*z"}
BILINEAR = {"x": "-x*y", "y": "x*y"}
TRILINEAR = {"x": "-x*y*z", "y": "x*y*z", "z": "x*y*z"}
LOGISTIC = {"x": "-log(1 + exp(x*(y + z)))", "y": "log(1 + exp(x*y))", "z": "log(1 + exp(x*z))"}
WAVY = {"x": "sin(x)*cos(y) + sqrt(2)*x*z", "y": "y*tanh(z) - x*y", "z": "sqrt(1 + z^2) - z*x"}
NEURONS = {"x": "0.3*x - a*tanh(x + y/2) + 0.4", "y": "0.5*y + b*atan(x - y) - 0.2"}
"""Not losses, but each variable's next value."""


def ring(players):
    """Player i pays x_i²/(i + 2) + x_i·(x_{i+1} − x_{i−1})."""
    return {f"x{i}": f"x{i}^2/{i + 2} + x{i}*(x{(i + 1) % players} - x{(i - 1) % players})" for i in range(players)}


def dense(players):
    """Everybody affects everybody, through small whole numbers."""
    draw, names = random.Random(players).randint, [f"p{index}" for index in range(players)]
    rows = ([(1 if j <= i else -1) * draw(1, 5) for j in range(players)] for i in range(players))
    return {p: f"{p}*({' + '.join(f'({k})*{q}' for k, q in zip(row, names))})" for p, row in zip(names, rows)}


def recurrence(updates):
    """Equations from each variable's next value, in which a bare name is the present one."""
    return [f"{v}[t+1] = F{v}" for v in updates] + [f"F{v} = {rule}" for v, rule in updates.items()]
