"""`python -m triadyn`."""

from triadyn.cli import main

main()
