"""Games whose losses are JAX or PyTorch functions of nested weights. A framework loads only when it is used."""
