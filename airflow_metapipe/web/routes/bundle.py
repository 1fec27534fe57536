"""The built pages."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from airflow_metapipe.web.refusals import NotFound

router = APIRouter()

_STATIC = Path(__file__).parent.parent / "static"
# The editor and the canvas write styles of their own. Scripts come from the bundle alone.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'self'"
)


@router.get("/")
def page() -> FileResponse:
    headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}
    return FileResponse(_STATIC / "index.html", headers=headers)


@router.get("/assets/{name}")
def asset(name: str) -> FileResponse:
    for file in (_STATIC / "assets").iterdir():
        if file.name == name:
            # Its name changes with its content.
            return FileResponse(file, headers={"Cache-Control": "private, max-age=31536000, immutable"})
    raise NotFound(f"The pages have no file {name}.")
