"""What a user would write without triadyn, for heavy-ball play. Each imports only what it needs."""


def step_map(losses, stages=None):
    """The state, and the next state in terms of it, eta and each beta_<player>. By default play alternates."""
    import sympy as sp

    now = {player: sp.Symbol(player) for player in losses}
    before, moved = {player: sp.Symbol(f"{player}_before") for player in losses}, dict(now)
    for stage in stages or [[player] for player in losses]:
        point = {now[player]: value for player, value in moved.items()}
        for p in stage:
            gradient = sp.sympify(losses[p]).diff(now[p]).xreplace(point)
            moved[p] = now[p] - sp.Symbol("eta") * gradient + sp.Symbol(f"beta_{p}") * (now[p] - before[p])
    return [*now.values(), *before.values()], [*moved.values(), *now.values()]


def matrix(losses, stages=None):
    import sympy as sp

    state, moved = step_map(losses, stages)
    return sp.Matrix(moved).jacobian(state).xreplace(dict.fromkeys(state, 0))


def polynomial(losses):
    return matrix(losses).charpoly()


def derivation(losses):
    import sympy as sp

    found = matrix(losses)
    return sp.latex(found) + sp.latex(found.charpoly().as_expr())


def radius_function(update, names):
    import numpy as np
    import sympy as sp

    entries = sp.lambdify(sp.symbols(list(names)), list(update), cse=True)

    def radii(*values):
        stacked = np.stack(np.broadcast_arrays(*entries(*values)), axis=-1)
        return np.abs(np.linalg.eigvals(stacked.reshape(*stacked.shape[:-1], *update.shape))).max(axis=-1)

    return radii


def axes(values):
    import numpy as np

    ranges = (value.split(":") if isinstance(value, str) else (value, value, 1) for value in values.values())
    return [grid.ravel() for grid in np.meshgrid(*(np.linspace(float(a), float(b), int(n)) for a, b, n in ranges))]


def radius_map(losses, values):
    return radius_function(matrix(losses), values)(*axes(values))


def tuned(losses, bounds, stages=None):
    from scipy.optimize import differential_evolution

    radii = radius_function(matrix(losses, stages), bounds)
    settings = {"tol": 1e-8, "rng": 0, "vectorized": True, "updating": "deferred"}
    return differential_evolution(lambda points: radii(*points), list(bounds.values()), **settings).fun


def stable_steps(losses, momenta):
    """The gains at which a root crosses the circle, by python-control. It needs a polynomial linear in the step."""
    import control
    import sympy as sp

    found = matrix(losses).subs(momenta).charpoly()
    slope, rest = (
        sp.Poly(part, found.gen).all_coeffs() for part in sp.Poly(found.as_expr(), sp.Symbol("eta")).all_coeffs()
    )
    loop = control.tf(list(map(float, slope)), list(map(float, rest)), dt=True)
    return control.stability_margins(loop, returnall=True)[0]


def jax_runs(losses, stages, names, start, steps, unroll=2, path=False):
    """A compiled function of the parameters' values."""
    import jax
    import sympy as sp

    jax.config.update("jax_enable_x64", True)
    now = sp.symbols(list(losses))
    gradients = {p: sp.lambdify(now, sp.sympify(losses[p]).diff(x), "jax", cse=True) for p, x in zip(losses, now)}

    def run(*arrays):
        values = dict(zip(names, arrays))

        def step(carry, _):
            now, before = dict(carry[0]), carry[1]
            for stage in stages or [[player] for player in losses]:
                found = {p: gradients[p](*(now[q] for q in losses)) for p in stage}
                for p in stage:
                    now[p] = now[p] - values["eta"] * found[p] + values[f"beta_{p}"] * (now[p] - before[p])
            return (now, carry[0]), now if path else None

        first = {p: value + 0.0 * sum(arrays) for p, value in zip(losses, start)}
        return jax.lax.scan(step, (first, first), length=steps, unroll=unroll)

    compiled = jax.jit(run)
    return lambda *arrays: jax.block_until_ready(compiled(*arrays))


def henon_exponents(count=1):
    """The largest Lyapunov exponents of the Hénon map, which pynamicalsys has built in and compiles with Numba."""
    from pynamicalsys import DiscreteDynamicalSystem

    system = DiscreteDynamicalSystem(model="henon map")

    def exponents(values, steps):
        settings = {"transient_time": steps // 2, "num_exponents": count}
        return [system.lyapunov([0.1, 0.1], steps, parameters=[a, 0.3], **settings) for a in values]

    return exponents


def _update_function(updates, names):
    """From the variables and the parameters to the next state, and then its Jacobian by rows."""
    import sympy as sp

    state, moved = sp.symbols(list(updates)), sp.Matrix([sp.sympify(rule) for rule in updates.values()])
    return sp.lambdify([*state, *sp.symbols(list(names))], [*moved, *moved.jacobian(state)], cse=True)


def newton_radii(updates, names, start):
    """Newton's method on all cells at once, until every step is below 1e-12, and then eigvals."""
    import numpy as np

    function, size = _update_function(updates, names), len(updates)

    def radii(*values):
        point = np.tile(np.array(start, dtype=float), (len(values[0]), 1))
        for _ in range(50):
            entries = np.stack(np.broadcast_arrays(*function(*point.T, *values)), axis=-1)
            jacobian = entries[:, size:].reshape(-1, size, size)
            step = np.linalg.solve(jacobian - np.eye(size), (entries[:, :size] - point)[:, :, None])[:, :, 0]
            point -= step
            if np.abs(step).max() < 1e-12:
                break
        return np.abs(np.linalg.eigvals(jacobian)).max(axis=-1)

    return radii


def scattered_roots(updates, values, starts=200):
    """SciPy's root finder from random starts, with the radius at each different result."""
    import numpy as np
    from scipy.optimize import root

    function, size, found = _update_function(updates, values), len(updates), {}

    def system(point):
        entries = np.array(function(*point, *values.values()))
        return entries[:size] - point, entries[size:].reshape(size, size) - np.eye(size)

    for start in np.random.default_rng(0).uniform(-5, 5, (starts, size)):
        if (result := root(system, start, jac=True)).success:
            found[tuple(result.x.round(6))] = np.abs(np.linalg.eigvals(system(result.x)[1]) + 1).max()
    return found


def cubic_counts(a, b):
    """The real roots of x³ − a·x − b as eigenvalues of its companion matrix, and those that are stable."""
    import numpy as np

    companions = np.zeros((len(a), 3, 3))
    companions[:, 1, 0], companions[:, 2, 1], companions[:, 0, 2], companions[:, 1, 2] = 1, 1, b, a
    roots = np.linalg.eigvals(companions)
    is_real = np.abs(roots.imag) < 1e-9
    return is_real.sum(axis=1), (is_real & (np.abs(1 - 0.1 * (3 * roots.real**2 - a[:, None])) < 1)).sum(axis=1)


def integrated(rates, start, time, points):
    """LSODA through SciPy's quickest door, at triadyn's tolerance."""
    import numpy as np
    import sympy as sp
    from scipy.integrate import odeint

    function = sp.lambdify([sp.symbols(list(rates)), sp.Symbol("t")], list(map(sp.sympify, rates.values())), "math")
    return odeint(function, start, np.linspace(0, time, points + 1), rtol=1e-11, atol=1e-11)


def _composed(step_map):
    known = {}
    for symbol, value in step_map.assignments:
        known[symbol] = value.xreplace(known)
    return [output.xreplace(known) for output in step_map.outputs]


def resting_radii(step_map, names, start):
    """`newton_radii` for any step map, from its state at rest at `start`. It gives up after 12 steps."""
    import numpy as np
    import sympy as sp

    real = {symbol: sp.Dummy(real=True) for symbol in (*step_map.state, *map(sp.Symbol, names))}
    moved = sp.Matrix(_composed(step_map)).xreplace(real)
    jacobian = moved.jacobian([real[symbol] for symbol in step_map.state]).replace(sp.DiracDelta, lambda *_: 0)
    function, size = sp.lambdify(list(real.values()), [*moved, *jacobian], cse=True), len(moved)
    rest = sp.lambdify([*step_map.variables, *map(sp.Symbol, names)], step_map.rest)

    def radii(*values):
        point = np.stack(np.broadcast_arrays(*rest(*start, *values), values[0])[:-1], axis=-1).astype(float)
        for _ in range(12):
            entries = np.nan_to_num(np.stack(np.broadcast_arrays(*function(*point.T, *values)), axis=-1))
            slopes = entries[:, size:].reshape(-1, size, size)
            step = np.linalg.solve(slopes - (1 + 1e-14) * np.eye(size), (entries[:, :size] - point)[:, :, None])[
                :, :, 0
            ]
            point -= step
            if np.abs(step).max() < 1e-12:
                break
        return np.abs(np.linalg.eigvals(slopes)).max(axis=-1)

    return radii


def jax_steps(step_map, names, start, steps, unroll):
    import jax
    import sympy as sp

    jax.config.update("jax_enable_x64", True)
    parameters = list(map(sp.Symbol, names))
    step = sp.lambdify([*step_map.state, *parameters], _composed(step_map), "jax", cse=True)
    rest = sp.lambdify([*step_map.variables, *parameters], list(step_map.rest), "jax")

    def run(*values):
        def full(state):
            return [jax.numpy.broadcast_to(jax.numpy.asarray(entry, float), values[0].shape) for entry in state]

        return jax.lax.scan(
            lambda s, _: (full(step(*s, *values)), None), full(rest(*start, *values)), length=steps, unroll=unroll
        )[0]

    compiled = jax.jit(run)
    return lambda *values: jax.block_until_ready(compiled(*values))


def numba_runs(losses, stages, names, start, steps, block):
    """A loop over the steps about one over a block of runs, which stays in the cache and which Numba vectorises."""
    import numba
    import numpy as np
    import sympy as sp

    state, moved = step_map(losses, stages)
    inputs = [*state, *sp.symbols(list(names))]
    step = numba.njit(sp.lambdify(inputs, tuple(moved), "math", cse=True), error_model="numpy", fastmath={"contract"})
    entries = [f"rows[{row}, run]" for row in range(len(inputs))]
    source = f"""def advance(blocks):
    for index in range(len(blocks)):
        rows = blocks[index].reshape({len(inputs)}, {block})
        for _ in range({steps}):
            for run in range({block}):
                {", ".join(entries[: len(state)])} = step({", ".join(entries)})"""
    exec(source, scope := {"step": step})
    advance = numba.njit(scope["advance"], error_model="numpy")

    def run(*values):
        table = np.array(np.broadcast_arrays(*start, *start, *values), float)
        room = np.empty(table.size + 8)  # Off a cache line's boundary, it would run at half its speed.
        blocks = room[-room.ctypes.data // 8 % 8 :][: table.size].reshape(-1, len(inputs), block)
        blocks[:] = table.reshape(len(inputs), -1, block).transpose(1, 0, 2)
        advance(blocks)
        return blocks

    return run
