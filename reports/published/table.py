"""Reproduces results.toml, and writes the table README.md. Each call is run exactly as the table prints it."""

import random
import sys
import tomllib
from pathlib import Path

import numpy as np
import sympy as sp

import triadyn as td

FOLDER = Path(__file__).parent
GAMES = {
    "xy": {"x": "x*y", "y": "-x*y"},
    "kxy": {"x": "k*x*y", "y": "-k*x*y"},
    "apart": {"x": "x^2", "y": "y^2"},
}
OPENING = """# Published results, reproduced

{count} results, each from one line after `import triadyn as td`. `make published` runs them all and writes this page.
Sources are named from memory, and a result may be restated in other symbols or for a special case. Open the source
before you cite it.

The last column does not use the derived matrix or polynomial. *Runs* is the rate that `check` measures from the full
updates, at random values, against the source's formula in plain SymPy. *Sweep* is direct iteration. *Cloud* takes the
variance of runs, or how fast they part, from their end points alone.
"""


def formula(text):
    """By SymPy's own parser. These files are the project's own."""
    return sp.sympify(text, {n: sp.Symbol(n) for n in ("gamma", "re", "im")})


def system_text(row):
    options = [f"{key}={row[key]!r}" for key in ("order", "assume", "resample") if key in row]
    options += [f"{key}={row[key]}" for key in ("noise", "equilibrium") if key in row]
    if "method" in row:
        losses = GAMES.get(row.get("game"), {"x": row.get("game")})
        game = f"td.games.{row['built_in']}" if "built_in" in row else f"td.Game({losses})"
        return f"td.Dynamics({', '.join([game, 'td.' + row['method'], *options])})"
    kind, key = ("Flow", "flow") if "flow" in row else ("Recurrence", "update")
    return f"td.{kind}({', '.join([repr(row[key]), *options])})"


def points(system, names):
    """Random values that meet the assumptions."""
    generator = random.Random(0)
    about_parameters = [
        part for part in sp.And.make_args(system.assumption) if not set(map(str, part.free_symbols)) - set(names)
    ]
    for _ in range(400):
        values = {
            name: float(f"{generator.choice([1, 1, -1]) * 10 ** generator.uniform(-1.3, 1.7):.3g}") for name in names
        }
        if all(part.subs(values) for part in about_parameters):
            yield values


def measured(system, values):
    try:
        region = td.radius_map(system, values)
    except td.UndefinedError:
        return np.inf
    return td.check(system, region, samples=1).cells[0].measured_radius


def holds(condition, values):
    def chain(text):
        sign = "<" if "<" in text else ">"
        sides = [formula(side).subs(values) for side in text.split(sign)]
        return all(low < high for low, high in zip(*([sides, sides[1:]] if sign == "<" else [sides[1:], sides])))

    return all(map(chain, condition.split(",")))


def by_condition(row, text, system):
    call = f"td.verify({text}, condition={row['when']!r})"
    assert eval(call).holds
    sides = {True: [], False: []}
    for values in points(system, system.parameters):
        sides[holds(row["when"], values)].append(values)
    for is_stable, listed in sides.items():
        assert all((measured(system, values) < 1) == is_stable for values in listed[:2])
    counts = [len(listed[:2]) for listed in sides.values()]
    assert sum(counts)
    words = "never stable" if row["when"] == "eta < 0" else f"stable exactly for `{row['when']}`"
    return words, call, f"runs: {counts[0]} inside, {counts[1]} outside"


def by_radius(row, text, system):
    expected = formula(row["radius"])
    if system.parameters:
        call = f"td.verify({text}, rate={row['radius']!r})"
        assert "exactly that" in eval(call).message
    else:
        call = f"td.stability({text}).radius"
        assert abs(eval(call) - expected) < (1e-6 if expected.is_Float else 1e-14)
    values = next(points(system, system.parameters))
    found = measured(system, values)
    assert abs(found - expected.subs(values)) < 1e-6
    return f"radius `{row['radius']}`", call, f"runs: {found:.6f}{_at(values)}"


def by_best_rate(row, text, system):
    worst = f", worst_case={row['worst_case']}" if "worst_case" in row else ""
    call = f"td.best_rate({text}, over={row['over']}{worst})"
    best = eval(call)
    free = {str(symbol): 1 + 3 * (str(symbol) in ("L", "sigma")) for symbol in formula(row["best"]).free_symbols}
    positive = {symbol: sp.Dummy(positive=True) for symbol in best.radius.free_symbols}
    assert best.is_proved and sp.simplify((best.radius - formula(row["best"])).xreplace(positive)) == 0
    ranges = eval(row.get("worst_case", "{}"))
    ends = (
        [{"re": 2, "im": 0}, {"re": 3, "im": 1}] if "re, im" in ranges else [{"k": end} for end in ranges.get("k", ())]
    )
    own = {name: value for name, value in free.items() if name in system.parameters}

    def worst_radius(tuned):
        return max(
            measured(system, own | tuned | {n: sp.S(v).subs(free) for n, v in end.items()}) for end in ends or [{}]
        )

    tuned = {name: value.subs(free) for name, value in best.values.items()}
    found = worst_radius(tuned)
    assert abs(found - formula(row["best"]).subs(free)) < 1e-6
    assert all(worst_radius(tuned | {n: v * sp.Rational(k, 100)}) > found for n, v in tuned.items() for k in (99, 101))
    return f"best radius `{row['best']}`", call, f"runs: {found:.6f}{_at(free)}, and worse 1% away"


def by_variance(row, text, system):
    call = f"td.stationary_covariance({text})"
    assert sp.simplify(eval(call)[0] - formula(row["variance"])) == 0
    ends = td.sweep(system, row["at"], start=[0], steps=200, repeats=200_000)[system.variables[0]].values
    assert abs(ends.var() / formula(row["variance"]).subs(row["at"]) - 1) < 0.02
    return f"variance `{row['variance']}`", call, f"cloud: {ends.var():.2f}{_at(row['at'])}"


def by_interval(row, text, system):
    call = f"td.stable_set({text}.cycle({row['cycle']}), {row['name']!r})"
    found = eval(call)
    low, high = (float(formula(end)) for end in row["interval"])
    first = found.args[0] if isinstance(found, sp.Union) else found
    assert abs(first.inf - low) < 1e-6 and abs(first.sup - high) < 1e-6
    shares = np.array([-0.05, 0.05, 0.95, 1.05])
    periods = td.sweep(system, {row["name"]: low + (high - low) * shares}, start=row["start"], steps=50_000).period
    assert (periods == row["cycle"]).values.tolist() == [False, True, True, False]
    return (
        f"stable from `{row['interval'][0]}` to `{row['interval'][1]}`",
        call,
        "sweep: just inside and outside each end",
    )


def by_period(row, text, system):
    call = f"td.sweep({text}, start={row['start']}, steps=1000).period"
    assert eval(call) == row["period"]
    path = td.simulate(system, start=row["start"], steps=1000, digits=30).x.values
    assert abs(path[-1] - path[-1 - row["period"]]) < 1e-20 < 0.1 < abs(path[-1] - path[-2])
    return f"period {row['period']}", call, "a run with 30 digits"


def by_exponent(row, text, system):
    call = f"td.sweep({text}, start={row['start']}, steps=10**7, lyapunov=True).lyapunov"
    assert abs(eval(call) - row["exponent"]) < 1e-3
    starts = ([sp.Rational(str(x)) + gap for x in row["start"]] for gap in (0, sp.Rational(1, 10**700)))
    first, second = (td.simulate(system, start=start, steps=2000, digits=1000) for start in starts)
    found = (float(sp.log(abs(first.x.values[-1] - second.x.values[-1]))) + 700 * np.log(10)) / 2000
    assert abs(found - row["exponent"]) < 0.02
    return f"exponent {row['exponent']}", call, f"cloud: {found:.2f}"


def by_almost_sure_rate(row, text, system):
    call = f"td.sweep({text}, start={row['start']}, steps=2000, repeats=10**4).almost_sure_rate.median()"
    assert abs(eval(call) - row["almost_sure"]) < 1e-3
    ends = td.sweep(system, start=row["start"], steps=4000, repeats=2000, seed=1).distance.values
    found = np.median(ends) ** (1 / 4000)
    assert abs(found - row["almost_sure"]) < 1e-3
    return f"almost-sure rate {row['almost_sure']}", call, f"cloud: {found:.3f}"


def _at(values):
    return " at " + ", ".join(f"{name} = {value}" for name, value in sorted(values.items())) if values else ""


KINDS = {
    "when": by_condition,
    "radius": by_radius,
    "best": by_best_rate,
    "variance": by_variance,
    "interval": by_interval,
    "period": by_period,
    "exponent": by_exponent,
    "almost_sure": by_almost_sure_rate,
}


def table():
    lines = []
    count = 0
    for field, section in tomllib.loads((FOLDER / "results.toml").read_text(encoding="utf-8")).items():
        lines += [f"\n## {field}\n", "| | After | Result | Call | Independent check |", "| --- " * 5 + "|"]
        for row in section["results"]:
            count += 1
            text = system_text(row)
            (reproduce,) = (function for key, function in KINDS.items() if key in row)
            try:
                result, call, check = reproduce(row, text, eval(text))
            except Exception as error:
                error.add_note(f"In the result {row['about']!r}.")
                raise
            lines.append(f"| {count} | {row['after']} | {row['about']}: {result} | `{call}` | {check} |")
    return OPENING.format(count=count) + "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else FOLDER / "README.md").write_text(table(), encoding="utf-8")
