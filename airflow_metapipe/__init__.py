"""Folders of small files in git, run as Airflow DAGs."""

__version__ = "0.1.0"
