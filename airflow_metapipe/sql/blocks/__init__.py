"""Compiles the blocks of a UI model to SQL."""
