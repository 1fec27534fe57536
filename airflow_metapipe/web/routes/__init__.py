"""The API, one router to a file. `app.py` lists them."""
