"""From a step map to its equilibrium, matrix, polynomial and verdict."""
