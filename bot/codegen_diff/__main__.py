from codegen_diff.cli import main

main()
