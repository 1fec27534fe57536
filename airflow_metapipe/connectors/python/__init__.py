"""The `python` integration."""
