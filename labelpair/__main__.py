from labelpair.cli import main

main()
