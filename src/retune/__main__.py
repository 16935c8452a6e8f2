from retune.cli import main

main()
