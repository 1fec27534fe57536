"""How staged rows become the table, for each strategy that accumulates."""
