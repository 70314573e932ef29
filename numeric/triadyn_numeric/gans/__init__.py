"""Games whose players are neural networks, on JAX."""

from importlib.util import find_spec

from triadyn_core.errors import missing_extra

for module, package in (("jax", "JAX"), ("sklearn", "scikit-learn")):
    if find_spec(module) is None:
        raise missing_extra("Training networks", package, "gan")
