"""An SMTP server on loopback that keeps what it gets, for `make up` and the tests."""

import email
import email.policy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import EmailMessage

from aiosmtpd.controller import Controller

from scripts.local_airflow import free_port


class Mailbox:
    def __init__(self, on_mail: Callable[[EmailMessage], None] | None = None):
        self.port, self.messages, self._on_mail = free_port(), [], on_mail

    @property
    def connection(self) -> str:
        """The value for `AIRFLOW_CONN_<ID>`."""
        extra = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
        return json.dumps({"conn_type": "smtp", "host": "127.0.0.1", "port": self.port, "extra": extra})

    def to(self, address: str) -> list[EmailMessage]:
        return [message for message in self.messages if address in message["To"]]

    async def handle_DATA(self, server, session, envelope) -> str:
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        if self._on_mail:
            self._on_mail(self.messages[-1])
        return "250 OK"


@contextmanager
def running_smtp(on_mail: Callable[[EmailMessage], None] | None = None) -> Iterator[Mailbox]:
    mailbox = Mailbox(on_mail)
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
