from dynpred_core.cli import main

main()
