"""The `files` integration and export."""
