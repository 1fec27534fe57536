"""Users' SQL: parsing it, reading its lineage, and binding values into it."""
