"""A query's columns and where they come from: `outline` reads one file, `resolve` adds its inputs."""
