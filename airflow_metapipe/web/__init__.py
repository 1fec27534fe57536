"""The web app: its API, and the built pages from `frontend/`."""
