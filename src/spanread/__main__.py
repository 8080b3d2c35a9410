from spanread.cli.main import main

main()
