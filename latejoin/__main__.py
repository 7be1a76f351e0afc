from latejoin._cli import main

main()
