"""Drafts, and how they become commits."""
