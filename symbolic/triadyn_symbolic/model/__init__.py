"""Games and recurrences, turned into one step map."""
