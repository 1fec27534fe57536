"""The embedded warehouse: one DuckDB file, which admits one process at a time."""
