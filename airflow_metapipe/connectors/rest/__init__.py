"""The `rest` integration."""
