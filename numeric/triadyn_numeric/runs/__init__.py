"""Running the updates themselves."""
