from costfit.cli import main

main()
