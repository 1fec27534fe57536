"""Reading the warehouse for a page: bounded, masked, and in a process of its own."""
