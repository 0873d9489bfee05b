from bench_history.cli import main

main()
