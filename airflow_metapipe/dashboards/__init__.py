"""Widgets' queries, their cache, and the stand-alone page."""
