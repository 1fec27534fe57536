"""The repository on disk: its folders, JSON files, git state and cache."""
