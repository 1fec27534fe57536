from airflow_metapipe.cli.main import main

main()
