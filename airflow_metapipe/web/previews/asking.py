"""Asks the warehouse through a child process, which is ended when it takes too long."""

import atexit
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec

from airflow_metapipe.web.previews import messages
from airflow_metapipe.web.previews.messages import Answer, Question, Request
from airflow_metapipe.web.refusals import Refusal, TryLater

_AT_ONCE = threading.BoundedSemaphore(4)
_SECONDS_IN_LINE = 5
#: Started ahead, with the environment that it got, since its imports take longer than most queries.
_spare: list[tuple[dict[str, str], subprocess.Popen[bytes]]] = []
_spare_lock = threading.Lock()


def ask(root: Path, question: Question) -> Any:
    if not _AT_ONCE.acquire(timeout=_SECONDS_IN_LINE):
        raise TryLater("Too many previews are running.")
    try:
        output = _exchange(Request(str(root), question, messages.SECONDS))
    finally:
        _AT_ONCE.release()
    if not output:
        raise Refusal(f"The query was stopped: a preview may take {messages.SECONDS} seconds.")
    answer = msgspec.json.decode(output, type=Answer)
    if answer.error:
        raise (TryLater if answer.is_busy else Refusal)(answer.error)
    return answer.result


def _exchange(request: Request) -> bytes:
    with _spare_lock:
        is_ready = _spare and _spare[0][0] == os.environ and _spare[0][1].poll() is None
        child = _spare.pop()[1] if is_ready else _start()
    try:
        # The child keeps the time itself. This is for one that hangs before it can.
        return child.communicate(msgspec.json.encode(request), timeout=request.seconds + 30)[0]
    except subprocess.TimeoutExpired:
        _end(child)
        return b""
    finally:
        with _spare_lock:
            _end_spare()
            _spare.append((dict(os.environ), _start()))


def _start() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", f"{__package__}.child"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.communicate()


@atexit.register
def _end_spare() -> None:
    while _spare:
        _end(_spare.pop()[1])
