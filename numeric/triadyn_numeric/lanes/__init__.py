"""Kernels are written once, as arithmetic on lanes; an engine runs them on NumPy or compiles them."""
