"""`{name}` and `{run_time:%Y-%m-%d}` in paths and URLs."""

import re

PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)(?::([^{}]*))?\}")
RUN_TIME = "run_time"
#: The settings that may hold one.
FIELDS = ("path", "url", "base_url")
