"""Pydantic models of the repository's files. No I/O."""
