"""Mixed equilibria of two-player zero-sum games."""
