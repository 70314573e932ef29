"""Games whose players are neural networks, on JAX."""

from importlib.util import find_spec

from triadyn_symbolic.errors import InputError

if find_spec("jax") is None:
    raise InputError('The GANs need JAX, which is not installed. In the folder of triadyn, run: pip install ".[gan]"')
