"""Where training is stable, as inequalities and intervals, and checks of other formulas."""
