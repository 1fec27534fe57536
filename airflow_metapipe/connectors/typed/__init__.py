"""From a source's columns to a table's: their names, and their types, without loss."""
