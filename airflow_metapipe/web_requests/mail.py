"""The headers that every mail has."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid


def new_mail(to: list[str], subject: str) -> EmailMessage:
    # Seven bits, since not every server takes eight.
    mail = EmailMessage(SMTP.clone(cte_type="7bit", linesep="\n"))
    # A header's value is decoded when it is set, so an encoded word could bring a line break back.
    mail["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    mail["To"] = ", ".join(to)
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain="metapipe.invalid")
    mail["Auto-Submitted"] = "auto-generated"
    return mail
