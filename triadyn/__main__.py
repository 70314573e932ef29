from triadyn.cli import main

main()
