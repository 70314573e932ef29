"""The search for the fastest parameters, and comparisons that rest on it."""
