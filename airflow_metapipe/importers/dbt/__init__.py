"""Turns a compiled dbt project into asset folders."""
