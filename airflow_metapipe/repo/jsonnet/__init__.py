"""Evaluating Jsonnet, in a child process with limits."""
