"""Radius maps, simulation and sweeps, on kernels generated from the symbolic results."""
