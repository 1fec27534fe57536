"""Finds formulas that were saved without their values, which the reader would take for empty cells."""

import re
from contextlib import suppress
from posixpath import join, normpath
from zipfile import ZipFile

_NO_VALUE = re.compile(rb"<f[ >](?:[^<]*</f>|[^<>]*/>)(<v ?/>|<v></v>)?</c>")
_PLACE = re.compile(rb' r="([A-Z]+[0-9]+)"')


def first_unsaved(sheet_xml: bytes) -> str | None:
    for formula in _NO_VALUE.finditer(sheet_xml):
        cell = sheet_xml[max(sheet_xml.rfind(b"<c ", 0, formula.start()), 0) : formula.start()]
        is_empty_text = formula[1] and b' t="str"' in cell
        if not is_empty_text and (place := _PLACE.search(cell)):
            return place[1].decode()
    return None


def by_sheet_name(by_part: dict[str, str], archive: ZipFile) -> dict[str, str]:
    from xml.etree.ElementTree import ParseError, fromstring

    # The reader names what is wrong with a broken workbook.
    with suppress(KeyError, ParseError):
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): normpath(join("/xl", link.attrib["Target"]))[1:] for link in links}
        return {
            sheet.attrib["name"]: by_part[parts[link]]
            for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id") and parts.get(link) in by_part
        }
    return {}
