"""The loaded repository: its nodes, their graph, selectors and the plans of its orchestrations."""
