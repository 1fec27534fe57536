"""The `opensearch` integration and export."""
