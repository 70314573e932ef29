"""Games whose constants are floating-point matrices, played on NumPy arrays."""
