"""PostgreSQL: as a warehouse, and the quick ways in and out of it that connectors share."""
