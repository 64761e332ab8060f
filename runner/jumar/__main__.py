from jumar.cli.main import main

main()
