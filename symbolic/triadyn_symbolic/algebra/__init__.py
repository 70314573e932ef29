"""Exact algebra that knows nothing of games."""
