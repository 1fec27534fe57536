"""Tests and contracts, as SQL."""
