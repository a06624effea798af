from streampz.cli import main

main()
