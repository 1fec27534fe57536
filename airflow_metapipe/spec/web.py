"""The field types of everything that makes HTTP requests."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import AfterValidator, Field, model_validator

from airflow_metapipe.spec.base import ConnectionId, Invalid, Location, Spec

_CREDENTIAL = re.compile(
    r"(x_)?(proxy_)?(authorization|auth|cookie|token|appid|hapikey)"
    r"|(.*_)?(api_?key|api_?token|(access|auth|private|refresh|bearer)_?token|(access|subscription)_?key)"
    r"|(.*_)?(password|passwd|(client|api)?secret(_?key)?)"
)


def without_credentials(values: Mapping[str, Any]) -> Any:
    for name, value in values.items():
        is_named_so = _CREDENTIAL.fullmatch(name.lower().replace("-", "_"))
        if value and isinstance(value, str) and (is_named_so or value.startswith("Bearer ")):
            raise Invalid(
                "holds a credential",
                'Make it the password of an Airflow connection, and name that as "conn_id".',
                at=(name,),
                code="secret-in-settings",
            )
    return values


def without_credentials_in_query(address: str) -> str:
    try:
        without_credentials(dict(parse_qsl(address.partition("?")[2])))
    except Invalid as found:
        raise Invalid(f'holds a credential, "{found.at[0]}"', found.hint, code=found.code) from None
    return address


def _web_address(text: str) -> str:
    if not re.match(r"(?i)https?://[^/\s]|\{", text):
        raise Invalid("is not a web address", "Write it as https://host/path.")
    return text


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch("[ -~]*", value):
            raise Invalid("is not an HTTP header", "Use ASCII, on one line.", at=(name,))
    return {name: value.strip() for name, value in headers.items()}


WebAddress = Annotated[Location, AfterValidator(_web_address), AfterValidator(without_credentials_in_query)]
Headers = Annotated[dict[str, str], AfterValidator(without_credentials), AfterValidator(_sendable)]


class Webhook(Spec):
    conn_id: ConnectionId | None = Field(None, description="The connection with the address and credentials.")
    url: WebAddress | None = Field(None, description="The address, if it is no secret.")

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if not (self.conn_id or self.url):
            raise Invalid("lacks an address", 'Add "conn_id" or "url".', code="missing-field")
        return self
