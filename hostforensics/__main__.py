from hostforensics.cli.app import main

main()
