from airflow_metapipe.cli.main import program

program()
