"""`python -m triadyn`."""

from triadyn.cli import program

program()
