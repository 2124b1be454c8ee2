from contemplator.cli import main

main()
