"""The `database` integration and export."""
