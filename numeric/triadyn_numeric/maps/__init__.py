"""Radius maps: certified floating point first, exact arithmetic for what that leaves open."""
