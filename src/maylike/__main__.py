from maylike.cli.app import main

main()
