"""One module for each type of node. Its `read(files)` gives the definition, or None if that is broken."""
