"""The `metapipe` command, which is also `airflow metapipe`."""
