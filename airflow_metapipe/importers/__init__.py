"""Other tools' projects, turned into asset folders."""
