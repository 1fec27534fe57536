"""One module per command, each with `main(args) -> int`."""
